"""True light curves from a model, and the smooth distortion that may be added to any."""

import abc
from collections.abc import Hashable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError
from askance.gaussian import Prediction
from askance.inference.evaluation import evaluate
from askance.inference.parameters import Ranges, check_domain
from askance.lightcurve.bands import as_band
from askance.lightcurve.model import BoundModel, LightCurveModel, Rows

Values = Mapping[str, float]
_DEGREE = 2


class Case(NamedTuple):
    """What a source decides about a trial, before the rest is drawn from the priors."""

    values: Values
    family: Hashable = None
    row: int | None = None


class Truths(abc.ABC):
    """`reads` are the parameters that decide the light curve, and so have true values."""

    reads: tuple[str, ...]

    @abc.abstractmethod
    def describe(self) -> str: ...

    @abc.abstractmethod
    def light_curve(self, case: Case, point: Values) -> Prediction:
        """Apparent magnitudes of the rows, NaN where unknown, with the error to draw."""

    def case(self, seed: int, index: int) -> Case:
        return Case({})

    def model(self, family: Hashable) -> LightCurveModel | None:
        """What to fit in place of the run's model."""
        return None

    def files(self) -> dict[str, Path]:
        return {}


class ModelTruths(Truths):
    """A model's mean. The run's own model adds a draw of its error."""

    def __init__(self, model: LightCurveModel, rows: Rows, ranges: Ranges, is_own: bool) -> None:
        defaults = {k: x for k, x in model.defaults().items() if not isinstance(x, tuple)}
        ranges = {name: (x, x) for name, x in defaults.items()} | dict(ranges)
        self._domain = model.domain(rows, list(ranges))
        self._model, self._rows, self._ranges = model, rows, ranges
        self._defaults, self._is_own, self.reads = defaults, is_own, tuple(self._domain)
        self.missing = [name for name in self.reads if name not in ranges]

    def describe(self) -> str:
        if self._is_own:
            error = ", with a draw of its own error" * self._model.states_error
            return f"The truth is {self._model.name} itself{error}."
        return f"The truth is the mean of {self._model.name}."

    def check(self) -> None:
        """Refuse priors that reach where this model would extrapolate."""
        ends = {name: np.array(self._ranges[name]) for name in self.reads}
        check_domain(
            {k: x[np.isfinite(x)] for k, x in ends.items() if np.isfinite(x).any()}, self._domain
        )

    @cached_property
    def _bound(self) -> BoundModel:
        return self._model.bind(self._rows, {name: self._ranges[name] for name in self.reads})

    def light_curve(self, case: Case, point: Values) -> Prediction:
        given = {**self._defaults, **point}
        values = {name: np.asarray(given[name], float) for name in self.reads}
        check_domain(values, self._domain)
        prediction = evaluate(self._bound, values, hastily=True)
        if np.isnan(prediction.mean).any():
            raise InputError(f"truth: {self._model.name} gives NaN at {dict(point)}.")
        return prediction if self._is_own else exact(prediction.mean)


def exact(mean: Any) -> Prediction:
    nothing: Any = np.zeros((len(mean), 1))
    return Prediction(mean, nothing[:, 0], nothing[:, :0])


def distortion(rows: Rows, size: float, random: np.random.Generator) -> np.ndarray:
    """A random quadratic in log time and log wavelength, whose RMS over the rows is `size`."""
    days = np.maximum(rows.time, rows.time[rows.time > 0].min(initial=rows.time.max()))
    wavelength = {band: as_band(band).effective_wavelength for band in dict.fromkeys(rows.band)}
    axes = np.log([np.maximum(days, 1e-9), [wavelength[band] for band in rows.band]])
    middle = (axes.max(axis=1) + axes.min(axis=1))[:, None] / 2
    time, colour = (axes - middle) / np.maximum(np.ptp(axes, axis=1)[:, None] / 2, 1e-9)
    orders = np.arange(_DEGREE + 1)
    weights = random.standard_normal((_DEGREE + 1, _DEGREE + 1))
    shape = np.polynomial.legendre.legval2d(
        time, colour, weights * (orders[:, None] + orders <= _DEGREE)
    )
    return size * shape / np.sqrt(np.mean(shape**2))
