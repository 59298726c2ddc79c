strain:
  psd: {H1: aLIGO, L1: aLIGO}
  duration: 4
  frequency_range: [20, 512]
model: aligned_bbh
priors:
  chirp_mass: UniformInComponentsChirpMass(22, 36)
  luminosity_distance: PowerLaw(alpha=2, minimum=100, maximum=2500)
truth:
  chirp_mass: 28
  mass_ratio: 0.55
  chi_1: 0.25
  chi_2: -0.1
  luminosity_distance: 900
  theta_jn: 0.8
  psi: 0.3
  phase: 1.0
  ra: 2.0
  dec: -1.2
  geocent_time: 1400000000
