photometry:
  file: fiesta_GRB170817A.dat
  trigger_time: 57982.52852
  noise: 0.02
model: gaussian_jet
priors:
  inclination_EM: Sine(0, 0.8)
  thetaCore: Uniform(0.02, 0.3)
  thetaWing: Uniform(0.3, 0.8)
  log10_E0: Uniform(48, 56)
  log10_n0: Uniform(-6, 1)
  p: Uniform(2.01, 2.9)
  log10_epsilon_e: Uniform(-4, 0)
  log10_epsilon_B: Uniform(-6, 0)
  luminosity_distance: 40
  redshift: 0.0098
systematics: 0
truth:
  training: ../../recipes/gaussian_jet.yaml
coverage:
  correlated: {}
  fixed 0.3 mag: {model_error: none, systematics: 0.3}
