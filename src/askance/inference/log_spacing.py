"""Sampling some parameters evenly in their logarithm, whatever their prior.

Power laws tie a jet's angles to its energy and density along a thin, curved ridge. In logarithms
the ridge is straight, and a sampler crosses it in a quarter of the steps.
"""

from collections.abc import Mapping

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.inference.distributions import Sine, Uniform
from askance.inference.prior_arrays import PriorArrays
from askance.inference.priors import Priors
from askance.inference.target import LogLikelihood, Placed


class LogSpacing(eqx.Module):
    """Coordinates that are even in ln(x + offset), for the parameters of `spaced`."""

    priors: PriorArrays
    spaced: PriorArrays
    ranges: np.ndarray  # for each of those: its minimum, maximum and offset

    @classmethod
    def of(cls, priors: Priors, offsets: Mapping[str, float]) -> "LogSpacing | None":
        """Any prior but a broad, plain one already says where to look, and is left alone."""
        chosen = {
            name: x
            for name, x in priors.sampled.items()
            if name in offsets and isinstance(x, Uniform | Sine) and x.minimum + offsets[name] > 0
        }
        ranges = np.array([(x.minimum, x.maximum, offsets[name]) for name, x in chosen.items()])
        return cls(priors.arrays, Priors(chosen).arrays, ranges) if chosen else None

    def __call__(self, quantiles: Array, likelihood: LogLikelihood) -> Placed:
        names, (low, high, offset) = self.spaced.sampled, self.ranges.T
        own = quantiles[np.array([self.priors.sampled.index(name) for name in names])]
        span = jnp.log((high + offset) / (low + offset))
        shifted = (low + offset) * jnp.exp(span * own)
        values = dict(zip(names, jnp.clip(shifted - offset, low, high), strict=True))
        log_weight = self.spaced.log_density(values) + jnp.log(span * shifted).sum()
        return Placed(self.priors.from_unit(quantiles) | values, log_weight, likelihood)
