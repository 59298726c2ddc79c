"""The fast likelihood in the frequency domain: relative binning, mode by mode."""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import stored
from askance.gaussian.covariance import low_rank_gain
from askance.gw.distortions.distortion import Distortion
from askance.gw.likelihood.nodes import NodeLikelihood, Overlaps, Seen, View
from askance.gw.waveform.pairs import Pair, total
from askance.gw.waveform.signal import Point

# With more than this, their Gram matrix is faster as a matrix product.
_FEW_DIRECTIONS = 16


class Frozen(NamedTuple):
    """For a fixed error U: <U|U> (K, K), <U|d> (K,), and weights (K, D, J, N) for (U|h)."""

    gram: Array
    with_data: Array
    weights: Pair


class Stationary(NamedTuple):
    """The effect of the error's power (D, N), to first order about a reference's."""

    power: Array
    slope: Array


class _Products(NamedTuple):
    """In some detectors, (d|x) = sum(pull * x) and (x|y) = sum(conj(x)[:, None] * metric * y)."""

    pull: Pair  # (J, N)
    metric: Pair  # (J, J, N)

    def weighted(self, series: Pair, components: Iterable[int]) -> Pair:
        """(C, J, N): the metric times some components of `series`."""
        return stored(total(self.metric[None, :, j] * series[:, None, j] for j in components))


class _Errors(NamedTuple):
    """The model's error U: <U|U>, <U|d - h>, and by node (U|what each distortion multiplies)."""

    gram: Array
    projection: Array
    with_distortions: list[Pair]


