"""A normal likelihood times the real priors, by expectation propagation.

Each prior is replaced by the normal factor that gives the same mean and variance as the prior
itself does, beside all the others. That is exact for normal priors and for one parameter, and a
flat prior adds nothing until the likelihood reaches its edge.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from scipy.special import ndtr, softmax

from askance.compilation import compiled
from askance.inference.distributions import Uniform
from askance.inference.fisher import inverse, scaled_spectrum
from askance.inference.priors import Priors

_QUANTILES = ndtr(np.linspace(-7, 7, 1401))
_NEAR = np.geomspace(1e-11, 1, 2400)
_SWEEPS, _DAMPING = 400, 0.5


class Tabulated(NamedTuple):
    """Priors over offsets from a point. Cells have `edges` (P, M + 1) and `log_mass` (P, M)."""

    edges: np.ndarray
    log_mass: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, priors: Priors, centre: np.ndarray, periods: Mapping[str, float]) -> "Tabulated":
        """An angle that is uniform over its period has no edge, so its prior is centred here."""
        sampled = priors.sampled
        low, high = (np.array([priors.support(name) for name in sampled]) - centre[:, None]).T
        is_periodic = np.array([is_whole_turn(x, periods.get(name)) for name, x in sampled.items()])
        shift = np.where(is_periodic, [low, high], 0).mean(axis=0)[:, None]
        wide = np.asarray(_quantiles(priors, _QUANTILES)).T - centre[:, None] - shift
        first = np.minimum(wide[:, :1], 0)
        last = np.maximum(wide[:, -1:], 0)
        # Cells are fine both where the prior's mass is and about the point, on every scale.
        edges = np.sort(np.hstack([wide, first * _NEAR, last * _NEAR]))
        middles = centre[:, None] + shift + (edges[:, 1:] + edges[:, :-1]) / 2
        density = np.asarray(_log_densities(priors, middles))
        with np.errstate(divide="ignore", invalid="ignore"):
            log_mass = density + np.log(np.diff(edges))
        log_mass = np.where(np.isfinite(log_mass), log_mass, -np.inf)
        return cls(edges, log_mass, low - shift[:, 0], high - shift[:, 0])

    def tilted(self, precision: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each prior times exp(pull x - precision x^2 / 2): cells' shares, means and variances."""
        x = (self.edges[:, 1:] + self.edges[:, :-1]) / 2
        shares = softmax(self.log_mass + x * (pull[:, None] - precision[:, None] * x / 2), axis=1)
        mean = np.sum(shares * x, axis=1)
        squares = (x - mean[:, None]) ** 2 + np.diff(self.edges) ** 2 / 12
        return shares, mean, np.sum(shares * squares, axis=1)

    @property
    def spread(self) -> np.ndarray:
        nothing = np.zeros(len(self.edges))
        return np.sqrt(self.tilted(nothing, nothing)[2])


def is_whole_turn(prior: object, period: float | None) -> bool:
    if period is None or not isinstance(prior, Uniform):
        return False
    turns = (prior.maximum - prior.minimum) / period
    return turns > 0.5 and abs(turns - round(turns)) < 1e-3


@compiled
def _quantiles(priors: Priors, shares: Array) -> Array:
    return jax.vmap(lambda u: priors.quantile(u * np.ones(len(priors.sampled))))(shares)


@compiled
def _log_densities(priors: Priors, values: Array) -> Array:
    pairs = zip(priors.sampled.values(), values, strict=True)
    return jax.numpy.stack([prior.log_density(row) for prior, row in pairs])


class Posterior(NamedTuple):
    """In offsets from the point. `intervals` (P, 2) are the 5% and 95% points."""

    mean: np.ndarray
    covariance: np.ndarray
    intervals: np.ndarray
    has_settled: bool

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(np.diagonal(self.covariance))


def with_priors(information: np.ndarray, priors: Tabulated) -> Posterior:
    """For a likelihood that peaks at the point."""
    nothing = np.zeros(len(information))
    _, mean, variance = priors.tilted(nothing, nothing)
    precision, pull, has_settled = 1 / variance, mean / variance, False
    for _ in range(_SWEEPS):
        covariance = inverse(information + np.diag(precision))
        mean, variance = covariance @ pull, np.diagonal(covariance)
        others = 1 / variance - precision, mean / variance - pull
        shares, wanted_mean, wanted = priors.tilted(*others)
        misses = np.abs([wanted / variance - 1, (wanted_mean - mean) / np.sqrt(variance)])
        if misses.max() < 1e-4:
            has_settled = True
            break
        # A prior with a cusp or a long tail can widen a posterior, but never without limit.
        step = _DAMPING
        while not _is_positive(information, precision + step * (1 / wanted - 1 / variance)):
            if (step := step / 2) < 1e-6:
                break
        precision = precision + step * (1 / wanted - 1 / variance)
        pull = pull + step * (wanted_mean / wanted - mean / variance)
    below = np.pad(np.cumsum(shares, axis=1), [(0, 0), (1, 0)])
    intervals = [np.interp([0.05, 0.95], *row) for row in zip(below, priors.edges, strict=True)]
    return Posterior(mean, covariance, np.array(intervals), has_settled or misses.max() < 0.01)


def _is_positive(information: np.ndarray, precision: np.ndarray) -> bool:
    return bool(scaled_spectrum(information + np.diag(precision))[1][0] > 0)
