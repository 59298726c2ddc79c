"""A surrogate of aligned-spin binary black holes, as users call it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.files import checksum
from askance.gaussian import Prediction
from askance.gw.waveform import axes
from askance.gw.waveform.axes import DYNAMICS, MODES
from askance.gw.waveform.modes import Binary, FrequencyTable, TimeTable
from askance.gw.waveform.remnant import Remnant
from askance.gw.waveform.signal import orientation
from askance.inference.evaluation import evaluate
from askance.inference.model_error import CHANNELS, known_channels
from askance.inference.parameters import Ranges, check_domain, checked_values
from askance.precision import as_float64, in_float64, is_traced
from askance.surrogate.curves import Cell, Curves
from askance.surrogate.storage import WAVEFORMS, arrays_in, check_about, opened, read_about

_VIEW = {
    "chirp_mass": (1e-3, 1e12),
    "luminosity_distance": (1e-6, np.inf),
    "theta_jn": (0, np.pi),
    "phase": (-np.inf, np.inf),
    "start": (-np.inf, 0),
    "ramp": (1e-6, np.inf),
}
# Samples are evaluated this many at a time, which bounds the memory and compiles once.
_PIECE = 2048


class _Along(NamedTuple):
    """A function of (table, parameters, samples), as a pytree for `evaluate`."""

    function: Callable
    table: Any
    samples: Array

    def __call__(self, point: Binary) -> Array:
        return self.function(self.table, point, self.samples)


@in_float64
def _along(function: Callable, table: Any, values: Mapping[str, Any], samples: Any) -> Any:
    """`function` gives (rows, samples, ...), after an axis for the points if there are several."""
    if is_traced((values, samples, jax.device_put(0.0))):
        return evaluate(_Along(function, table, samples), values, batch=None)
    size = min(_PIECE, max(64, 1 << (len(samples) - 1).bit_length()))
    axis = 1 + max(x.ndim for x in values.values())
    pieces = [
        evaluate(_Along(function, table, piece), values, batch=None)
        for piece in np.resize(samples, (-(-len(samples) // size), size))
    ]
    return np.concatenate(pieces, axis)[(slice(None),) * axis + (slice(len(samples)),)]


def _mean(table: TimeTable | FrequencyTable, point: Binary, samples: Array) -> Array:
    return _as_served(table, table(point, samples).values.value)


def _std(table: TimeTable | FrequencyTable, point: Binary, samples: Array) -> Array:
    modes = table(point, samples)
    return modes.weight * jnp.sqrt(table.variance(modes))


def _factor(table: TimeTable | FrequencyTable, point: Binary, samples: Array) -> Array:
    modes = table(point, samples)
    error = table.error(modes) * modes.carrier[None]
    return _as_served(table, jnp.moveaxis(error.value, 0, -1))


def _as_served(table: TimeTable | FrequencyTable, values: Array) -> Array:
    return jnp.conj(values) if isinstance(table, FrequencyTable) else values


def _polarizations(table: FrequencyTable, point: Binary, frequency: Array) -> Array:
    factors = jnp.stack(table.polarization(point)) * orientation(table.orders, point).value[None]
    modes = table.emitted(point, jnp.where(frequency > 0, frequency, 1e-6))
    fade = axes.rising((modes.time - point["start"]) / point["ramp"], jnp)
    return jnp.where(frequency[None] > 0, factors @ (modes.values * fade).value, 0)


def _dynamics(tables: tuple[Curves, TimeTable], binary: Binary, phase: Array) -> Array:
    """(5, N, 1 + R): each quantity, then its error."""
    curves, point, groups = tables[0], tables[1].point(binary), np.arange(len(DYNAMICS))
    coefficients = curves.coefficients(point)
    position = jnp.tile(axes.phase_position(phase, jnp), (len(groups), 1))
    mean = curves.mean(coefficients, groups, 0, position)[0]
    error = jnp.moveaxis(curves.error(curves.scales(point), groups, position)[0], 0, -1)
    both = jnp.concatenate([mean[..., None], error], axis=-1)
    # The table holds 1 / (1 + k)^2, which falls smoothly through 0 at the last stable orbit.
    least = jax.lax.cummin(coefficients[-1, 0])
    is_stable = (mean[-1] > 0) & (Cell.of(position[0], curves.cells).rows(least, 0) > 0)
    ratio = jnp.where(is_stable, mean[-1], 1.0)[:, None]
    advance = jnp.hstack([ratio**-0.5 - 1, -0.5 * ratio**-1.5 * error[-1]])
    return both.at[-1].set(jnp.where(is_stable[:, None], advance, jnp.nan))


@dataclass(frozen=True, eq=False)
class Mode:
    """A complex mode and its error. Each part is computed, for all modes, when first asked for."""

    _parts: Callable[[Callable], Any]
    _row: int

    @property
    def mean(self) -> Any:
        return self._parts(_mean)[..., self._row, :]

    @property
    def std(self) -> Any:
        """The root mean square of the complex error."""
        return self._parts(_std)[..., self._row, :]

    @property
    def factor(self) -> Any:
        """(N, R): the error is this times R real standard normal numbers, common to all modes."""
        return self._parts(_factor)[..., self._row, :, :]

    def covariance(self) -> Any:
        """The mean of error[i] conj(error[j])."""
        return self.factor @ self.factor.conj().swapaxes(-1, -2)


@dataclass(frozen=True, eq=False)
class BinaryModel:
    """Parameters are scalars, or arrays of one length. `mass_ratio` is at most 1."""

    path: Path
    about: Mapping[str, Any]
    arrays: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"<waveform model {self.about['name']}>"

    @classmethod
    def read(cls, path: Path) -> "BinaryModel":
        with opened(path, WAVEFORMS) as file:
            groups = "time", "frequency", "dynamics", "remnant"
            arrays: dict[str, Any] = {name: arrays_in(file[name]) for name in groups}
            arrays["ringdown"] = file["ringdown"][()]
            about = read_about(file)
            check_about(about, about["domain"].values())
            return cls(path, about, arrays)

    @property
    def name(self) -> str:
        return self.about["name"]

    @property
    def domain(self) -> Ranges:
        return {name: tuple(ends) for name, ends in self.about["domain"].items()}

    def describe(self) -> dict[str, str]:
        return {"name": self.name, "cite": self.about["cite"], "checksum": checksum(self.path)}

    @cached_property
    @in_float64
    def in_time(self) -> TimeTable:
        return TimeTable(self._curves("time"), tuple(self.domain.values()))

    @cached_property
    @in_float64
    def in_frequency(self) -> FrequencyTable:
        box = tuple(self.domain.values())
        return FrequencyTable(self._curves("frequency"), box, self.arrays["ringdown"])

    @cached_property
    @in_float64
    def _orbit(self) -> Curves:
        return self._curves("dynamics")

    @cached_property
    def final_state(self) -> Remnant:
        return Remnant.from_arrays(self.arrays["remnant"])

    @in_float64
    def modes(
        self,
        parameters: Mapping[str, Any],
        time: Any = None,
        *,
        frequency: Any = None,
        channels: Sequence[str] = CHANNELS,
    ) -> dict[tuple[int, int], Mode]:
        """r h / M at `time`, in M from the peak; or its transform at `frequency`, in 1 / M.

        The transform is the integral of h exp(+2 pi i f t). `channels` picks the errors.
        """
        if (time is None) == (frequency is None):
            raise InputError("give `time` or `frequency`, in units of the total mass.")
        values = self._checked(parameters)
        table: TimeTable | FrequencyTable
        if time is None:
            lowest = axes.LOWEST_ORBITAL_FREQUENCY / np.pi
            table, samples = self.in_frequency, _samples("frequency", frequency, lowest, np.inf)
        else:
            table, samples = self.in_time, _samples("time", time, axes.TIMES[0], np.inf)
        if len(channels := known_channels(channels)) < len(CHANNELS):
            table = table.with_channels(channels)
        parts = cache(lambda function: _along(function, table, values, samples))
        return {mode: Mode(parts, row) for row, mode in enumerate(MODES)}

    @in_float64
    def polarizations(
        self, parameters: Mapping[str, Any], frequency: Any, start: Any = -1e300, ramp: Any = 0.4
    ) -> dict[str, Any]:
        """`plus` and `cross` at frequencies in Hz, with the peak at time 0, as bilby wants them.

        The parameters add `chirp_mass`, `luminosity_distance`, `theta_jn` and `phase`. Each mode
        fades in over `ramp` seconds from `start`, or else where the model begins.
        """
        values = self._checked({**parameters, "start": start, "ramp": ramp}, _VIEW)
        samples = _samples("frequency", frequency, 0.0, np.inf)
        both = _along(_polarizations, self.in_frequency, values, samples)
        return {"plus": both[..., 0, :], "cross": both[..., 1, :]}

    @in_float64
    def dynamics(self, parameters: Mapping[str, Any], phase: Any) -> dict[str, Prediction]:
        """tau, x, E, J and k at orbital phases before the peak, in units of the total mass.

        The factors share their columns. k is NaN past the last stable orbit.
        """
        values, samples = self._checked(parameters), _samples("phase", phase, *axes.PHASES)
        rows = _along(_dynamics, (self._orbit, self.in_time), values, samples)
        columns = {name: rows[..., i, :, :] for i, name in enumerate(DYNAMICS)}
        return {k: Prediction(x[..., 0], 0 * x[..., 0], x[..., 1:]) for k, x in columns.items()}

    def remnant(self, parameters: Mapping[str, Any]) -> Prediction:
        """The final mass over the total mass, and the final spin, from numerical relativity."""
        return self.final_state(**self._checked(parameters))

    def _checked(self, parameters: Mapping[str, Any], more: Ranges | None = None) -> dict[str, Any]:
        domain = {**self.domain, **(more or {})}
        values = checked_values(parameters, list(domain), [])
        check_domain(values, domain)
        return values

    def _curves(self, name: str) -> Curves:
        # First use may come inside a caller's jit, and the arrays must outlive it.
        with jax.ensure_compile_time_eval():
            return Curves.from_arrays(self.arrays[name])


def _samples(name: str, values: Any, low: float, high: float) -> Any:
    samples = as_float64(name, values).reshape(-1) if np.ndim(values) < 2 else None
    if samples is None or not samples.size:
        raise InputError(f"{name} must be a list of one or more numbers.")
    check_domain({name: samples}, {name: (low, high)})
    return samples
