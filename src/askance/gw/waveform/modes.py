"""The seven modes of one binary, in units of its total mass: each a content on a common clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.arrays import library_of, on_host, pytree, stored
from askance.gw.waveform import axes
from askance.gw.waveform.angles import polarization_factors
from askance.gw.waveform.axes import MODES, ORDERS
from askance.gw.waveform.pairs import Pair, total, turn
from askance.surrogate.curves import Curves, chebyshev_terms

_CONTENT = np.arange(1, len(MODES) + 1)
_CLOCK = np.zeros(len(MODES), int)
_M = ORDERS[:, None]

Binary = Mapping[str, Any]


class Modes(NamedTuple):
    """Mode j is `(weight * content * exp(1j * phase))[j]`. Each array is (7, N).

    `time` is when the mode gives each sample, in M from the peak. The rest locate its error.
    """

    content: Pair
    phase: Array
    time: Array
    position: Array
    phase_unit: Array
    point: Array
    weight: Array

    @property
    def carrier(self) -> Pair:
        return stored(turn(stored(self.phase)) * self.weight)

    @property
    def values(self) -> Pair:
        return self.content * self.carrier


@pytree
class _Table:
    """Group 0 of `curves` is the clock, and the others are the modes' contents."""

    curves: Curves
    box: tuple[tuple[float, float], ...] = eqx.field(static=True)

    def point(self, binary: Binary) -> Array:
        values = binary["mass_ratio"], binary["chi_1"], binary["chi_2"]
        xp = library_of(*values)
        return xp.stack(axes.box_point(values, np.array(self.box), xp))

    def error(self, modes: Modes) -> Pair:
        """The error of each content, (R, 7, N), with the clock's in it to first order."""
        scales = self.curves.scales(modes.point)
        content = Pair(*self.curves.error(scales, _CONTENT, modes.position))
        clock = self.curves.error(scales, _CLOCK, modes.position, curves=1)[0]
        return content + (modes.content.times_i() * modes.phase_unit)[None] * clock

    def variance(self, modes: Modes) -> Array:
        """The mean squared size of `error`, (7, N), at a cost that does not grow with R."""
        errors, scales = self.curves.errors, self.curves.scales(modes.point)
        content, clock = errors[1:, :, 0] + 1j * errors[1:, :, 1], errors[:1, :, 0]
        cell, first = self.curves.among_samples(modes.position), _CONTENT[:, None] - 1
        xp = library_of(errors, scales)

        def moment(a: Array, b: Array) -> Array:
            ends = [(x[:, :-1], x[:, 1:]) for x in xp.broadcast_arrays(xp.conj(a), b)]
            return total(
                cell.rows(xp.sum(x * y, axis=-1).ravel(), first * x.shape[1]) * u * v
                for x, u in zip(ends[0], (1 - cell.share, cell.share), strict=True)
                for y, v in zip(ends[1], (1 - cell.share, cell.share), strict=True)
            )

        size = self.curves.scale(scales, _CONTENT, modes.position)
        twist = 1j * modes.phase_unit * modes.content.value
        twist *= self.curves.scale(scales, _CLOCK, modes.position)
        return xp.real(
            size**2 * moment(content, content)
            + twist * xp.conj(twist) * moment(xp.broadcast_to(clock, content.shape), clock)
            + 2 * size * twist * moment(content, clock)
        )

    def with_errors(self, errors: Array) -> Self:
        return eqx.tree_at(lambda table: table.curves.errors, self, errors)

    def with_channels(self, channels: Sequence[str], inflate: float = 1.0) -> Self:
        counts = ["clock" in channels, *["content" in channels] * len(MODES)]
        factors = inflate * np.array(counts)[:, None, None, None]
        return self.with_errors(jnp.asarray(factors * np.asarray(self.curves.errors)))

    def _lookup(self, point: Array, position: Array) -> tuple[Pair, Array, Array]:
        """The contents, the clock, and the clock's slope."""
        coefficients, count = self.curves.coefficients(point), len(position)
        real, imaginary = (
            self.curves.mean(coefficients, _CONTENT[:count], part, position)[0] for part in (0, 1)
        )
        clock, slope = self.curves.mean(coefficients, _CLOCK[:count], 0, position)
        return stored(Pair(real, imaginary)), stored(clock), stored(slope)


@pytree
class TimeTable(_Table):
    def __call__(self, binary: Binary, time: Array) -> Modes:
        """r h / M at `time` (N,), in M from the peak."""
        point, xp = self.point(binary), library_of(time)
        position = xp.tile(axes.time_position(time, xp), (len(MODES), 1))
        content, clock, _ = self._lookup(point, position)
        time, unit = xp.broadcast_arrays(time[None], -_M)
        return Modes(content, -_M * clock, time, position, unit, point, time <= axes.TIMES[1])


@pytree
class FrequencyTable(_Table):
    """Also the surrogate as a `Waveform`."""

    ringdown: Array
    orders: ClassVar[np.ndarray] = ORDERS
    parameters: ClassVar[tuple[str, ...]] = ("mass_ratio", "chi_2", "chi_1", "chirp_mass")

    def emitted(self, point: Binary, frequency: Array) -> Modes:
        mass = stored(axes.SOLAR_MASS * axes.total_mass(point))
        modes = self(point, frequency, mass)
        weight = modes.weight * (mass**2 / axes.MEGAPARSEC)
        return modes._replace(weight=weight, time=modes.time * mass)

    def dominant(self) -> "FrequencyTable":
        """What emits the (2,2) mode alone."""
        return replace(self, curves=jax.device_put(on_host(self.curves).leading(2)))

    @staticmethod
    def polarization(point: Binary) -> tuple[Array, Array]:
        return polarization_factors(point["theta_jn"])

    def log_ringdown(self, point: Array) -> Array:
        """Of half the (2,2) ringdown's angular frequency, in 1 / M."""
        degrees = self.curves.degrees[: len(self.ringdown)]
        return chebyshev_terms(point, degrees, library_of(point)) @ self.ringdown

    def __call__(self, binary: Binary, frequency: Array, mass: Array | float = 1.0) -> Modes:
        """The Fourier transform of each mode's conjugate, at `frequency` (N,) times `mass`."""
        point = self.point(binary)
        xp, orders = library_of(point, frequency, mass), _M[: len(self.curves.components) - 1]
        # Powers and logarithms of the frequency are the same for every binary of a batch.
        orbital, log_scale = (
            2 * np.pi * frequency[None] / orders,
            xp.log(mass) - self.log_ringdown(point),
        )
        newtonian = axes.newtonian_clock(mass, binary["mass_ratio"])
        scale, log_scale, newtonian = stored((xp.exp(log_scale), log_scale, newtonian))
        log_orbital = stored(xp.log(2 * np.pi * frequency))[None] - np.log(orders)
        steep = stored(xp.exp(-5 / 3 * log_orbital))
        share, size = orbital * scale, newtonian * steep
        position = stored(axes.share_position(share, log_orbital + log_scale, xp))
        content, clock, slope = self._lookup(point, position)
        rate = slope * axes.share_position_rate(share, xp) * (size + 1) - 5 / 3 * size * clock
        unit = orders * (size + 1)
        time = -rate * stored(1 / orbital) * stored(1 / mass)
        # No mode goes on below the lowest frequency that was simulated.
        weight = axes.rising(position, xp)
        return Modes(content, unit * clock, time, position, unit, point, weight)
