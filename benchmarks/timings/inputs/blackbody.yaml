simulator: ../../training_scale.py:blackbody
count: 60
parameters:
  mass: [-3, -1]
  speed: [-1.3, -0.5]
  opacity: [-0.5, 1.5]
  fading: [1, 1.5]
  coolest: [1500, 4000]
time_range: [0.2, 20]
wavelength_range: [2000, 30000]
