"""ripple's IMRPhenomXPHM as a model: `pip install ripplegw`, then `model: xphm.py:waveform`."""

import jax.numpy as jnp
from ripplegw.waveforms.cbc.IMRPhenomX.IMRPhenomXPHM import IMRPhenomXPHM

XPHM = IMRPhenomXPHM(f_ref=20.0)


def waveform(parameters, frequency):
    """Spins and `theta_jn` are taken about the orbit's axis at 20 Hz."""
    ratio = parameters["mass_ratio"]
    theirs = {
        "M_c": parameters["chirp_mass"],
        "eta": ratio / (1 + ratio) ** 2,
        "d_L": parameters["luminosity_distance"],
        "phase_c": parameters["phase"],
        "iota": parameters["theta_jn"],
    }
    for i in (1, 2):
        size, tilt, azimuth = (parameters[f"{name}_{i}"] for name in ("a", "tilt", "phi"))
        theirs[f"s{i}_x"] = size * jnp.sin(tilt) * jnp.cos(azimuth)
        theirs[f"s{i}_y"] = size * jnp.sin(tilt) * jnp.sin(azimuth)
        theirs[f"s{i}_z"] = size * jnp.cos(tilt)
    strain = XPHM(frequency, theirs)
    return strain["p"], strain["c"]
