"""Coordinates in which the posterior of a binary is simple.

Each parameter in turn is drawn near where those before it make it likely, and the sampler is given
the weight that undoes this. So the posterior and the evidence are exact, with any priors and any
error model, while distance and phase cost it no more than if they had been integrated out.
"""

import itertools
import math
from collections.abc import Iterable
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
from askance.gw.likelihood.nodes import NodeLikelihood
from askance.gw.placing import near, place_distance, place_phase
from askance.gw.search import Pilot
from askance.gw.waveform.signal import Point, Signal
from askance.inference.prior_arrays import PriorArrays
from askance.inference.priors import Priors
from askance.inference.target import LogLikelihood, Placed

# The last two of these follow a trend in those before them. The first needs the higher modes.
_INTRINSIC = ("mass_ratio", "chi_2", "chi_1", "chirp_mass")
# Above this signal-to-noise ratio, errors of the waveform and of the search move a parameter
# further than noise does. Too wide a placing costs a little, and too narrow a one a great deal.
_SHARPEST = 50.0


class _Trend(NamedTuple):
    """A parameter as a quadratic in the earlier ones, and the scatter about that."""

    coefficients: Any
    width: Any

    @staticmethod
    def terms(name: str, point: Point, one: Any = 1.0) -> list[Any]:
        earlier = [point[x] for x in _INTRINSIC[: _INTRINSIC.index(name)] if x in point]
        pairs = itertools.combinations_with_replacement([one, *earlier], 2)
        return [a * b for a, b in pairs]


@pytree
class _Division:
    """The priors of the parameters that are `placed`, with their `ends`, and of the `rest`."""

    sampled: tuple[str, ...] = eqx.field(static=True)
    placed: PriorArrays
    ends: dict[str, np.ndarray]
    rest: PriorArrays

    @classmethod
    def of(cls, priors: Priors, placed: Iterable[str]) -> "_Division":
        own = {name: priors.sampled[name] for name in placed if name in priors.sampled}
        ends = {name: np.array(priors.support(name), float) for name in own}
        return cls(tuple(priors.sampled), Priors(own).arrays, ends, priors.without(own).arrays)


