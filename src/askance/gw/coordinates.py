"""Coordinates in which the posterior of a binary is simple.

Each parameter in turn is drawn near where those before it make it likely, and the sampler is given
the weight that undoes this. So the posterior and the evidence are exact, with any priors and any
error model, while distance and phase cost it no more than if they had been integrated out.
"""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.arrays import in_numpy, pytree, stored
from askance.gw.angle_table import CELLS, angle_table
from askance.gw.angles import Angles, baseline_frame
from askance.gw.cube_warp import CubeWarp
from askance.gw.derived import Derived
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.nodes import NodeLikelihood, Overlaps
from askance.gw.search import Pilot
from askance.gw.waveform.pairs import turn
from askance.gw.waveform.signal import Point, Signal
from askance.inference.distributions import Prior
from askance.inference.priors import Priors
from askance.inference.target import LogLikelihood, Placed

# The last two of these follow a trend in those before them. The first needs the higher modes.
_INTRINSIC = ("mass_ratio", "chi_2", "chi_1", "chirp_mass")
_EXTRINSIC = ("ra", "dec", "geocent_time", "phase", "luminosity_distance")
# Above this signal-to-noise ratio, errors of the waveform and of the search move a parameter
# further than noise does. Too wide a placing costs a little, and too narrow a one a great deal.
_SHARPEST = 50.0


def _near(unit: Array, centre: Array, width: Array, ends: tuple) -> tuple[Array, Array]:
    """A value within `ends` and its log density, from Student's t with two degrees of freedom."""
    low, high = ((end - centre) / width for end in ends)
    low, high = low / jnp.sqrt(2 + low**2), high / jnp.sqrt(2 + high**2)
    side = jnp.clip(low + unit * (high - low), -1 + 1e-15, 1 - 1e-15)
    t = side * jnp.sqrt(2 / (1 - side**2))
    log_density = -jnp.log((2 + t**2) * jnp.sqrt(2 + t**2) * width * (high - low) / 2)
    return jnp.clip(centre + width * t, *ends), log_density


@pytree
class _Density:
    """A prior whose numbers are arrays, so that other events share the compiled code."""

    family: type[Prior] = eqx.field(static=True)
    coefficients: tuple[Array, ...]

    @classmethod
    def of(cls, prior: Prior) -> "_Density":
        family, coefficients = prior.family()
        return cls(family, tuple(jnp.asarray(np.asarray(x, float)) for x in coefficients))

    @property
    def ends(self) -> tuple[Array, ...]:
        return self.coefficients[:2]

    def log(self, value: Array) -> Array:
        return self.family.log_density_from(value, *self.coefficients)


class _Trend(NamedTuple):
    """A parameter as a quadratic in the earlier ones, and the scatter about that."""

    coefficients: Array
    width: Array

    @staticmethod
    def terms(name: str, point: Point, one: Any = 1.0) -> list[Any]:
        earlier = [point[x] for x in _INTRINSIC[: _INTRINSIC.index(name)] if x in point]
        pairs = itertools.combinations_with_replacement([one, *earlier], 2)
        return [a * b for a, b in pairs]


