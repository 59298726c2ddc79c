"""A binary's parameters in tables. Apart from the figures, so that plain text loads quickly."""

_SUN = "M\N{SUN}"
_MASSES = ("chirp_mass", "mass_1", "mass_2", "total_mass")

# Derived parameters are listed in this order.
UNITS = {
    "mass_ratio": "",
    "chi_eff": "",
    **dict.fromkeys(_MASSES, _SUN),
    "luminosity_distance": "Mpc",
    "redshift": "",
    **{f"{name}_source": _SUN for name in _MASSES},
    "final_mass": _SUN,
    "final_mass_source": _SUN,
    "final_spin": "",
    **dict.fromkeys(("theta_jn", "psi", "phase", "ra", "dec"), "rad"),
    "geocent_time": "GPS s",
    "network_optimal_snr": "",
}
REMARK = (
    "Masses are in solar masses, and in the detector's frame unless their names end in _source. "
    "Distance is in Mpc and angles are in radians. geocent_time is the GPS time at which the peak "
    "passes the Earth's centre. ln Z is the log ratio to the evidence for noise alone."
)
