"""What follows from a binary's sampled parameters."""

import jax.numpy as jnp
from jax import Array

from askance.arrays import pytree
from askance.gw.likelihood.nodes import NodeLikelihood, View
from askance.gw.waveform.axes import total_mass
from askance.gw.waveform.remnant import Remnant
from askance.gw.waveform.signal import Point
from askance.inference.cosmology import RedshiftFromDistance

_MASSES = ("chirp_mass", "mass_1", "mass_2", "total_mass", "final_mass")


def intrinsic(point: Point) -> dict[str, Array]:
    """What follows from the masses and spins alone."""
    ratio, total = point["mass_ratio"], total_mass(point)
    derived = {"mass_1": total / (1 + ratio), "mass_2": total * ratio / (1 + ratio)}
    if spins := _aligned_spins(point):
        derived["chi_eff"] = (spins[0] + ratio * spins[1]) / (1 + ratio)
    return derived | {"total_mass": total}


@pytree
class Derived:
    """Masses are in the detector's frame unless their names say otherwise."""

    redshift: RedshiftFromDistance
    remnant: Remnant | None
    likelihood: NodeLikelihood | View | None = None

    def __call__(self, point: Point) -> dict[str, Array]:
        derived = intrinsic(point) | self.redshift(point)
        if self.remnant:
            final = self.remnant(point["mass_ratio"], *_aligned_spins(point)).mean
            derived |= {"final_mass": derived["total_mass"] * final[0], "final_spin": final[1]}
        known = {**point, **derived}
        for name in (name for name in _MASSES if name in known):
            derived[f"{name}_source"] = known[name] / (1 + derived["redshift"])
        if self.likelihood:
            derived["network_optimal_snr"] = jnp.sqrt(self.likelihood.loudness(point))
        # A user's waveform may take one of these names as its own parameter.
        return {name: x for name, x in derived.items() if name not in point}


def _aligned_spins(point: Point) -> list[Array]:
    if "chi_1" in point and "chi_2" in point:
        return [point["chi_1"], point["chi_2"]]
    if all(name in point for name in ("a_1", "a_2", "tilt_1", "tilt_2")):
        return [point[f"a_{i}"] * jnp.cos(point[f"tilt_{i}"]) for i in (1, 2)]
    return []