class BinnedLikelihood(NodeLikelihood):
    """`excess_precision` is the inverse of the distortions' correlation, less the identity."""

    data_weights: Pair  # (D, J, N)
    pair_weights: Pair  # (D, J, J, N)
    constant: Array
    excess_precision: Array
    frozen: Frozen | None
    stationary: Stationary | None

    def overlaps(self, seen: Seen) -> tuple[Overlaps, _Products]:
        products = self._products(seen, range(len(self.nodes.arrivals)))
        pairs = seen.values.conj()[:, None] * products.metric * seen.values[None]
        with_data = products.pull * seen.values
        return stored(Overlaps(with_data.map(_over_nodes), pairs.map(_over_nodes))), products

    def finish(self, view: View, point: Point) -> Array:
        turned = self.signal.orientation(point)
        with_data, loudness = view.overlaps.turned(turned)
        value = self.constant + with_data - loudness / 2
        if self.stationary:
            power = self.signal.power_of(view.seen.modes, point) - self.stationary.power
            value += jnp.sum(self.stationary.slope * power)
        if self.varies or self.frozen or self.distortions:
            value += low_rank_gain(*self._low_rank(view, point, turned))
        return value

    def _products(self, seen: Seen, detectors: Iterable[int]) -> _Products:
        gains, rows = seen.gains, list(detectors)
        pull = total(gains[k, :, None] * self.data_weights[k] * seen.delays[k, None] for k in rows)
        pairs = stored(gains.conj()[:, :, None] * gains[:, None])
        metric = total(pairs[k, :, :, None] * self.pair_weights[k] for k in rows)
        return stored(_Products(pull, metric))

    def _low_rank(self, view: View, point: Point, turned: Pair) -> tuple[Array, Array]:
        """The Gram matrix of every error's columns, and their products with the residual."""
        seen = view.seen
        signal = stored(seen.values * turned[:, None])[None]
        every = tuple(range(len(self.nodes.arrivals))), tuple(range(len(turned.real)))
        products, known = {every[0]: view.work}, {}

        def weighted(detectors: tuple[int, ...], components: tuple[int, ...]) -> Pair:
            if detectors not in products:
                products[detectors] = self._products(seen, detectors)
            if (key := (detectors, components)) not in known:
                known[key] = products[detectors].weighted(signal, components)
            return known[key]

        def left_over(detectors: tuple[int, ...]) -> Pair:
            model = weighted(detectors, every[1])
            return products[detectors].pull.conj()[None] - model

        parts = [weighted(x.detectors, x.components) for x in self.distortions]
        errors = self._model_errors(view, turned, signal, left_over(every[0]), parts)
        if not self.distortions:
            return errors.gram, errors.projection

        # Each distortion has columns basis * h and i basis * h, and h's part is summed by node.
        blocks: dict[tuple[int, int], Array] = {}
        projections, crossed = [], []
        for s, (one, basis) in enumerate(zip(self.distortions, self.bases, strict=True)):
            with_residual = _by_node(signal, left_over(one.detectors), one.components)[0]
            projections += [x @ basis.T for x in (with_residual.real, with_residual.imag)]
            with_errors = errors.with_distortions[s].conj()
            crossed += [x @ basis.T for x in (with_errors.real, with_errors.imag)]
            for t, other in enumerate(self.distortions[: s + 1]):
                shared = tuple(k for k in one.detectors if k in other.detectors)
                block = jnp.zeros((2 * len(basis), 2 * len(self.bases[t])))
                if shared:
                    power = _by_node(signal, weighted(shared, other.components), one.components)
                    block = _real_block(power[0], basis, self.bases[t])
                blocks[t, s], blocks[s, t] = block.T, block
        order = range(len(self.distortions))
        sizes = stored(jnp.concatenate([x.sizes(point).ravel() for x in self.distortions]))
        own = stored(jnp.block([[blocks[s, t] for t in order] for s in order]))
        own = own * jnp.outer(sizes, sizes) + self.excess_precision
        cross = jnp.hstack(crossed) * sizes[None]
        projection = jnp.concatenate([errors.projection, jnp.concatenate(projections) * sizes])
        return jnp.block([[errors.gram, cross], [cross.T, own]]), projection

    def _model_errors(
        self, view: View, turned: Pair, signal: Pair, left_over: Pair, parts: list[Pair]
    ) -> _Errors:
        every = range(len(turned.real))
        if self.varies:
            columns = self.error_columns(view.seen, turned)
            others = view.work.weighted(columns, every)
            projection = total(columns[:, j].dot(left_over[:, j]) for j in every)
            crossed = [_by_node(columns, part, every) for part in parts]
            return _Errors(_gram(columns, others), _over_nodes(projection), crossed)
        if not self.frozen:
            none = Pair(*np.zeros((2, 0, len(self.nodes.frequency))))
            return _Errors(jnp.zeros((0, 0)), jnp.zeros(0), [none] * len(parts))
        strain = stored(view.seen.gains[..., None] * signal * view.seen.delays[:, None])
        terms = stored(self.frozen.weights * strain[None])

        def within(x: Distortion) -> Pair:
            return stored(total(terms[:, k, j] for k in x.detectors for j in x.components))

        with_model = _over_nodes(terms.real).sum(axis=(1, 2))
        crossed = [within(x) for x in self.distortions]
        return _Errors(self.frozen.gram, self.frozen.with_data - with_model, crossed)


def _over_nodes(values: Array) -> Array:
    # As a product with a vector, this is several times faster than as a sum.
    return stored(values) @ stored(jnp.ones(values.shape[-1]))


def _gram(left: Pair, right: Pair) -> Array:
    """The real inner products (K, K) of the rows of two arrays (K, J, N)."""
    count, components, _ = left.real.shape
    if count > _FEW_DIRECTIONS:
        left, right = (x.map(lambda part: part.reshape(count, -1)) for x in (left, right))
        return left.real @ right.real.T + left.imag @ right.imag.T
    return _over_nodes(total(left[:, None, j].dot(right[None, :, j]) for j in range(components)))


def _by_node(left: Pair, right: Pair, components: Iterable[int]) -> Pair:
    """conj(left) right, both (C, J, N), summed over some components."""
    return stored(total(left[:, j].conj() * right[:, j] for j in components))


def _real_block(power: Pair, rows: Array, columns: Array) -> Array:
    """Inner products among (basis, i basis) of two distortions, from `power` (N,) at the nodes."""
    products = (rows[:, None] * columns[None]).reshape(-1, rows.shape[1])
    real, imag = ((products @ x).reshape(len(rows), -1) for x in (power.real, power.imag))
    return jnp.block([[real, -imag], [imag, real]])
