"""The fast likelihood in the time domain.

A window's sharp edges tie all frequencies together, but the signal is still linear in its values
at the nodes. So the data are projected, once, onto the few hundred whitened directions that such
signals span, and there the noise is white.
"""

from collections.abc import Iterable

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import compiled, stored
from askance.gaussian import Covariance, Diagonal, LowRankUpdate
from askance.gw.data.samples import TimeSamples
from askance.gw.likelihood.nodes import NodeLikelihood, Overlaps, Seen, View
from askance.gw.waveform.pairs import Pair, total
from askance.gw.waveform.signal import Point


class CompressedLikelihood(NodeLikelihood):
    """`projections[k][j]` (2 N, P) takes a mode's real and imaginary values to detector k's P."""

    projections: tuple[tuple[Array, ...], ...]
    data: Array  # (D P,)
    frozen: Array  # (K, D P)
    roots: tuple[Array, ...]  # of the distortions' correlations

    def overlaps(self, seen: Seen) -> tuple[Overlaps, Pair]:
        both = Pair(
            *map(
                jnp.stack,
                [(seen.values.real, -seen.values.imag), (seen.values.imag, seen.values.real)],
            )
        )
        strain = self._in_detectors(seen, both)
        by_mode = [self._project(strain, [j]) for j in range(len(self.projections[0]))]
        plain, ahead = stored(tuple(jnp.stack([x[i] for x in by_mode]) for i in (0, 1)))
        # A window makes <h|h> depend on the sum of two modes' phases too. That part is left out
        # here, and `finish` does not use these.
        same, crossed = plain @ plain.T + ahead @ ahead.T, plain @ ahead.T
        with_each_other = Pair(same / 2, (crossed.T - crossed) / 2)
        overlaps = Overlaps(Pair(plain @ self.data, -ahead @ self.data), with_each_other)
        return overlaps, Pair(plain, ahead)

    def finish(self, view: View, point: Point) -> Array:
        seen, turned = view.seen, self.signal.orientation(point)
        columns = [self.frozen]
        if self.varies:
            errors = self._in_detectors(seen, self.error_columns(seen, turned))
            columns.append(self._project(errors, range(len(turned.real))))
        signal = self._in_detectors(seen, (seen.values * turned[:, None])[None])
        for distortion, basis, root in zip(self.distortions, self.bases, self.roots, strict=True):
            scaled = distortion.sizes(point).reshape(-1, 1) * root
            shapes = stored(Pair(scaled[: len(basis)].T @ basis, scaled[len(basis) :].T @ basis))
            series = signal * shapes[:, None, None]
            columns.append(self._project(series, distortion.components, distortion.detectors))
        noise, factor = Diagonal(jnp.ones(len(self.data))), jnp.concatenate(columns).T
        residual = self.data - self._mean(view, turned)
        return LowRankUpdate(noise, factor).log_density(residual) - noise.log_density(self.data)

    def loudness(self, point: Point) -> Array:
        return jnp.sum(self._mean(self.view(point), self.signal.orientation(point)) ** 2)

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
        parts = []
        for k, by_mode in enumerate(self.projections):
            if detectors is not None and k not in detectors:
                parts.append(jnp.zeros((len(strain.real), by_mode[0].shape[1])))
                continue
            rows = [(j, stored(strain[:, k, j])) for j in components]
            parts.append(total(stored(jnp.hstack([x.real, x.imag])) @ by_mode[j] for j, x in rows))
        return jnp.hstack(parts)


@compiled
def _in_time(samples: TimeSamples, strain: Array) -> Array:
    return samples.of(strain)


@compiled
def _solved(noise: Covariance, rows: Array) -> Array:
    return noise.solve(rows.T).T


def compress(
    samples: TimeSamples, shapes: Iterable[np.ndarray], extra: np.ndarray, least: float
) -> tuple[list[np.ndarray], np.ndarray]:
    """For each detector, the coordinates (rows, P) of some series, and those of the data (D P,).

    The rows are each (N, D, F) of `shapes`, then i times it, and last `extra` (K, D, F).
    Directions in which their squared norm is under `least` are dropped.
    """
    series = [np.asarray(_in_time(samples, unit * x)) for x in shapes for unit in (1, 1j)]
    if len(extra):
        series.append(np.asarray(_in_time(samples, extra)))
    solved = np.concatenate([np.asarray(_solved(samples.noise, x)) for x in series])
    arrays = np.concatenate(series), solved, np.asarray(samples.values)
    coordinates, data = [], []
    for rows, weighted, values in zip(
        *(np.split(x, len(samples.transfer), -1) for x in arrays), strict=True
    ):
        powers, directions = np.linalg.eigh(rows @ weighted.T)
        kept = powers > max(least, 1e-14 * powers[-1])
        coordinates.append(directions[:, kept] * np.sqrt(powers[kept]))
        data.append(weighted @ values @ directions[:, kept] / np.sqrt(powers[kept]))
    return coordinates, np.concatenate(data)
