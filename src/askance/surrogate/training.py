"""Fitting an emulator to a regular grid of simulations, and measuring its error.

Leaving out one simulation flatters a grid, because its neighbours along the other axes give it
away. So whole grid values are left out, one axis at a time. Single simulations are left out only
to measure how far each strays by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askance.errors import InputError
from askance.surrogate.alignment import combine, resample
from askance.surrogate.emulator import Emulator
from askance.surrogate.regression import GaussianProcess

# Width, in grid steps, of the neighbourhood whose residuals set the error at a point.
NEIGHBOURHOOD = 0.7
# A simulation this many times further from its neighbours than is typical is broken.
BROKEN_RATIO = 15.0
NEGLIGIBLE_ERROR = 0.01


@dataclass(frozen=True)
class Axis:
    """A parameter of the grid. `step` is the widest spacing of the lattice that serves it.

    `saturates` marks the logarithm of something that stops mattering when it is small enough.
    """

    name: str
    step: float
    saturates: bool = False


class Geometry(NamedTuple):
    """Coordinates in which the simulations vary simply. Arrays have one entry for each axis."""

    lengths: np.ndarray
    knees: np.ndarray  # below its knee a parameter stops mattering; -inf for none
    delay_slopes: np.ndarray  # knots for each unit of a parameter
    nugget: float

    def warp(self, parameters: np.ndarray) -> np.ndarray:
        return np.logaddexp(parameters * np.log(10), self.knees * np.log(10)) / np.log(10)

    def inputs(self, parameters: np.ndarray) -> np.ndarray:
        return self.warp(parameters) / self.lengths

    def delays(self, parameters: np.ndarray) -> np.ndarray:
        """Each parameter's part of the delay, in the shape of `parameters`."""
        return self.warp(parameters) * self.delay_slopes


class HeldOut(NamedTuple):
    """Residual operators for one way of leaving out."""

    simulation: np.ndarray
    weights: np.ndarray
    variance: np.ndarray


def choose_geometry(
    axes: Sequence[Axis], parameters: np.ndarray, curves: np.ndarray, trusted: np.ndarray
) -> Geometry:
    """The geometry with the least held-out error on `curves`, where they are `trusted`."""
    from scipy.optimize import minimize

    _check_grid(axes, parameters)
    span = np.ptp(parameters, axis=0)
    saturates = np.array([axis.saturates for axis in axes])

    def unpack(vector: np.ndarray) -> Geometry:
        log_lengths, slopes, rest = np.split(vector, [len(axes), 2 * len(axes)])
        knees = np.full(len(axes), -np.inf)
        knees[saturates] = (parameters.min(axis=0) + 0.5 * span)[saturates] + rest[1:]
        return Geometry(span * np.exp(log_lengths), knees, 10 * slopes / span, np.exp(rest[0]))

    def loss(vector: np.ndarray) -> float:
        errors = _held_out_errors(unpack(vector), parameters, curves, trusted)
        return sum(np.log(np.sqrt(np.mean(error**2))) for error in errors)

    start = np.concatenate([np.zeros(2 * len(axes)), [-9.0], np.zeros(saturates.sum())])
    bounds = [(-2, 2)] * len(axes) + [(-4, 4)] * len(axes) + [(-16, -2)]
    bounds += [(-half, half) for half in span[saturates] / 2]
    options = {"initial_tr_radius": 0.5, "final_tr_radius": 0.01, "maxfev": 400}
    return unpack(minimize(loss, start, method="COBYQA", bounds=bounds, options=options).x)


def find_broken(
    geometry: Geometry, parameters: np.ndarray, curves: np.ndarray, trusted: np.ndarray
) -> list[int]:
    """Simulations that their neighbours contradict, worst first."""

    def surprises(rows: np.ndarray) -> np.ndarray:
        error = _held_out_errors(geometry, parameters[rows], curves[rows], trusted[rows])[-1]
        process = GaussianProcess(geometry.inputs(parameters[rows]), geometry.nugget)
        # A corner is predicted badly with good reason, so judge by what the regression expects.
        return np.maximum(error, NEGLIGIBLE_ERROR) / np.sqrt(_leave_each_out(process).variance)

    kept = np.arange(len(parameters))
    broken: list[int] = []
    while True:
        # What is typical is measured without the suspect, which spoils its neighbours too.
        surprise = surprises(kept)
        others = np.delete(kept, surprise.argmax())
        if surprise.max() < BROKEN_RATIO * np.median(surprises(others)):
            return broken
        broken.append(int(kept[surprise.argmax()]))
        kept = others


