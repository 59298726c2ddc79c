"""What follows from a binary's sampled parameters."""

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from askance.gw.axes import total_mass
from askance.gw.nodes import NodeLikelihood
from askance.gw.remnant import Remnant
from askance.gw.signal import Point
from askance.inference.cosmology import RedshiftFromDistance


class Derived(eqx.Module):
    """Masses are in the detector's frame unless their names say otherwise."""

    redshift: RedshiftFromDistance
    remnant: Remnant | None
    likelihood: NodeLikelihood | None = None

    def __call__(self, point: Point) -> dict[str, Array]:
        ratio, total = point["mass_ratio"], total_mass(point)
        masses = {
            "mass_1": total / (1 + ratio),
            "mass_2": total * ratio / (1 + ratio),
            "total_mass": total,
        }
        derived = self.redshift(point)
        if spins := _aligned_spins(point):
            derived["chi_eff"] = (spins[0] + ratio * spins[1]) / (1 + ratio)
        if self.remnant:
            final = self.remnant(ratio, *spins).mean
            masses["final_mass"], derived["final_spin"] = total * final[0], final[1]
        for name, mass in (masses | {"chirp_mass": point["chirp_mass"]}).items():
            derived[f"{name}_source"] = mass / (1 + derived["redshift"])
        if self.likelihood:
            derived["network_optimal_snr"] = jnp.sqrt(self.likelihood.loudness(point))
        # A user's waveform may take one of these names as its own parameter.
        return {name: x for name, x in (masses | derived).items() if name not in point}


def _aligned_spins(point: Point) -> list[Array]:
    if "chi_1" in point and "chi_2" in point:
        return [point["chi_1"], point["chi_2"]]
    if all(name in point for name in ("a_1", "a_2", "tilt_1", "tilt_2")):
        return [point[f"a_{i}"] * jnp.cos(point[f"tilt_{i}"]) for i in (1, 2)]
    return []
