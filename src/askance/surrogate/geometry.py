"""Choosing a Gaussian process's coordinates by its held-out error, and finding broken runs."""

import itertools
from typing import NamedTuple

import numpy as np

from askance.surrogate.alignment import resample
from askance.surrogate.design import Design, Folds
from askance.surrogate.regression import GaussianProcess

# A simulation is broken if it is this many times further from its neighbours than is typical,
# and at least this far.
BROKEN_RATIO, BROKEN_ERROR = 15.0, 0.3
NEGLIGIBLE_ERROR = 0.01
# The choice looks at no more rows and channels than these, and at every other knot.
_MOST_ROWS, _MOST_CHANNELS, _STRIDE = 600, 6, 2


class Geometry(NamedTuple):
    """Coordinates in which the simulations vary simply. Arrays have one entry for each axis."""

    lengths: np.ndarray
    knees: np.ndarray  # below its knee a parameter stops mattering; -inf for none
    delay_slopes: np.ndarray  # knots for each unit of a parameter
    nugget: float
    smoothness: float

    def warp(self, parameters: np.ndarray) -> np.ndarray:
        return np.logaddexp(parameters * np.log(10), self.knees * np.log(10)) / np.log(10)

    def inputs(self, parameters: np.ndarray) -> np.ndarray:
        return self.warp(parameters) / self.lengths

    def process(self, parameters: np.ndarray) -> GaussianProcess:
        return GaussianProcess(self.inputs(parameters), self.nugget, self.smoothness)

    def delays(self, parameters: np.ndarray) -> np.ndarray:
        """Each parameter's part of the delay, in the shape of `parameters`."""
        return self.warp(parameters) * self.delay_slopes

    def node_delays(self, nodes: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        delays = [self.delays(np.tile(x[:, None], len(nodes)))[:, i] for i, x in enumerate(nodes)]
        return tuple(delay - delay.min() for delay in delays)


class HeldOut(NamedTuple):
    """One way of leaving out: the `rows`, with what `leave_out` gives for each."""

    rows: np.ndarray
    misses: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, process: GaussianProcess, folds: Folds, solved: np.ndarray) -> "HeldOut":
        stacks = [np.array(list(alike)) for _, alike in itertools.groupby(folds, len)]
        misses, variances = zip(*(process.leave_out(x, solved) for x in stacks), strict=True)
        flat = np.concatenate([x.reshape(-1, x.shape[-1]) for x in misses])
        return cls(np.concatenate(folds), flat, np.concatenate(variances, axis=None))


def schemes(design: Design) -> list[Folds]:
    """For each stepped axis, each interior value; then, always, each simulation."""
    by_value = [design.value_folds(axis) for axis in design.stepped]
    return [*filter(None, by_value), design.simulation_folds()]


def choose_geometry(
    design: Design, curves: np.ndarray, trusted: np.ndarray, smoothnesses: tuple[float, ...] = (1,)
) -> Geometry:
    """The geometry with the least held-out error on `curves`, where they are `trusted`."""
    from scipy.optimize import minimize

    rows, channels = design.sample(_MOST_ROWS), -(-curves.shape[1] // _MOST_CHANNELS)
    design, axes = design.select(rows), len(design.names)
    curves, trusted = (x[rows, channels // 2 :: channels, ::_STRIDE] for x in (curves, trusted))
    span, ways = np.ptp(design.ends, axis=0), schemes(design)
    saturates = np.isin(design.names, design.saturating)
    single = (curves - curves.mean()).astype(np.float32)

    def unpack(vector: np.ndarray, smoothness: float) -> Geometry:
        log_lengths, slopes, rest = np.split(vector, [axes, 2 * axes])
        knees = np.full(axes, -np.inf)
        knees[saturates] = design.ends.mean(axis=0)[saturates] + rest[1:]
        lengths, nugget = span * np.exp(log_lengths), float(np.exp(2 * rest[0]))
        return Geometry(lengths, knees, 10 * slopes / span / _STRIDE, nugget, smoothness)

    def loss(vector: np.ndarray, smoothness: float) -> float:
        errors = held_out_errors(unpack(vector, smoothness), design, ways, single, trusted)
        return float(sum(np.log(np.sqrt(np.mean(error**2)) + 1e-5) for error, _ in errors))

    starts = [
        (np.concatenate([np.full(axes, x), np.zeros(axes), [y], np.zeros(saturates.sum())]), each)
        for each in smoothnesses
        for x in (-0.7, 0, 0.7)
        for y in (-6.5, -4.5, -2.5)
    ]
    start, smoothness = min(starts, key=lambda x: loss(*x))
    bounds = [(-2.5, 2.5)] * axes + [(-4, 4)] * axes + [(-8, -0.5)]
    bounds += [(-half, half) for half in span[saturates] / 2]
    options = {"initial_tr_radius": 0.5, "final_tr_radius": 0.05, "maxfev": 18 * len(start)}
    best = minimize(loss, start, (smoothness,), method="COBYQA", bounds=bounds, options=options)
    geometry = unpack(best.x, smoothness)
    return geometry._replace(delay_slopes=geometry.delay_slopes * _STRIDE)


def find_broken(
    geometry: Geometry, design: Design, curves: np.ndarray, trusted: np.ndarray
) -> np.ndarray:
    """The rows of simulations that their neighbours contradict."""

    def surprises(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        part = design.select(rows)
        ways = [part.simulation_folds()]
        ((error, held),) = held_out_errors(geometry, part, ways, curves[rows], trusted[rows])
        # A corner is predicted badly with good reason, so judge by what the regression expects.
        surprise = np.maximum(error, NEGLIGIBLE_ERROR) / np.sqrt(held.variance)
        order = np.argsort(held.rows)
        return surprise[order], error[order]

    kept = np.arange(len(design))
    surprise, error = surprises(kept)
    while (error > BROKEN_ERROR).any() and len(kept) > 0.8 * len(design):
        suspect = np.argmax(surprise * (error > BROKEN_ERROR))
        worst, others = (
            surprise[suspect],
            design.simulation[kept] != design.simulation[kept[suspect]],
        )
        # What is typical is measured without the suspect, which spoils its neighbours too.
        surprise, error = surprises(kept[others])
        if worst < BROKEN_RATIO * np.median(surprise):
            break
        kept = kept[others]
    return design.without(kept)


def held_out_errors(
    geometry: Geometry, design: Design, ways: list[Folds], curves: np.ndarray, trusted: np.ndarray
) -> list[tuple[np.ndarray, HeldOut]]:
    """For each way of leaving out, the RMS error of each row that it leaves out."""
    process = geometry.process(design.points)
    delay = geometry.delays(design.points).sum(axis=1)
    delay -= delay.min()
    knots = curves.shape[-1]
    aligned = resample(curves, -delay, knots + int(delay.max()) + 1)
    solved, errors = process.solver @ aligned.reshape(len(design), -1), []
    for folds in ways:
        rows, misses, _ = held = HeldOut.of(process, folds, solved)
        misses = misses.reshape(-1, *aligned.shape[1:]).astype(curves.dtype)
        residuals = resample(misses, delay[rows], knots)
        squares = np.sum(residuals**2 * trusted[rows], axis=(1, 2))
        errors.append((np.sqrt(squares / np.maximum(trusted[rows].sum(axis=(1, 2)), 1)), held))
    return errors