def build_emulator(axes: Sequence[Axis], parameters: np.ndarray, geometry: Geometry) -> Emulator:
    _check_grid(axes, parameters)
    values = [np.unique(column) for column in parameters.T]
    nodes = tuple(_refine(grid, axis.step) for grid, axis in zip(values, axes, strict=True))
    lattice = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    process = GaussianProcess(geometry.inputs(parameters), geometry.nugget)
    schemes = _schemes(process, parameters)
    lattice_steps, simulation_steps = (_grid_steps(x, values) for x in (lattice, parameters))

    nearest = np.column_stack(
        [
            grid[np.rint(steps).astype(int)]
            for grid, steps in zip(values, lattice_steps.T, strict=True)
        ]
    )
    variance_weights, typical_weights, shares = [], [], []
    for index, scheme in enumerate(schemes):
        if index < len(axes):
            # The regression says how the error shrinks from a left-out value's double gap to a
            # point in a single one; the residuals nearby say how large it is.
            along = np.where(np.arange(len(axes)) == index, lattice, nearest)
            wanted, held_out = process.predict(geometry.inputs(along))[1], scheme.variance
        else:
            wanted, held_out = np.ones(len(lattice)), np.ones(len(parameters))
        steps = simulation_steps[scheme.simulation]
        variance_weights.append(wanted[:, None] * _neighbours(lattice_steps, steps) / held_out)
        typical_weights.append(held_out[:, None] * _neighbours(steps, steps) / held_out)
        usual = wanted.mean() if index < len(axes) else np.median(scheme.variance)
        shares.append(np.full(len(steps), usual / len(steps)))

    from scipy.linalg import block_diag

    delays = [
        geometry.delays(np.repeat(x[:, None], len(axes), 1))[:, i] for i, x in enumerate(nodes)
    ]
    return Emulator(
        names=tuple(axis.name for axis in axes),
        nodes=nodes,
        node_delays=tuple(delay - delay.min() for delay in delays),
        parameters=parameters,
        mean_weights=process.predict(geometry.inputs(lattice))[0].astype(np.float32),
        residual_weights=np.concatenate([scheme.weights for scheme in schemes], dtype=np.float32),
        residual_simulation=np.concatenate([scheme.simulation for scheme in schemes]),
        variance_weights=np.hstack(variance_weights).astype(np.float32),
        typical_weights=block_diag(*typical_weights).astype(np.float32),
        residual_share=np.concatenate(shares),
    )


def _check_grid(axes: Sequence[Axis], parameters: np.ndarray) -> None:
    for axis, column in zip(axes, parameters.T, strict=True):
        if len(np.unique(column)) < 3:
            raise InputError(f"{axis.name} needs 3 grid values or more, so one can be left out.")
    if len(np.unique(parameters, axis=0)) < len(parameters):
        raise InputError("Two simulations have the same parameters. Remove one.")


def _schemes(process: GaussianProcess, parameters: np.ndarray) -> list[HeldOut]:
    """One scheme for each axis, which leaves out each interior value; then one for single runs."""
    schemes = [
        _leave_out(process, [np.flatnonzero(column == value) for value in np.unique(column)[1:-1]])
        for column in parameters.T
    ]
    return [*schemes, _leave_each_out(process)]


def _leave_each_out(process: GaussianProcess) -> HeldOut:
    return _leave_out(process, list(np.arange(len(process.inputs))[:, None]))


def _leave_out(process: GaussianProcess, folds: list[np.ndarray]) -> HeldOut:
    weights, variances = zip(*map(process.leave_out, folds), strict=True)
    return HeldOut(np.concatenate(folds), np.concatenate(weights), np.concatenate(variances))


def _held_out_errors(
    geometry: Geometry, parameters: np.ndarray, curves: np.ndarray, trusted: np.ndarray
) -> list[np.ndarray]:
    """For each scheme, the RMS error of each held-out simulation."""
    process = GaussianProcess(geometry.inputs(parameters), geometry.nugget)
    delay = geometry.delays(parameters).sum(axis=1)
    delay -= delay.min()
    knots = curves.shape[-1]
    aligned = resample(curves, -delay, knots + int(delay.max()) + 1)
    errors = []
    for rows, weights, _ in _schemes(process, parameters):
        residuals = resample(combine(weights, aligned), delay[rows], knots)
        squares = np.sum(residuals**2 * trusted[rows], axis=(1, 2))
        errors.append(np.sqrt(squares / np.maximum(trusted[rows].sum(axis=(1, 2)), 1)))
    return errors


def _refine(values: np.ndarray, step: float) -> np.ndarray:
    pieces = np.ceil(np.diff(values) / step - 1e-9).astype(int)
    gaps = zip(values[:-1], values[1:], pieces, strict=True)
    return np.concatenate(
        [*(np.linspace(a, b, n, endpoint=False) for a, b, n in gaps), values[-1:]]
    )


def _grid_steps(points: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
    return np.column_stack(
        [np.interp(x, grid, np.arange(len(grid))) for x, grid in zip(points.T, values, strict=True)]
    )


def _neighbours(steps: np.ndarray, other_steps: np.ndarray) -> np.ndarray:
    """Rows that average over the other points nearby."""
    squares = np.sum((steps[:, None] - other_steps[None]) ** 2, axis=-1)
    weights = np.exp(-0.5 * (squares - squares.min(axis=1, keepdims=True)) / NEIGHBOURHOOD**2)
    weights[weights < 0.01] = 0
    return weights / weights.sum(axis=1, keepdims=True)
