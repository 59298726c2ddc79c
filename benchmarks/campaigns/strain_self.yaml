# The model itself, with a draw of its error and of the default systematics.
# All eleven parameters are sampled. The priors keep the signals short, and so the trials cheap.
strain:
  psd: {H1: aLIGO, L1: aLIGO}
  duration: 4
  frequency_range: [25, 320]
model: aligned_bbh
priors:
  chirp_mass: UniformInComponentsChirpMass(30, 50)
  mass_ratio: UniformInComponentsMassRatio(0.33, 1)
  luminosity_distance: PowerLaw(alpha=2, minimum=500, maximum=2000)
  geocent_time: Uniform(1399999999.99, 1400000000.01)
