"""The fast likelihood in the frequency domain: relative binning, mode by mode."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from jax import Array

from askance.arrays import either, jax_only, library_of, pytree, stored
from askance.gaussian.covariance import low_rank_gain
from askance.gw.likelihood.nodes import NodeLikelihood, Overlaps, Seen, View
from askance.gw.waveform.pairs import Pair, total
from askance.gw.waveform.signal import Point

# With more than this, their Gram matrix is faster as a matrix product.
_FEW_DIRECTIONS = 16

Indices = tuple[int, ...]


class Frozen(NamedTuple):
    """For a fixed error U: <U|U> (K, K), <U|d> (K,), and weights (K, D, J, N) for (U|h)."""

    gram: Any
    with_data: Any
    weights: Pair


class Stationary(NamedTuple):
    """The effect of the error's power (D, N), to first order about a reference's."""

    power: Any
    slope: Any


class _Products(NamedTuple):
    """In some detectors, (d|x) = sum(pull * x) and (x|y) = sum(conj(x)[:, None] * metric * y)."""

    pull: Pair  # (J, N)
    metric: Pair  # (J, J, N)

    def weighted(self, series: Pair, components: Iterable[int]) -> Pair:
        """(C, J, N): the metric times some components of `series`."""
        return stored(total(self.metric[None, :, j] * series[:, None, j] for j in components))


class _Errors(NamedTuple):
    """The model's error U: <U|U> and <U|d>.

    In each set of detectors, (U|x) = sum(conj(duals[detectors]) * x), with duals (K, J, N).
    """

    gram: Array
    with_data: Array
    duals: dict[Indices, Pair]


@pytree
class BinnedLikelihood(NodeLikelihood):
    """`excess_precision` is the inverse of the distortions' correlation, less the identity."""

    data_weights: Pair  # (D, J, N)
    pair_weights: Pair  # (D, J, J, N)
    constant: Array
    excess_precision: Array
    frozen: Frozen  # zero if the error varies, and with K = 0 unless it is correlated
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
            value += (self.stationary.slope * power).sum()
        if self.varies is not None or self.distortions:
            value += _low_rank_gain(*self._low_rank(view, point, turned))
        return value

    def _products(self, seen: Seen, detectors: Iterable[int]) -> _Products:
        gains, rows = seen.gains, list(detectors)
        pull = total(gains[k, :, None] * self.data_weights[k] * seen.delays[k, None] for k in rows)
        pairs = stored(gains.conj()[:, :, None] * gains[:, None])
        metric = total(pairs[k, :, :, None] * self.pair_weights[k] for k in rows)
        return stored(_Products(pull, metric))

    def _low_rank(self, view: View, point: Point, turned: Pair) -> tuple[Array, Array]:
        """The Gram matrix of every error's columns, and their products with the residual."""
        seen, xp = view.seen, library_of(turned.real)
        signal = stored(seen.values * turned[:, None])[None]
        everywhere, modes = tuple(range(len(self.nodes.arrivals))), tuple(range(len(turned.real)))
        products = {x.detectors: view.work for x in self.distortions} | {everywhere: view.work}
        products |= {x: self._products(seen, x) for x in products if x != everywhere}

        @cache
        def weighted(detectors: Indices, components: Indices) -> Pair:
            own = products.get(detectors) or self._products(seen, detectors)
            return own.weighted(signal, components)

        gram, projection = xp.zeros((0, 0)), xp.zeros(0)
        duals: dict[Indices, Pair] = {}
        if self.varies is not None:
            gram, with_data, duals = either(
                self.varies,
                lambda: self._varying_error(seen, turned, products),
                lambda: self._frozen_error(seen, products),
            )
            with_model = total(duals[everywhere][:, j].dot(signal[:, j]) for j in modes)
            projection = with_data - _over_nodes(with_model)
        if not self.distortions:
            return gram, projection

        # Each distortion has columns basis * h and i basis * h, and h's part is summed by node.
        blocks: dict[tuple[int, int], Array] = {}
        projections, crossed = [], []
        for s, (one, basis) in enumerate(zip(self.distortions, self.bases, strict=True)):
            left_over = products[one.detectors].pull.conj()[None] - weighted(one.detectors, modes)
            with_residual = _by_node(signal, left_over, one.components)[0]
            projections += [x @ basis.T for x in (with_residual.real, with_residual.imag)]
            if duals:
                with_errors = _by_node(signal, duals[one.detectors], one.components)
                crossed += [x @ basis.T for x in (with_errors.real, with_errors.imag)]
            for t, other in enumerate(self.distortions[: s + 1]):
                shared = tuple(k for k in one.detectors if k in other.detectors)
                block = xp.zeros((2 * len(basis), 2 * len(self.bases[t])))
                if shared:
                    power = _by_node(signal, weighted(shared, other.components), one.components)
                    block = _real_block(power[0], basis, self.bases[t])
                blocks[t, s], blocks[s, t] = block.T, block
        order = range(len(self.distortions))
        sizes = stored(xp.concatenate([x.sizes(point).ravel() for x in self.distortions]))
        own = stored(xp.block([[blocks[s, t] for t in order] for s in order]))
        own = own * xp.outer(sizes, sizes) + self.excess_precision
        projection = xp.concatenate([projection, xp.concatenate(projections) * sizes])
        if not duals:
            return own, projection
        cross = xp.hstack(crossed) * sizes[None]
        return xp.block([[gram, cross], [cross.T, own]]), projection

    def _varying_error(
        self, seen: Seen, turned: Pair, products: dict[Indices, _Products]
    ) -> _Errors:
        columns, modes = self.error_columns(seen, turned), range(len(turned.real))
        duals = {detectors: x.weighted(columns, modes) for detectors, x in products.items()}
        everywhere = max(products, key=len)
        pull = products[everywhere].pull.conj()[None]
        with_data = _over_nodes(total(columns[:, j].dot(pull[:, j]) for j in modes))
        return _Errors(_gram(columns, duals[everywhere]), with_data, duals)

    def _frozen_error(self, seen: Seen, sets_of_detectors: Iterable[Indices]) -> _Errors:
        gram, with_data, weights = self.frozen
        response = stored(seen.gains[..., None] * seen.delays[:, None])[None]
        duals = {
            detectors: total(weights[:, k] * response[:, k] for k in detectors).conj()
            for detectors in sets_of_detectors
        }
        return _Errors(gram, with_data, duals)


_low_rank_gain = jax_only(low_rank_gain)


def _over_nodes(values: Array) -> Array:
    # As a product with a vector, this is several times faster than as a sum.
    return stored(values) @ stored(library_of(values).ones(values.shape[-1]))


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
    real, imag = ((x @ products.T).reshape(len(rows), -1) for x in (power.real, power.imag))
    return library_of(real).block([[real, -imag], [imag, real]])
