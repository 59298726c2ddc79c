"""The likelihood of strain from a few frequencies, by relative binning mode by mode.

A mode divided by a reference's phase is smooth in frequency, and so is a spline through N nodes.
Every inner product is then a sum over the nodes, with weights that `binning` computes once.
"""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import stored
from askance.gaussian.covariance import low_rank_gain
from askance.gw.axes import MODES
from askance.gw.pairs import Pair, total, turn
from askance.gw.signal import Point, Signal, orientation


class Frozen(NamedTuple):
    """For a fixed error U: <U|U> (K, K), <U|d> (K,), and weights (K, D, 7, N) for <U|h>."""

    gram: Array
    with_data: Array
    weights: Pair


class Stationary(NamedTuple):
    """The effect of the error's power (D, N), to first order about a reference's."""

    power: Array
    slope: Array


class Trust(NamedTuple):
    """The nodes were chosen for phase steps (D, N - 1) and a loudness <h|h> up to these."""

    steps: Array
    loudness: Array


class Overlaps(NamedTuple):
    """At a phase of 0 and 1 Mpc: (d|h_j), (7,), and (h_j|h_j'), (7, 7), both complex."""

    with_data: Pair
    with_each_other: Pair

    def turned(self, by: Pair) -> tuple[Array, Array]:
        """<d|h> and <h|h>, with each mode multiplied `by` a number."""
        pairs = (by[:, None] * by.conj()[None]).dot(self.with_each_other)
        return jnp.sum(by.conj().dot(self.with_data)), jnp.sum(pairs)


class _Parts(NamedTuple):
    carrier: Pair  # (7, N): what turns a content into the mode over the reference's phase
    values: Pair  # (7, N)
    delays: Pair  # (D, N)
    pull: Pair  # (7, N): (d|x) = sum(pull * x)
    metric: Pair  # (7, 7, N): (x|y) = sum(conj(x)[:, None] * metric * y)


def _over_nodes(values: Array) -> Array:
    # As a product with a vector, this is several times faster than as a sum.
    return stored(values) @ stored(jnp.ones(values.shape[-1]))


class BinnedLikelihood(eqx.Module):
    """Errors vary with the parameters if `signal` has any, unless `frozen` or `stationary`."""

    signal: Signal
    frequency: Array  # (N,)
    phase: Array  # (7, N), the reference's
    arrivals: Array  # (D,), the reference's
    data_weights: Pair  # (D, 7, N)
    pair_weights: Pair  # (D, 7, 7, N)
    constant: Array
    trust: Trust
    varies: bool = eqx.field(static=True)
    frozen: Frozen | None = None
    stationary: Stationary | None = None

    def __call__(self, point: Point) -> Array:
        with_data, loudness = self.overlaps(point).turned(orientation(point))
        value = self.constant + with_data - loudness / 2
        if self.stationary:
            power = self.signal.error_power(point, self.frequency) - self.stationary.power
            value += jnp.sum(self.stationary.slope * power)
        if self.frozen:
            value += self._frozen_gain(point, self.frozen)
        if self.varies:
            value += self._varying_gain(point)
        return value

    def overlaps(self, point: Point) -> Overlaps:
        """The point needs no phase and no distance."""
        parts = self._parts(point)
        pairs = parts.values.conj()[:, None] * parts.metric * parts.values[None]
        return stored(
            Overlaps((parts.pull * parts.values).map(_over_nodes), pairs.map(_over_nodes))
        )

    def loudness(self, point: Point) -> Array:
        """<h|h>."""
        return self.overlaps(point).turned(orientation(point))[1]

    def holds(self, point: Point) -> Array:
        """Whether the point is as near to the reference as those that the nodes were chosen for."""
        drift = self.signal.modes(point, self.frequency).phase[0] - self.phase[0]
        steps = jnp.diff(drift[None] + self._lags(point), axis=1)
        is_near = jnp.all(jnp.abs(steps) <= self.trust.steps)
        return is_near & (self.loudness(point) <= self.trust.loudness)

    def _lags(self, point: Point) -> Array:
        return -2 * np.pi * jnp.outer(self.signal.arrivals(point) - self.arrivals, self.frequency)

    def _parts(self, point: Point) -> _Parts:
        # Several methods call this, and XLA computes it once.
        modes, gains = self.signal.modes(point, self.frequency), self.signal.gains(point)
        carrier = modes._replace(phase=modes.phase - self.phase).carrier
        delays, detectors = stored(turn(self._lags(point))), range(len(self.arrivals))
        pull = total(gains[k, :, None] * self.data_weights[k] * delays[k, None] for k in detectors)
        products = stored(gains.conj()[:, :, None] * gains[:, None])
        metric = total(products[k, :, :, None] * self.pair_weights[k] for k in detectors)
        return _Parts(
            carrier, stored(carrier * modes.content), delays, stored(pull), stored(metric)
        )

    def _varying_gain(self, point: Point) -> Array:
        parts, turned, modes = self._parts(point), orientation(point)[:, None], range(len(MODES))
        error = self.signal.table.error(self.signal.modes(point, self.frequency))
        columns = stored(error * stored(parts.carrier * turned)[None])

        def weighted(series: Pair) -> Pair:
            return total(parts.metric[None, :, j] * series[:, None, j] for j in modes)

        def products(others: Pair) -> Array:
            return _over_nodes(total(columns[:, None, j].dot(others[None, :, j]) for j in modes))

        left_over = parts.pull.conj()[None] - weighted(stored(parts.values * turned)[None])
        return low_rank_gain(products(stored(weighted(columns))), products(stored(left_over))[:, 0])

    def _frozen_gain(self, point: Point, frozen: Frozen) -> Array:
        parts, gains = self._parts(point), self.signal.gains(point) * orientation(point)[None]
        strain = stored(gains[..., None] * parts.values[None] * parts.delays[:, None])
        with_model = jnp.tensordot(frozen.weights.real, strain.real, 3)
        with_model -= jnp.tensordot(frozen.weights.imag, strain.imag, 3)
        return low_rank_gain(frozen.gram, frozen.with_data - with_model)
