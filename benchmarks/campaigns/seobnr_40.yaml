kind: waveforms
name: seobnr_40
simulator: ../../recipes/seobnr.py:simulate
count: 40
parameters:
  mass_ratio: LogUniform(0.125, 1)
  chi_1: [-0.8, 0.8]
  chi_2: [-0.8, 0.8]
  handover_frequency: [0.006, 0.009]
base: none
