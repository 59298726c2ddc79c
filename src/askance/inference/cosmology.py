"""Redshift from distance, for any messenger."""

from collections.abc import Mapping
from functools import cache

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError

FROM_DISTANCE = "from_distance"


class RedshiftFromDistance(eqx.Module):
    """The redshift of the Hubble flow in the Planck 2018 cosmology."""

    log_distance: np.ndarray
    log_redshift: np.ndarray

    @classmethod
    @cache
    def planck18(cls) -> "RedshiftFromDistance":
        from astropy.cosmology import Planck18

        redshift = np.geomspace(1e-10, 10.0, 2000)
        return cls(np.log(Planck18.luminosity_distance(redshift).value), np.log(redshift))

    def __call__(self, parameters: Mapping[str, Array]) -> dict[str, Array]:
        log_distance = jnp.log(parameters["luminosity_distance"])
        return {"redshift": jnp.exp(jnp.interp(log_distance, self.log_distance, self.log_redshift))}

    def redshift_range(self, near: float, far: float) -> tuple[float, float]:
        if far > np.exp(self.log_distance[-1]):
            raise InputError("`from_distance` needs a distance prior that ends below redshift 10.")
        ends = np.log(np.maximum([near, far], 1e-300))
        low, high = np.exp(np.interp(ends, self.log_distance, self.log_redshift))
        return float(low), float(high)
