# Fresh SEOBNRv5HM, fitted with a surrogate of 40 waveforms. It needs pyseobnr. First:
#   askance train seobnr_40.yaml --out seobnr_40.h5
strain:
  psd: {H1: aLIGO, L1: aLIGO, V1: AdV}
  duration: 4
  frequency_range: [25, 384]
model: seobnr_40.h5
model_error: {directions: 12}  # All 96 are over ten times slower, and cover a little more.
systematics: 0
priors:
  chirp_mass: UniformInComponentsChirpMass(25, 45)
  luminosity_distance: PowerLaw(alpha=2, minimum=10, maximum=1000)
  ra: 2.0
  dec: 0.4
truth:
  training: seobnr_40.yaml
  snr: 300
