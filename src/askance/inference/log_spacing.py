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
        point, log_weight = self.priors.from_unit(quantiles), jnp.zeros(())
        for name, (low, high, offset) in zip(self.spaced.sampled, self.ranges, strict=True):
            span = jnp.log((high + offset) / (low + offset))
            shifted = (low + offset) * jnp.exp(span * quantiles[self.priors.sampled.index(name)])
            point[name] = jnp.clip(shifted - offset, low, high)
            log_weight += jnp.log(span * shifted)
        return Placed(point, log_weight + self.spaced.log_density(point), likelihood)
