# The model itself, with a draw of its error and of the default systematics.
strain:
  psd: {H1: aLIGO, L1: aLIGO}
  duration: 4
  frequency_range: [20, 512]
model: aligned_bbh
priors:
  chirp_mass: UniformInComponentsChirpMass(20, 45)
  luminosity_distance: PowerLaw(alpha=2, minimum=100, maximum=1500)
