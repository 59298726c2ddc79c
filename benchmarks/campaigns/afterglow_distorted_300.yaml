photometry:
  survey:
    days: log 10 1000 100
    bands: [radio-3GHz, ps1::r, X-ray-1keV]
  trigger_time: 57982.52852
  noise: 0.02
model: gaussian_jet
priors:
  inclination_EM: Sine(0, 0.8)
  thetaCore: Uniform(0.02, 0.3)
  thetaWing: 0.6
  log10_E0: Uniform(48, 56)
  log10_n0: Uniform(-6, 1)
  p: Uniform(2.01, 2.9)
  log10_epsilon_e: -1
  log10_epsilon_B: -3
  luminosity_distance: 40
  redshift: 0.0098
systematics:
  collective: {time_nodes: 1, prior: "Uniform(0.4, 2)", correlation: true}
truth:
  training: ../../recipes/gaussian_jet.yaml
  distortion: 0.3
coverage:
  correlated systematics: {}
  independent systematics: {systematics: {collective: {time_nodes: 1, prior: "Uniform(0.4, 2)"}}}