@pytree
class BinaryCoordinates:
    """`table` moves the quantiles of the angles, before `angles` turns them into radians.

    `blur` multiplies the widths that noise alone gives the phase and the distance.
    """

    priors: Priors = eqx.field(static=True)
    densities: dict[str, _Density]
    loudest: Array  # not static, so that fits which differ in it share their compiled code
    sense: int = eqx.field(static=True)  # the main mode turns by twice the phase times this
    trends: dict[str, _Trend]
    angles: Angles
    table: CubeWarp | None
    time: tuple[Array, Array]  # the arrival's centre and width, less the delay that is mimicked
    blur: Array

    def __call__(self, quantiles: Array, likelihood: LogLikelihood) -> Placed:
        priors, (term,) = self.priors, likelihood.terms
        guide: Any = getattr(term, "guide", term)
        unit = dict(zip(priors.sampled, jnp.unstack(quantiles), strict=True))
        log_weight = jnp.zeros(())
        if self.table:
            names = [name for name in CELLS if name in unit]
            moved, log_density = self.table([unit[name] for name in names])
            unit, log_weight = unit | dict(zip(names, moved, strict=True)), -log_density
        is_turned = "phase" in unit and _is_whole(priors, "phase", math.tau) and self.sense != 0
        placed = [*self.trends, "geocent_time", "luminosity_distance", *["phase"] * is_turned]
        placed += [] if self.angles.frame is None else ["ra", "dec"]
        rest = priors.without(name for name in placed if name in unit)
        point = stored(rest.from_unit(jnp.array([unit[name] for name in rest.sampled])))

        def adopt(values: dict[str, Array], log_density: Array) -> Array:
            point.update(values := stored(values))
            return sum(self.densities[k].log(x) for k, x in values.items()) - log_density

        for name in (name for name in _INTRINSIC if name in self.trends):
            trend, ends = self.trends[name], self.densities[name].ends
            summands = zip(trend.terms(name, point), trend.coefficients, strict=True)
            centre = jnp.clip(sum(x * y for x, y in summands), *ends)
            value, log_density = _near(unit[name], centre, trend.width, ends)
            log_weight += adopt({name: value}, log_density)
        if self.angles.frame is not None:
            log_weight += adopt(*self.angles.sky(unit))
        # A user's waveform has its phase inside it, so it is first tried at a phase of 0.
        is_probed = is_turned and not guide.signal.waveform.orders.any()
        emitted = guide.emitted(point | {"phase": jnp.zeros(())} if is_probed else point)
        if "geocent_time" in unit:
            delay = guide.mimicked_delay(emitted)
            log_weight += adopt(*self._time(unit["geocent_time"], point, guide.signal, delay))
        view = guide.view(point, emitted)
        if is_turned:
            orders = np.full(2, 2 * self.sense) if is_probed else guide.signal.waveform.orders
            phase, log_density = _phase(unit["phase"], view.overlaps, orders, self.blur)
            first = priors.support("phase")[0]
            log_weight += adopt({"phase": first + (phase - first) % math.tau}, log_density)
        if is_probed:
            view = guide.view(point)
        if (name := "luminosity_distance") in unit:
            products = view.overlaps.turned(guide.signal.orientation(point | {name: 1.0}))
            log_weight += adopt(
                *_distance(unit[name], products, self.densities[name].ends, self.blur)
            )
        derivations = tuple(
            replace(x, likelihood=view) if isinstance(x, Derived) else x
            for x in likelihood.derivations
        )
        # The priors lie within the domain, whose ends would be constants of one event.
        terms = (view if guide is term else term,)
        return Placed(
            point, log_weight, replace(likelihood, terms=terms, derivations=derivations, domain=())
        )

    def _time(
        self, unit: Array, point: Point, signal: Signal, mimicked: Array
    ) -> tuple[dict[str, Array], Array]:
        travel = signal.network.delays(point["ra"], point["dec"], 0.0)[self.loudest]
        centre = self.time[0] + mimicked - travel
        low, high = self.densities["geocent_time"].ends
        ends = low - signal.trigger_time, high - signal.trigger_time
        time, log_density = _near(unit, jnp.clip(centre, *ends), self.time[1], ends)
        return {"geocent_time": signal.trigger_time + time}, log_density


def _phase(unit: Array, overlaps: Overlaps, orders: np.ndarray, blur: Array) -> tuple[Array, Array]:
    """Near one of the two best phases, half a turn apart, by the odds that the odd modes give."""
    main = jnp.sum(jnp.where(abs(orders) == 2, overlaps.with_data.value, 0))
    first = -jnp.angle(main) / orders[0]

    def height(phase: Array) -> Array:
        with_data, loudness = overlaps.turned(stored(turn(orders * phase)))
        return with_data * jnp.abs(with_data) / (2 * jnp.maximum(loudness, 1e-30))

    # A parabola through three points takes the other modes into account.
    step = 0.1
    trials = first + jnp.array([[0.0], [math.pi]]) + step * jnp.array([[-1.0, 0.0, 1.0]])
    before, middle, after = jax.vmap(jax.vmap(height))(trials).T
    curvature = jnp.maximum((2 * middle - before - after) / step**2, 1.0)
    slope = (after - before) / (2 * step)
    shift = jnp.clip(slope / curvature, -0.5, 0.5)
    peaks = middle + shift * (slope - shift * curvature / 2)
    odds = jnp.clip(jax.nn.sigmoid(peaks[0] - peaks[1]), 0.02, 0.98)

    is_first = unit < odds
    chance = jnp.where(is_first, odds, 1 - odds)
    shift, curvature = (jnp.where(is_first, x[0], x[1]) for x in (shift, curvature))
    within = jnp.where(is_first, unit, unit - odds) / chance
    width = 0.85 * blur / jnp.sqrt(curvature)
    offset, log_density = _near(within, shift, width, (-np.pi / 2, np.pi / 2))
    return first + jnp.where(is_first, 0, math.pi) + offset, log_density + jnp.log(chance)


