photometry:
  file: photometry.dat
  triger_time: 61500
model: kasen2017
