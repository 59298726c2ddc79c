"""What a model returns."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array


class Prediction(eqx.Module):
    """A mean (..., N) and the covariance of its error: diag(variance) + factor factor^T.

    The arrays are NumPy's for concrete inputs and JAX's under a transformation.
    """

    mean: Array
    variance: Array
    factor: Array

    @classmethod
    def exact(cls, mean: Array) -> "Prediction":
        """A prediction that claims no error."""
        return cls(mean, jnp.zeros_like(mean), jnp.zeros((*mean.shape, 0)))

    @property
    def std(self) -> Array:
        return (self.variance + (self.factor**2).sum(axis=-1)) ** 0.5

    def covariance(self) -> Array:
        """The error's covariance, of shape (..., N, N)."""
        diagonal = self.variance[..., None] * np.eye(self.mean.shape[-1])
        return diagonal + self.factor @ self.factor.swapaxes(-1, -2)

    def scaled_error(self, scale: Array) -> "Prediction":
        """The same mean, with each row's error multiplied by `scale` (a scalar or (N,))."""
        return Prediction(self.mean, self.variance * scale**2, self.factor * scale[..., None])

    def uncorrelated(self) -> "Prediction":
        """The same mean and variances, without the correlations."""
        variance = self.variance + (self.factor**2).sum(axis=-1)
        return Prediction(self.mean, variance, self.factor[..., :0])