@pytree
class BinaryCoordinates:
    """`table` moves the quantiles of the angles, before `angles` turns them into radians.

    `blur` multiplies the widths that noise alone gives the phase and the distance. Whatever differs
    from event to event is an array, so that they share their compiled code.
    """

    priors: _Division
    loudest: Any
    sense: int = eqx.field(static=True)  # the main mode turns by twice the phase times this
    trends: dict[str, _Trend]
    angles: Angles
    table: CubeWarp | None
    time: tuple[Any, Any]  # the arrival's centre and width, less the delay that is mimicked
    blur: Any

    def without_trends(self, priors: Priors) -> "BinaryCoordinates":
        placed = (name for name in self.priors.placed.sampled if name not in self.trends)
        return replace(self, priors=_Division.of(priors, placed), trends={})

    def __call__(self, quantiles: Array, likelihood: LogLikelihood) -> Placed:
        rest, ends, (term,) = self.priors.rest, self.priors.ends, likelihood.terms
        guide: Any = getattr(term, "guide", term)
        unit = dict(zip(self.priors.sampled, jnp.unstack(quantiles), strict=True))
        log_drawn = jnp.zeros(())
        if self.table:
            names = [name for name in CELLS if name in unit]
            moved, log_drawn = self.table([unit[name] for name in names])
            unit |= dict(zip(names, moved, strict=True))
        point = stored(rest.from_unit(jnp.array([unit[name] for name in rest.sampled])))

        def adopt(values: dict[str, Array], log_density: Array) -> Array:
            point.update(stored(values))
            return log_density

        for name in (name for name in _INTRINSIC if name in self.trends):
            trend = self.trends[name]
            summands = zip(trend.terms(name, point), trend.coefficients, strict=True)
            centre = jnp.clip(sum(x * y for x, y in summands), *ends[name])
            value, log_density = near(unit[name], centre, trend.width, ends[name])
            log_drawn += adopt({name: value}, log_density)
        if self.angles.frame is not None:
            log_drawn += adopt(*self.angles.sky(unit))
        is_turned = "phase" in ends
        # A user's waveform has its phase inside it, so it is first tried at a phase of 0.
        is_probed = is_turned and not guide.signal.waveform.orders.any()
        emitted = guide.emitted(point | {"phase": jnp.zeros(())} if is_probed else point)
        if "geocent_time" in unit:
            delay = guide.mimicked_delay(emitted)
            log_drawn += adopt(*self._time(unit["geocent_time"], point, guide.signal, delay))
        view = guide.view(point, emitted)
        if is_turned:
            orders = np.full(2, 2 * self.sense) if is_probed else guide.signal.waveform.orders
            phase, log_density = place_phase(unit["phase"], view.overlaps, orders, self.blur)
            first = ends["phase"][0]
            log_drawn += adopt({"phase": first + (phase - first) % math.tau}, log_density)
        if is_probed:
            view = guide.view(point)
        if (name := "luminosity_distance") in unit:
            products = view.overlaps.turned(guide.signal.orientation(point | {name: 1.0}))
            log_drawn += adopt(*place_distance(unit[name], products, ends[name], self.blur))
        derivations = tuple(
            replace(x, likelihood=view) if isinstance(x, Derived) else x
            for x in likelihood.derivations
        )
        terms = (view if guide is term else term,)
        # The priors lie within the domain, so nothing need be limited to it.
        likelihood = LogLikelihood(terms, derivations, (), np.zeros((0, 2)), likelihood.batch)
        return Placed(point, self.priors.placed.log_density(point) - log_drawn, likelihood)

    def _time(
        self, unit: Array, point: Point, signal: Signal, mimicked: Array
    ) -> tuple[dict[str, Array], Array]:
        travel = signal.network.delays(point["ra"], point["dec"], 0.0)[self.loudest]
        centre = self.time[0] + mimicked - travel
        ends = self.priors.ends["geocent_time"] - signal.trigger_time
        time, log_density = near(unit, jnp.clip(centre, *ends), self.time[1], ends)
        return {"geocent_time": signal.trigger_time + time}, log_density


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
    trends, trending = {}, _INTRINSIC[2:] + _INTRINSIC[:1] * pilot.has_all_modes
    for name in (name for name in trending if is_narrow and name in priors.sampled):
        values = pilot.points[name]
        design = np.column_stack(_Trend.terms(name, pilot.points, np.ones_like(values)))
        coefficients = np.linalg.lstsq(design, values, rcond=1e-4)[0]
        width = narrowing * np.std(values - design @ coefficients)
        least = 1e-6 * np.ptp(priors.support(name))
        trends[name] = _Trend(coefficients, np.asarray(max(width, least)))

    signal, (loudest, *others) = guide.signal, np.argsort(-pilot.snr[0]).tolist()
    aligned = pilot.arrivals[:, loudest] - in_numpy(_mimicked_delay, pilot.points, guide)
    low, centre, high = np.quantile(aligned, [0.1, 0.5, 0.9])
    time = np.asarray(centre), np.asarray(narrowing * (high - low) / 2.5 + 1e-6)

    is_open = _is_whole(priors, "ra", math.tau) and _is_whole(priors, "dec", math.pi)
    frame = baseline_frame(signal.network, loudest, others[0]) if others and is_open else None
    angles, table = Angles(priors.only(CELLS, ()), frame), None
    # A user's waveform has the inclination inside it.
    if is_narrow and signal.waveform.orders.any() and any(name in priors.sampled for name in CELLS):
        table = angle_table(pilot, dense, angles, priors)
    sense = _sense(guide, pilot)
    placed = [*trends, "geocent_time", "luminosity_distance"]
    placed += [] if frame is None else ["ra", "dec"]
    if sense and "phase" in priors.sampled and _is_whole(priors, "phase", math.tau):
        placed.append("phase")
    division, spread = _Division.of(priors, placed), np.asarray(blur)
    return jax.device_put(
        BinaryCoordinates(division, np.asarray(loudest), sense, trends, angles, table, time, spread)
    )
