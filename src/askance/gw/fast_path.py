"""Making a fast likelihood for a set of examples, and holding it against the dense one."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.gw.angles import polarization_factors
from askance.gw.binned import BinnedLikelihood
from askance.gw.binning import Examples, ModesAt, Nodes, bin_likelihood, candidates, choose_nodes
from askance.gw.dense import DenseLikelihood
from askance.gw.search import INTRINSIC, Pilot
from askance.gw.signal import Point, Signal, orientation
from askance.inference.parameters import evaluate

# The most that ln L may differ from the dense one with every direction of the error.
ACCURACY = 0.05
# What is aimed at, for the nodes and for the variance of the directions that are left out.
FIRST_TOLERANCE = 0.008
_EXAMPLES, _CHECKED, _CHECKED_IN_FULL = 32, 400, 16
_LEAST_DIRECTIONS = 2


class Accuracy(NamedTuple):
    """The largest errors in ln L over some samples, from the nodes and from too few directions."""

    binning: float
    truncation: float
    samples: int

    @property
    def total(self) -> float:
        return self.binning + self.truncation


@dataclass(frozen=True, eq=False)
class FastPath:
    """`whole` has every direction of the error, and `dense` those that matter to these data."""

    whole: DenseLikelihood
    dense: DenseLikelihood
    examples: Examples
    nodes: Nodes
    best_fit: Point | None
    binned: BinnedLikelihood

    @classmethod
    def of(
        cls,
        whole: DenseLikelihood,
        examples: Examples,
        nodes: Nodes,
        tolerance: float,
        best_fit: Point | None = None,
    ) -> "FastPath":
        dense = _leading(whole, examples, tolerance) if whole.form == "correlated" else whole
        binned = bin_likelihood(dense, examples, nodes, best_fit)
        return cls(whole, dense, examples, nodes, best_fit, binned)

    def changed(self, best_fit: Point, *, frozen: Point | None, scale: float = 1.0) -> "FastPath":
        """On the same nodes, with the error frozen otherwise, or multiplied by `scale`."""

        def change(dense: DenseLikelihood) -> DenseLikelihood:
            errors = jnp.asarray(scale * np.asarray(dense.signal.table.curves.errors))
            return replace(_with_errors(dense, errors), frozen=frozen)

        dense = change(self.dense)
        binned = bin_likelihood(dense, self.examples, self.nodes, best_fit)
        return replace(self, whole=change(self.whole), dense=dense, binned=binned)

    def refined(self, samples: Point, tolerance: float) -> "FastPath":
        """With nodes and directions chosen for a posterior as well as for the first examples."""
        rows = _spread(samples, _EXAMPLES)
        points = {name: samples[name][rows] for name in self.examples.points}
        arrivals, gains = evaluate(_Seen(self.dense.signal), _rows(samples, rows))
        added = Examples(points, arrivals, gains)
        examples = jax.tree.map(lambda *parts: np.concatenate(parts), self.examples, added)
        nodes = choose_nodes(self.whole, examples, tolerance)
        return FastPath.of(self.whole, examples, nodes, tolerance, self.best_fit)

    def accuracy(self, samples: Point) -> Accuracy:
        rows = _spread(samples, _CHECKED)
        points = _rows(samples, rows)
        dense = evaluate(self.dense, points, batch=None)
        binning = np.abs(evaluate(self.binned, points) - dense).max()
        truncation = 0.0
        if self.dense is not self.whole:
            whole = evaluate(self.whole, _rows(samples, rows[:_CHECKED_IN_FULL]), batch=None)
            truncation = np.abs(whole - dense[: len(whole)]).max()
        return Accuracy(float(binning), float(truncation), len(rows))


NAMES = (*INTRINSIC, "geocent_time", "luminosity_distance", "theta_jn", "phase", "psi", "ra", "dec")


def _rows(samples: Point, rows: np.ndarray) -> dict[str, np.ndarray]:
    return {name: np.asarray(samples[name])[rows] for name in NAMES}


def _spread(samples: Point, count: int) -> np.ndarray:
    """Rows from all over a posterior, and first those at its extremes."""
    columns = [samples[name] for name in NAMES[:6]]
    extremes = [pick(column) for column in columns for pick in (np.argmin, np.argmax)]
    even = np.linspace(0, len(columns[0]) - 1, count - len(extremes)).astype(int)
    return np.concatenate([extremes, even])


class _Seen(NamedTuple):
    signal: Signal

    def __call__(self, point: Point) -> tuple[Array, Array]:
        gains = self.signal.gains(point) * orientation(point)[None]
        return self.signal.arrivals(point), jnp.abs(gains.value)


def examples_from(pilot: Pilot, dense: DenseLikelihood) -> Examples:
    """The pilot's draws, as loud as the data allow and at inclinations that bring out all modes."""
    rows = np.linspace(0, len(pilot.snr) - 1, _EXAMPLES).astype(int)
    points = {name: values[rows] for name, values in pilot.points.items()}
    arrivals = pilot.arrivals[rows]
    points["geocent_time"] = dense.signal.trigger_time + arrivals.mean(axis=1)
    frequency, weights = candidates(dense)
    amplitude, _ = evaluate(ModesAt(dense.signal, jnp.asarray(frequency)), points, batch=None)
    norms = np.sqrt(np.abs(amplitude[:, 0]) ** 2 @ weights.T)
    angles = np.resize([0.6, 1.0, 1.3], len(rows))
    plus, cross = evaluate(_polarization_factors, {"theta_jn": angles})
    sizes = np.hypot(np.abs(plus), np.abs(cross))
    gains = ((pilot.snr[rows] + 1) / np.maximum(norms, 1e-30))[..., None] * sizes[:, None]
    return Examples(points, arrivals, gains / sizes[:, None, :1])


