# Put the systematic grid of github.com/dnkasen/Kasen_Kilonova_Models_2017, rebinned, beside this.
name: kasen2017
cite: "Kasen, Metzger, Barnes, Quataert & Ramirez-Ruiz 2017, Nature 551, 80"
simulations: kasen2017_grid.h5
parameters:
  log10_mej: log10(mej)
  log10_vej: log10(vej)
  log10_Xlan: log10_xlan
saturating: [log10_Xlan]
time_range: [0.2, 14]
rise: [2, 1.2]
decline: [-3, 2]
constants: {inclination_EM: null}
