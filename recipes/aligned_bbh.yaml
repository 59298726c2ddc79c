kind: waveforms
name: aligned_bbh
cite: >-
  SEOBNRv5HM: Pompili et al. 2023, Phys. Rev. D 108, 124035; pyseobnr: Mihaylov et al. 2025,
  SoftwareX 30, 102080; the SXS catalogue: Scheel et al. 2025, arXiv:2505.13378
simulator: seobnr.py:simulate
count: 8192
parameters:
  mass_ratio: LogUniform(0.125, 1)
  chi_1: [-0.8, 0.8]
  chi_2: [-0.8, 0.8]
  handover_frequency: [0.006, 0.009]
base: none
remnant: sxs_bbh_v3.csv
