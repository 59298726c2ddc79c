photometry:
  survey:
    days: log 0.6 9 10
    depths: {lsstg: 24.5, lssti: 24, lssty: 22.5, 2massh: 22}
  trigger_time: 61500
model: kasen2017
priors:
  luminosity_distance: Uniform(100, 160)
  redshift: 0.029
truth: {log10_mej: -1.45, log10_vej: -0.9, log10_Xlan: -3.7, luminosity_distance: 130}
