"""Putting each trial's data into a likelihood of one shape, so that trials share a compilation.

The model is bound once, to every row of the cadence. Each row has a place among the magnitudes, and
those with a depth one among the limits. A place that a trial leaves empty adds exactly 0 to ln L.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.gaussian import Prediction
from askance.inference.findings import Finding
from askance.inference.problem import Term
from askance.inference.target import Point
from askance.lightcurve.likelihood import PhotometryLikelihood
from askance.lightcurve.model import BoundModel, Rows
from askance.lightcurve.photometry import Photometry, to_flux
from askance.lightcurve.term import PhotometryTerm
from askance.precision import in_float64

EMPTY = -1
# With this variance a residual of 0 has a density of 1, and a limit this bright always holds.
_EMPTY_VARIANCE, _EMPTY_LIMIT = 1 / (2 * math.pi), -10.0
_EMPTY_FLUX = float(to_flux(np.zeros(())))
# A limit costs more than a detection, so a long light curve with few has a second, smaller shape.
_FEW_LIMITS = 64


class Placed(eqx.Module):
    """The model's row `index[i]` in place i; in an empty place, 0 with no error."""

    model: BoundModel
    index: Array

    def __call__(self, parameters: Mapping[str, Array]) -> Prediction:
        def placed(x: Array) -> Array:
            return x.at[self.index].get(mode="fill", fill_value=0, wrap_negative_indices=False)

        return jax.tree.map(placed, self.model(parameters))


@dataclass(frozen=True, eq=False)
class PaddedTerm(Term):
    """`whole` is bound to every row of `data`, and those `kept` were observed."""

    whole: PhotometryTerm
    data: Photometry
    kept: np.ndarray
    log_likelihood: PhotometryLikelihood

    @classmethod
    def of(
        cls, whole: PhotometryTerm, data: Photometry, kept: np.ndarray, depths: int
    ) -> "PaddedTerm":
        """`depths` is the number of rows that can usually be limits."""
        magnitudes, fluxes, limits = _by_kind(data, kept)
        sizes = depths // 4 if depths > _FEW_LIMITS else depths, depths, len(data)
        places = (
            _padded(magnitudes, int(np.sum(~data.is_flux))),
            _padded(fluxes, int(np.sum(data.is_flux))),
            _padded(limits, next(size for size in sizes if size >= len(limits))),
        )
        return cls(whole, data, kept, _likelihood(whole.log_likelihood, data, places))

    @cached_property
    @in_float64
    def plain(self) -> PhotometryTerm:
        """The same term without the empty places."""
        whole, places = self.whole, _by_kind(self.data, self.kept)
        index = np.concatenate(places)
        rows = Rows(whole.rows.time[index], tuple(whole.rows.band[i] for i in index))
        return replace(
            whole,
            data=self.data.select(index),
            rows=rows,
            systematics=whole.systematics.at(rows.time, rows.names),
            log_likelihood=_likelihood(whole.log_likelihood, self.data, places),
        )

    @property
    def batch(self) -> int:
        return self.whole.batch

    def variants(self, best_fit: Point) -> Mapping[str, Term]:
        return self.plain.variants(best_fit)

    def observed(self) -> Mapping[str, np.ndarray]:
        return self.plain.observed()

    def findings(self, samples: Point) -> list[Finding]:
        return self.plain.findings(samples)


def _by_kind(data: Photometry, kept: np.ndarray) -> tuple[np.ndarray, ...]:
    kinds = ~data.is_flux & ~data.is_limit, data.is_flux, data.is_limit
    return tuple(np.flatnonzero(kind & kept) for kind in kinds)


def _padded(index: np.ndarray, size: int) -> np.ndarray:
    return np.pad(index, (0, size - len(index)), constant_values=EMPTY)


def _likelihood(
    whole: PhotometryLikelihood, data: Photometry, places: tuple[np.ndarray, ...]
) -> PhotometryLikelihood:
    """`places` are rows of `data`: for the magnitudes, the fluxes and the limits."""
    index, sizes = np.concatenate(places), [len(x) for x in places]
    is_empty = index == EMPTY

    def placed(x: Array | np.ndarray, axis: int = 0) -> np.ndarray:
        taken = np.take(np.asarray(x), index, axis)
        np.moveaxis(taken, axis, 0)[is_empty] = 0
        return taken

    variance = placed(data.noise_variance) + _EMPTY_VARIANCE * is_empty
    observed = placed(data.values)
    observed += is_empty * np.repeat([0, _EMPTY_FLUX, _EMPTY_LIMIT], sizes)
    return replace(
        whole,
        model=Placed(whole.model, jnp.asarray(index)),
        systematics=replace(whole.systematics, weights=placed(whole.systematics.weights, 1)),
        correlations=tuple(
            replace(x, table=jnp.asarray(placed(x.table, 1))) for x in whole.correlations
        ),
        magnitudes=sizes[0],
        measurements=sizes[0] + sizes[1],
        observed=jnp.asarray(observed),
        noise_variance=jnp.asarray(variance),
        frozen=jax.tree.map(lambda x: jnp.asarray(placed(x)), whole.frozen),
    )
