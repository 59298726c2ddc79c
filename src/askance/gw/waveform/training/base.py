"""A stored model as the base of a new one, evaluated with NumPy."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from askance.gw.waveform import axes
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.training.simulation import Simulation
from askance.surrogate.curve_sums import coefficients_at
from askance.surrogate.curve_training import splines
from askance.surrogate.curves import chebyshev_terms

_FIRST, _LAST = np.arcsinh((np.array(axes.TIMES) + 2) / 12)
_TIMES = 12 * np.sinh(np.linspace(_FIRST, _LAST, 1249)) - 2


def box_of(model: BinaryModel) -> np.ndarray:
    return np.array(list(model.domain.values()))


def points_in(box: np.ndarray, binaries: np.ndarray) -> np.ndarray:
    """Coordinates from -1 to 1, for one binary (3,) or for rows of them."""
    return np.stack(axes.box_point(binaries.T, box, np), axis=-1)


def binaries_at(box: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The inverse of `points_in`, for rows."""
    unit = (points + 1) / 2
    binaries = box[:, 0] + unit * np.ptp(box, axis=1)
    binaries[:, 0] = box[0, 0] * (box[0, 1] / box[0, 0]) ** unit[:, 0]
    return binaries


class Base(NamedTuple):
    """What `model` says of one `binary`."""

    model: BinaryModel
    binary: np.ndarray

    def curves(self, table: str) -> np.ndarray:
        """(G, W, samples)."""
        coefficients = self._coefficients(table)
        return coefficients @ splines(coefficients.shape[-1] - 3).T

    def simulation(self) -> Simulation:
        knots = np.arange(-3.0, axes.TIME_CELLS + 4)
        spline = BSpline(knots, self._coefficients("time").transpose(2, 0, 1), 3)
        values = spline(axes.time_position(_TIMES, np))
        return Simulation(_TIMES, values[:, 0, 0], values[:, 1:] @ [1, 1j])

    def ringdown(self) -> float:
        """Half the angular frequency of the (2,2) ringdown, as the frequency table scales by it."""
        weights = self.model.arrays["ringdown"]
        degrees = self.model.arrays["frequency"]["degrees"][: len(weights)]
        return float(np.exp(chebyshev_terms(self._point, degrees, np) @ weights))

    @property
    def _point(self) -> np.ndarray:
        return points_in(box_of(self.model), self.binary)

    def _coefficients(self, table: str) -> np.ndarray:
        return coefficients_at(self.model.arrays[table], self._point)
