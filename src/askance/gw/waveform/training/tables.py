"""From examples to the tables of a `BinaryModel`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from askance.gw.waveform import axes
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.training.base import binaries_at, box_of, points_in
from askance.gw.waveform.training.examples import Example
from askance.gw.waveform.training.sampling import PHASES, SHARES, TIMES
from askance.surrogate.curve_outliers import contradicted
from askance.surrogate.curve_regression import polynomials_in
from askance.surrogate.curve_sums import added, confined, confined_weights
from askance.surrogate.curve_training import Arrays, Layout, degrees_for, side_for, train_curves

FEWEST, MOST = 20, 16_384
# A mode is learned from the runs that have it, if there are this many.
FEWEST_WITH_A_MODE = 15
# The lighter hole's spin matters least.
_DEGREE_COSTS, _MOST_TERMS = (1.0, 1.0, 1.5), 800
# The clock and the (2,2) content dominate any detector's view of the error.
_OF_MODES = 36, 96, 13, np.array([4, 4, 1, 1.5, 1, 1, 1, 1])
_SIZES = {"time": _OF_MODES, "frequency": _OF_MODES, "dynamics": (24, 32, 7, np.ones(5))}
_AXES = {"time": TIMES, "frequency": SHARES, "dynamics": PHASES}
# An error that is this share of the waveform breaks nothing, however smooth the neighbours are.
_HARMLESS = 0.02
# Up to this many runs, the regression also tries `_physical` coordinates, which triples its cost.
_FEW = 150


def _physical(points: np.ndarray, box: np.ndarray, is_odd: bool) -> np.ndarray:
    """The difference of the masses, the total spin, and the difference of the spins.

    The last matters little, and at equal masses only to what changes sign if the holes are swapped.
    """
    ratio, chi_1, chi_2 = binaries_at(box, points).T
    asymmetry, spin = (1 - ratio) / (1 + ratio), (chi_1 + ratio**2 * chi_2) / (1 + ratio**2)
    difference = axes.symmetric_mass_ratio(ratio) * (chi_1 - chi_2)
    return np.column_stack([asymmetry, spin, difference * (1 if is_odd else asymmetry)])


@dataclass(frozen=True, eq=False)
class Training:
    """`examples` were made with `model`, and `is_base` as here. `box` (3, 2) is the new domain."""

    examples: Sequence[Example]
    box: np.ndarray
    model: BinaryModel
    is_base: bool

    @cached_property
    def points(self) -> np.ndarray:
        return points_in(self.box, np.array([x.binary for x in self.examples]))

    @cached_property
    def learned(self) -> np.ndarray:
        """Which modes come from the runs. The others are the base's, on the runs' clock."""
        return np.sum([x.present for x in self.examples], axis=0) >= FEWEST_WITH_A_MODE

    def arrays(self) -> Arrays:
        """All of a model's file but the remnant."""
        rows, ringdown = np.arange(len(self.examples)), self.model.arrays["ringdown"]
        arrays = {f"{x}/{name}": y for x in _AXES for name, y in self.table(x, rows).items()}
        degrees = self.model.arrays["frequency"]["degrees"][: len(ringdown)]
        return arrays | {"ringdown": confined_weights(ringdown, degrees, self._ends)}

    def table(self, name: str, rows: np.ndarray) -> Arrays:
        """From some of the examples. The shapes are the same whichever they are."""
        examples = [self.examples[row] for row in rows]
        layout = Layout(self._degrees, *_SIZES[name], self._side, self._bases)
        if name == "dynamics":
            known = np.array([[True, *[x.has_dynamics] * 4] for x in examples])
            is_borrowed = ~known.all(axis=0)
            known &= ~is_borrowed
        else:
            known = np.array([[True, *x.present] for x in examples])
            is_borrowed = ~np.append(True, self.learned) | (known.sum(axis=0) < 4)
            known |= is_borrowed
        values = np.array([x.curves[name] for x in examples])
        own = train_curves(self.points[rows], values, layout, known)
        if not self.is_base:
            return own
        # The runs measure the base's error only where they have something to say.
        unmeasured = np.zeros(len(_AXES[name]))
        for first, last in (x.seam[name] for x in examples if x.seam):
            unmeasured += axes.rising((last - _AXES[name]) / (last - first), np) ** 2 / len(rows)
        kept = np.where(np.reshape(is_borrowed, (-1, 1)), 1.0, np.sqrt(unmeasured))
        return added(self._base[name], own, kept, layout)

    def broken(self) -> dict[int, float]:
        """The rows that their neighbours contradict, about the merger and in the modes all have."""
        first = max(-1000, *(x.joint for x in self.examples))
        late = (first < TIMES) & (TIMES < 30)
        groups = np.all([[True, *x.present] for x in self.examples], axis=0)
        values = np.array([x.curves["time"][groups][..., late] for x in self.examples])
        # In units of the amplitude of (2,2), which is near the symmetric mass ratio.
        values[:, 0] *= 2
        ratios = np.array([x.binary[0] for x in self.examples])
        values[:, 1:] /= axes.symmetric_mass_ratio(ratios)[:, None, None, None]
        outputs = values.reshape(len(values), -1) / np.sqrt(late.sum())
        return contradicted(self.points, outputs, self._degrees, _HARMLESS)

    @cached_property
    def _degrees(self) -> np.ndarray:
        return degrees_for(len(self.examples), _DEGREE_COSTS, _MOST_TERMS)

    @cached_property
    def _bases(self) -> tuple[np.ndarray, ...]:
        kinds = (False, True) if len(self.examples) <= _FEW else ()
        return tuple(
            polynomials_in(partial(_physical, box=self.box, is_odd=x), self._degrees) for x in kinds
        )

    @property
    def _ends(self) -> np.ndarray:
        return points_in(box_of(self.model), self.box.T).T

    @property
    def _side(self) -> int:
        return side_for(len(self.examples), len(self.box))

    @cached_property
    def _base(self) -> dict[str, Arrays]:
        return {x: confined(self.model.arrays[x], self._ends, self._side) for x in _AXES}
