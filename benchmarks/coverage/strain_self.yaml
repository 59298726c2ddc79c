# The model itself, with a draw of its error and of the default systematics.
strain:
  psd: {H1: aLIGO, L1: aLIGO}
  duration: 4
  frequency_range: [25, 320]
model: aligned_bbh
priors:
  chirp_mass: UniformInComponentsChirpMass(30, 50)
  luminosity_distance: PowerLaw(alpha=2, minimum=300, maximum=1500)
