"""The fast likelihood in the time domain.

A window's sharp edges tie all frequencies together, but the signal is still linear in its values
at the nodes. So the data are projected, once, onto the few hundred whitened directions that such
signals span, and there the noise is white.
"""

from collections import defaultdict
from collections.abc import Iterable

from jax import Array

from askance.arrays import either, jax_only, library_of, pytree, stored
from askance.gaussian import Diagonal, LowRankUpdate
from askance.gw.likelihood.nodes import NodeLikelihood, Overlaps, Seen, View
from askance.gw.waveform.pairs import Pair, total
from askance.gw.waveform.signal import Point


@pytree
class CompressedLikelihood(NodeLikelihood):
    """`projections[k][m]` (2 N, P) takes real and imaginary values to detector k's P.

    The modes of one order m have the same reference, so they are summed first.
    """

    projections: tuple[dict[int, Array], ...]
    data: Array  # (D P,)
    frozen: Array  # (K, D P), and zero if the error varies
    roots: tuple[Array, ...]  # of the distortions' correlations

    def overlaps(self, seen: Seen) -> tuple[Overlaps, Pair]:
        values, xp = seen.values, library_of(seen.values.real)
        both = Pair(xp.stack([values.real, -values.imag]), xp.stack([values.imag, values.real]))
        strain = self._in_detectors(seen, both)
        by_mode = [self._project(strain, [j]) for j in range(len(values.real))]
        plain, ahead = stored(tuple(xp.stack([x[i] for x in by_mode]) for i in (0, 1)))
        # A window makes <h|h> depend on the sum of two modes' phases too. That part is left out
        # here, and `finish` does not use these.
        same, crossed = plain @ plain.T + ahead @ ahead.T, plain @ ahead.T
        with_each_other = Pair(same / 2, (crossed.T - crossed) / 2)
        overlaps = Overlaps(Pair(plain @ self.data, -ahead @ self.data), with_each_other)
        return overlaps, Pair(plain, ahead)

    def finish(self, view: View, point: Point) -> Array:
        seen, turned = view.seen, self.signal.orientation(point)
        xp, columns = library_of(seen.values.real), [self.frozen]

        def varying() -> Array:
            errors = self._in_detectors(seen, self.error_columns(seen, turned))
            return self._project(errors, range(len(turned.real)))

        if self.varies is not None:
            columns = [either(self.varies, varying, lambda: self.frozen)]
        signal = self._in_detectors(seen, (seen.values * turned[:, None])[None])
        for distortion, basis, root in zip(self.distortions, self.bases, self.roots, strict=True):
            scaled = distortion.sizes(point).reshape(-1, 1) * root
            shapes = stored(Pair(scaled[: len(basis)].T @ basis, scaled[len(basis) :].T @ basis))
            series = signal * shapes[:, None, None]
            columns.append(self._project(series, distortion.components, distortion.detectors))
        return _log_ratio(self._mean(view, turned), xp.concatenate(columns).T, self.data)

    def loudness_in(self, view: View, point: Point) -> Array:
        return (self._mean(view, self.signal.orientation(point)) ** 2).sum()

    @staticmethod
    def _mean(view: View, turned: Pair) -> Array:
        return turned.real @ view.work.real + turned.imag @ view.work.imag

    @staticmethod
    def _in_detectors(seen: Seen, series: Pair) -> Pair:
        """From (C, J, N) to (C, D, J, N)."""
        return stored(series[:, None] * stored(seen.gains[..., None] * seen.delays[:, None])[None])

    def _project(
        self, strain: Pair, components: Iterable[int], detectors: Iterable[int] | None = None
    ) -> Array:
        """From (C, D, J, N) to (C, D P)."""
        xp, parts = library_of(strain.real), []
        orders, by_order = self.signal.waveform.orders.tolist(), defaultdict(list)
        for j in components:
            by_order[orders[j]].append(j)
        for k, onto in enumerate(self.projections):
            if detectors is not None and k not in detectors:
                parts.append(xp.zeros((len(strain.real), onto[orders[0]].shape[1])))
                continue
            sums = {m: stored(total(strain[:, k, j] for j in own)) for m, own in by_order.items()}
            products = (stored(xp.hstack([x.real, x.imag])) @ onto[m] for m, x in sums.items())
            parts.append(total(products))
        return xp.hstack(parts)


@jax_only
def _log_ratio(mean: Array, factor: Array, data: Array) -> Array:
    noise = Diagonal(library_of(data).ones(len(data)))
    return LowRankUpdate(noise, factor).log_density(data - mean) - noise.log_density(data)
