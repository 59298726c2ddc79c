"""Sampling some parameters evenly in their logarithm, whatever their prior.

Power laws tie a jet's angles to its energy and density along a thin, curved ridge. In logarithms
the ridge is straight, and a sampler crosses it in a quarter of the steps.
"""

import math
from collections.abc import Mapping

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from askance.inference.distributions import Sine, Uniform
from askance.inference.priors import Priors
from askance.inference.target import LogLikelihood, Placed, by_priors


class LogSpacing(eqx.Module):
    """Coordinates that are even in ln(x + offset), for each pair of a name and an offset."""

    priors: Priors = eqx.field(static=True)
    offsets: tuple[tuple[str, float], ...] = eqx.field(static=True)

    @classmethod
    def of(cls, priors: Priors, offsets: Mapping[str, float]) -> "LogSpacing | None":
        """Any prior but a broad, plain one already says where to look, and is left alone."""
        lowest = {k: x.minimum for k, x in priors.sampled.items() if isinstance(x, Uniform | Sine)}
        chosen = tuple((k, x) for k, x in offsets.items() if lowest.get(k, -math.inf) + x > 0)
        return cls(priors, chosen) if chosen else None

    def __call__(self, quantiles: Array, likelihood: LogLikelihood) -> Placed:
        point, log_weight = by_priors(self.priors, quantiles), jnp.zeros(())
        for name, offset in self.offsets:
            prior, index = self.priors.sampled[name], list(self.priors.sampled).index(name)
            span = math.log((prior.maximum + offset) / (prior.minimum + offset))
            shifted = (prior.minimum + offset) * jnp.exp(span * quantiles[index])
            point[name] = jnp.clip(shifted - offset, prior.minimum, prior.maximum)
            log_weight += prior.log_density(point[name]) + jnp.log(span * shifted)
        return Placed(point, log_weight, likelihood)
