"""What every light-curve model offers."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from askance.errors import InputError
from askance.gaussian import Prediction
from askance.inference.evaluation import evaluate
from askance.inference.findings import Finding
from askance.inference.parameters import Ranges, check_domain, checked_values, is_within
from askance.lightcurve.bands import Band
from askance.lightcurve.observer import COLOURING
from askance.precision import in_float64, is_traced

# Inside the package a finite magnitude stands for no flux, which keeps gradients finite.
NO_FLUX = 300.0
BoundModel = Callable[[Mapping[str, Array]], Prediction]


def is_dark(magnitude: Array) -> Array:
    """Whether there is no flux. A sum of dark components is a little under NO_FLUX."""
    return magnitude > NO_FLUX - 50


class Rows(NamedTuple):
    """Where a model is wanted: observer days since the trigger, and a band for each."""

    time: np.ndarray
    band: tuple[str | Band, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(band.name if isinstance(band, Band) else band for band in self.band)

    @classmethod
    def of(cls, time: ArrayLike, band: str | Band | Sequence[str | Band]) -> "Rows":
        if is_traced(time):
            raise InputError("a model is bound to its times, so they cannot be traced.")
        days = np.atleast_1d(np.asarray(time.to("day") if hasattr(time, "to") else time, float))
        if (given := np.asarray(band)).dtype.kind in "fiu" and given.size:
            raise InputError("give bands by name, as in ps1::r, radio-3GHz or X-ray-1keV.")
        bands = [band] * len(days) if isinstance(band, str | Band) else list(band)
        if days.shape == (1,):
            days = np.repeat(days, len(bands))
        if days.shape != (len(bands),) or not len(bands) or not np.isfinite(days).all():
            raise InputError("give a list of finite times, and one band or a band for each time.")
        return cls(days, tuple(x if isinstance(x, Band) else str(x) for x in bands))


class Reach(NamedTuple):
    """For each row: whether the model has any flux there, and whether simulations back it."""

    shines: np.ndarray
    simulated: np.ndarray


class LightCurveModel(abc.ABC):
    """Apparent AB magnitudes, with the covariance of their error."""

    name: str
    # Whether it is computed in the source's frame, and seen through the observer's parameters.
    is_physical = False
    states_error = True
    # Whether that error dips at the values of a grid of simulations.
    is_from_grid = False

    def __repr__(self) -> str:
        return f"<light-curve model {self.name}>"

    @abc.abstractmethod
    def domain(self, rows: Rows, offered: Sequence[str]) -> Ranges:
        """The parameters that the model reads, of those `offered` or not, with their limits."""

    @abc.abstractmethod
    def bind(self, rows: Rows, ranges: Ranges) -> BoundModel:
        """A pytree that predicts these rows, for scalar parameters within `ranges`."""

    def defaults(self) -> dict[str, float | tuple[float, float]]:
        """For parameters that need no prior: a value, or the ends of a uniform prior."""
        return {}

    def constants(self) -> Mapping[str, float | None]:
        """Settings of the simulator that are not parameters: the value that the model was made
        with, or None for one that has no effect on it.
        """
        return {}

    def log_spaced(self) -> Mapping[str, float]:
        """Parameters that a sampler should see as ln(x + offset), each with its offset."""
        return {}

    def notes(self) -> list[Finding]:
        """What any fit with this model must be told."""
        return []

    def check_band(self, band: str | Band) -> None:  # noqa: B027
        """Refuse a band that the model could never serve."""

    def reach(self, rows: Rows, parameters: Mapping[str, float]) -> Reach:
        everywhere = np.ones(len(rows.time), dtype=bool)
        return Reach(everywhere, everywhere)

    def reach_of_light(self, rows: Rows, parameters: Mapping[str, float], bound: Any) -> Reach:
        """Like `reach`, but blind to components that are too faint to matter."""
        return self.reach(rows, parameters)

    def describe(self) -> dict[str, Any]:
        """What a result records about the model."""
        return {"name": self.name}

    @in_float64
    def predict(
        self,
        parameters: Mapping[str, Any],
        time: ArrayLike,
        band: str | Band | Sequence[str | Band],
    ) -> Prediction:
        """Magnitudes (N,) at observer days `time` in `band`; (M, N) for M parameter points.

        Where there is no flux the magnitude is infinite and its error zero.
        """
        rows = Rows.of(time, band)
        domain = self.domain(rows, list(parameters))
        defaults = {name: x for name, x in self.defaults().items() if not isinstance(x, tuple)}
        values = checked_values(defaults | dict(parameters), list(domain), [])
        check_domain(values, domain)
        if self.is_physical and is_traced([values[name] for name in COLOURING]):
            raise InputError(
                "redshift and dust cannot be traced here, since their range is not known. Give "
                "them priors in a Problem, and trace its log_likelihood."
            )
        # A traced time shift is taken to be within a day.
        unknown = {**domain, "timeshift": (-1.0, 1.0)}
        ranges = {
            name: unknown[name] if is_traced(x) else (float(x.min()), float(x.max()))
            for name, x in values.items()
        }
        # Bound models are cached, so they must not hold tracers of a caller's jit.
        with jax.ensure_compile_time_eval():
            bound = self.bind(rows, ranges)
        return evaluate(_Public(bound, tuple(domain.items())), values)


class _Public(eqx.Module):
    bound: BoundModel
    domain: tuple[tuple[str, tuple[float, float]], ...]

    def __call__(self, parameters: Mapping[str, Array]) -> Prediction:
        prediction = self.bound(parameters)
        mean = jnp.where(is_dark(prediction.mean), jnp.inf, prediction.mean)
        # Traced values cannot be refused, so they give no number at all.
        for name, ends in self.domain:
            mean = jnp.where(is_within(parameters[name], parameters[name], ends), mean, jnp.nan)
        return Prediction(mean, prediction.variance, prediction.factor)
