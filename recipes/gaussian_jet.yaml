kind: afterglow
name: gaussian_jet
cite: "afterglowpy: Ryan, van Eerten, Piro & Troja 2020, ApJ 896, 166"
simulator: jets.py:gaussian
count: 32768
parameters:
  inclination_EM: PowerLaw(-0.35, 0, np.pi / 2)
  thetaCore: PowerLaw(-0.7, 0.01, np.pi / 5)
  thetaWing: PowerLaw(-0.5, 0.05, np.pi / 2)
  log10_E0: [46, 57]
  log10_n0: [-7, 3]
  p: [2, 3]
  log10_epsilon_e: [-4, 0]
  log10_epsilon_B: [-8, 0]
time_range: [0.001, 5000]
frequency_range: [1e8, 3e19]
constants: {ksiN: 1, xi_N: 1, L0: 0, dL: 3.0857e19, b: null, q: null, ts: null}