def _distance(
    unit: Array, products: tuple[Array, Array], ends: tuple[Array, ...], blur: Array
) -> tuple[dict[str, Array], Array]:
    """The likelihood is normal in the inverse of the distance. The products are at 1 Mpc."""
    with_data, loudness = products[0], jnp.maximum(products[1], 1e-30)
    inverse_ends = 1 / ends[1], 1 / jnp.maximum(ends[0], 1e-9 * ends[1])
    # A prior that is even in volume pulls it lower, and to its far end if the signal is weak.
    centre = (with_data + jnp.sqrt(jnp.maximum(with_data**2 - 16 * loudness, 0))) / (2 * loudness)
    centre = jnp.clip(jnp.where(with_data**2 > 16 * loudness, centre, 0), *inverse_ends)
    width = jnp.minimum(0.85 * blur / jnp.sqrt(loudness), centre / 2)
    inverse, log_density = _near(unit, centre, width, inverse_ends)
    distance = jnp.clip(1 / inverse, *ends)
    return {"luminosity_distance": distance}, log_density + 2 * jnp.log(inverse)


def _is_whole(priors: Priors, name: str, span: float) -> bool:
    """Whether an angle's prior covers most of its range, and none of it twice."""
    low, high = priors.support(name)
    return span / 2 < high - low <= span * (1 + 1e-12)


def _mimicked_delay(point: Point, guide: NodeLikelihood) -> Array:
    return guide.mimicked_delay(guide.emitted(point))


def _sense(guide: NodeLikelihood, pilot: Pilot) -> int:
    """1 or -1, or 0 for a waveform that a phase does not turn as it would a (2,2) mode."""
    if guide.signal.waveform.orders.any():
        return 1
    if "phase" not in pilot.points:
        return 0
    best = {name: values[0] for name, values in pilot.points.items()}
    both = in_numpy(guide.emitted, best | {"phase": np.array([0.0, 0.1])})
    before, after = both.content.value[:, 0]
    order = round(np.angle(np.vdot(before, after)) / 0.1)
    return order // 2 if abs(order) == 2 else 0


def binary_coordinates(
    priors: Priors, pilot: Pilot, dense: DenseLikelihood, guide: NodeLikelihood, is_narrow: bool
) -> BinaryCoordinates:
    """Unless `is_narrow`, the posterior may be wider than the pilot."""
    blur = max(1.0, pilot.loudness / _SHARPEST)
    # The pilot is wider than the posterior by a known factor; some of that is kept for safety.
    narrowing = min(1.0, 1.2 * blur * math.sqrt(pilot.power)) if is_narrow else 1.5
    trends, placed = {}, _INTRINSIC[2:] + _INTRINSIC[:1] * pilot.has_all_modes
    for name in (name for name in placed if is_narrow and name in priors.sampled):
        values = pilot.points[name]
        design = np.column_stack(_Trend.terms(name, pilot.points, np.ones_like(values)))
        coefficients = np.linalg.lstsq(design, values, rcond=1e-4)[0]
        width = narrowing * np.std(values - design @ coefficients)
        least = 1e-6 * np.ptp(priors.support(name))
        trends[name] = _Trend(jnp.asarray(coefficients), jnp.asarray(max(width, least)))

    signal, (loudest, *others) = guide.signal, np.argsort(-pilot.snr[0]).tolist()
    aligned = pilot.arrivals[:, loudest] - in_numpy(_mimicked_delay, pilot.points, guide)
    low, centre, high = np.quantile(aligned, [0.1, 0.5, 0.9])
    time = jnp.asarray(centre), jnp.asarray(narrowing * (high - low) / 2.5 + 1e-6)

    is_open = _is_whole(priors, "ra", math.tau) and _is_whole(priors, "dec", math.pi)
    frame = baseline_frame(signal.network, loudest, others[0]) if others and is_open else None
    angles, table = Angles(priors, frame), None
    # A user's waveform has the inclination inside it.
    if is_narrow and signal.waveform.orders.any() and any(name in priors.sampled for name in CELLS):
        table = angle_table(pilot, dense, angles)
    sense = _sense(guide, pilot)
    return BinaryCoordinates(
        priors,
        {k: _Density.of(x) for k, x in priors.sampled.items() if k in _INTRINSIC + _EXTRINSIC},
        jnp.asarray(np.asarray(loudest)),
        sense,
        trends,
        angles,
        table,
        time,
        jnp.asarray(np.float64(blur)),
    )
