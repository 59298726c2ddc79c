photometry:
  file: fiesta_AT2017gfo.dat
  trigger_time: 57982.52852
  time_range: [0.3, 7]
  noise: 0.05
model: kasen2017
priors:
  luminosity_distance: 40
  redshift: 0.0098
truth:
  training: ../../recipes/kasen2017.yaml
  simulations: kasen2017_offgrid.h5
coverage:
  default: {}
  recommended:
    model_error: {frozen: true}
    systematics:
      collective: {time_nodes: 1, prior: "Uniform(0.4, 2)", correlation: true}
