photometry:
  file: fiesta_AT2017gfo.dat
  trigger_time: 57982.52852
  time_range: [0.3, 10]
model: kasen2017
priors:
  luminosity_distance: Uniform(38, 44)
  redshift: 0.0098
