"""The likelihood of strain on every frequency: plain, slow, and the judge of the fast one."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.gaussian import Diagonal, LowRankUpdate
from askance.gw.signal import Point, Signal


class DenseLikelihood(eqx.Module):
    """The ratio to noise alone. `frozen` is a point at which the error is always taken."""

    signal: Signal
    form: str = eqx.field(static=True)
    frequency: Array
    data: Array
    weights: Array
    frozen: Point | None

    def __call__(self, point: Point) -> Array:
        residual = self._whitened(self.data - self.signal.strain(point, self.frequency))
        variance, factor = jnp.ones(len(residual)), jnp.zeros((len(residual), 0))
        if self.form == "diagonal":
            variance += jnp.tile(self.excess_noise(self.frozen or point).ravel(), 2)
        elif self.form == "correlated":
            factor = self._whitened(self.signal.error(self.frozen or point, self.frequency)).T
        noise_alone = Diagonal(jnp.ones(len(residual))).log_density(self._whitened(self.data))
        return LowRankUpdate(Diagonal(variance), factor).log_density(residual) - noise_alone

    def excess_noise(self, point: Point) -> Array:
        """S_w / S_n, (D, F). A bin holds two real numbers, which share the error's power."""
        return self.weights * self.signal.error_power(point, self.frequency) / 2

    def _whitened(self, values: Array) -> Array:
        """From (..., D, F) to real numbers (..., 2 D F) whose noise has unit variance."""
        scaled = values * jnp.broadcast_to(jnp.sqrt(self.weights), values.shape)
        flat = scaled.reshape(*values.shape[:-2], int(np.size(self.weights)))
        return jnp.concatenate([flat.real, flat.imag], axis=-1)