def _polarization_factors(point: Point) -> tuple[Array, Array]:
    return polarization_factors(point["theta_jn"])


class _ErrorGram(NamedTuple):
    """<U|U> over all R directions, summed over the modes. `weights` are (7, C)."""

    signal: Signal
    frequency: Array
    weights: Array

    def __call__(self, point: Point) -> Array:
        modes = self.signal.modes(point, self.frequency)
        size = modes.weight * jnp.sqrt(self.weights)
        error = (self.signal.table.error(modes) * size[None]).map(lambda x: x.reshape(len(x), -1))
        return error.real @ error.real.T + error.imag @ error.imag.T


def _leading(whole: DenseLikelihood, examples: Examples, tolerance: float) -> DenseLikelihood:
    """With the fewest directions of the error that leave a variance of `tolerance` in the rest."""
    frequency, weights = candidates(whole, 160)
    grams = []
    for i, gains in enumerate(examples.gains):
        point = {name: values[i] for name, values in examples.points.items()}
        point |= {name: np.asarray(whole.frozen[name]) for name in INTRINSIC if whole.frozen}
        grams.append(evaluate(_ErrorGram(whole.signal, frequency, gains.T**2 @ weights), point))
    directions = np.linalg.eigh(np.mean(grams, axis=0))[1][:, ::-1]
    variances = np.einsum("tij,ik,jk->tk", np.array(grams), directions, directions, optimize=True)
    remaining = np.cumsum(variances[:, ::-1], axis=1)[:, ::-1].max(axis=0)
    count = max(_LEAST_DIRECTIONS, np.sum(remaining > tolerance))
    errors = np.asarray(whole.signal.table.curves.errors) @ directions[:, :count]
    return _with_errors(whole, jnp.asarray(errors))


def _with_errors(dense: DenseLikelihood, errors: Array) -> DenseLikelihood:
    return eqx.tree_at(lambda x: x.signal.table.curves.errors, dense, errors)
