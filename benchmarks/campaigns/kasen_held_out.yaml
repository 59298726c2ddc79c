photometry:
  file: fiesta_AT2017gfo.dat
  trigger_time: 57982.52852
  time_range: [0.3, 7]
  noise: 0.05
model: kasen2017
priors:
  luminosity_distance: 40
  redshift: 0.0098
systematics: 0
truth:
  training: ../../recipes/kasen2017.yaml
coverage:
  correlated: {}
  no model error: {model_error: none}
  fixed 0.3 mag: {model_error: none, systematics: 0.3}
  free sigma: {model_error: none, priors: {sys_err: "LogUniform(0.001, 2)"}}
