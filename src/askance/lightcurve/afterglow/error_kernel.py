"""How an afterglow surrogate's errors are correlated in time and frequency."""

from typing import NamedTuple

import numpy as np

from askance.surrogate.assessment import BAND_90, chi_squared
from askance.surrogate.regression import matern

_MOST_LANDMARKS, _MOST_RUNS = 400, 800


class ErrorKernel(NamedTuple):
    """The error's size, over what the network claims, and its correlation between two points.

    The three shares are of the variance; what they leave is independent. Lengths are in dex.
    """

    scale: float
    broad_share: float
    broad_time: float
    sharp_share: float
    sharp_time: float
    coloured_share: float
    coloured_time: float
    coloured_frequency: float

    def correlation(self, time_lag: np.ndarray, frequency_lag: np.ndarray) -> np.ndarray:
        """Without the independent part."""
        time, frequency = np.abs(time_lag), np.abs(frequency_lag)
        coloured = matern(time / self.coloured_time) * matern(frequency / self.coloured_frequency)
        return (
            self.broad_share * matern(time / self.broad_time)
            + self.sharp_share * matern(time / self.sharp_time)
            + self.coloured_share * coloured
        )

    def directions(self, places: np.ndarray, rank: int) -> np.ndarray:
        """The correlation's leading part (rows, rank), for places (rows, 2) in dex of each.

        It is found from a sample of the rows, so many rows cost little.
        """
        landmarks = places[np.argsort(places[:, 0])[:: -(-len(places) // _MOST_LANDMARKS)]]

        def to_landmarks(these: np.ndarray) -> np.ndarray:
            return self.correlation(*np.moveaxis(these[:, None] - landmarks, 2, 0))

        power, vectors = (x[..., ::-1][..., :rank] for x in np.linalg.eigh(to_landmarks(landmarks)))
        return to_landmarks(places) @ (vectors / np.sqrt(np.maximum(power, 1e-9)))


def fit_kernel(scores: np.ndarray, places: np.ndarray, rank: int) -> ErrorKernel:
    """From errors over their claimed size (runs, points), at `places` (runs, points, 2).

    The shape is that of greatest likelihood, with each run's own size of error set aside. Its
    strength then makes residuals whiten to a variance of 1, with `rank` directions as in a fit.
    """
    from scipy.optimize import brentq, minimize
    from scipy.special import softmax

    some, diagonal = scores[:_MOST_RUNS], np.arange(scores.shape[1])
    lags = np.moveaxis(places[:_MOST_RUNS, :, None] - places[:_MOST_RUNS, None], -1, 0)
    # With tails heavier than a Gaussian's, no one size suits both the variance and the 90% band.
    scale = (np.mean(scores**2) * (np.quantile(np.abs(scores), 0.9) / BAND_90) ** 2) ** 0.25

    def unpack(vector: np.ndarray, strength: float = 1.0) -> ErrorKernel:
        broad, sharp, coloured, _ = (strength * softmax([*vector[:3], 0])).tolist()
        times = np.exp(vector[3:]).tolist()
        return ErrorKernel(float(scale), broad, times[0], sharp, times[1], coloured, *times[2:])

    def loss(vector: np.ndarray) -> float:
        matrix = unpack(vector).correlation(*lags)
        matrix[:, diagonal, diagonal] = 1
        squares = np.mean(np.linalg.solve(matrix, some[..., None])[..., 0] * some, axis=1)
        return np.mean(np.log(squares) + np.linalg.slogdet(matrix)[1] / len(diagonal))

    start = np.array([0, 0, 0, *np.log([1.5, 0.2, 0.5, 2])])
    options = {"initial_tr_radius": 0.7, "final_tr_radius": 0.03, "maxfev": 150}
    best = minimize(loss, start, method="COBYQA", bounds=[(-4, 3)] * 7, options=options).x
    directions = [unpack(best).directions(x, rank) for x in places]

    def excess(strength: float) -> float:
        each = map(chi_squared, scores, (np.sqrt(strength) * x for x in directions))
        return sum(each) / np.sum(scores**2) - 1

    # Without correlation the excess is 0 too, so the search starts where it is lowest.
    strengths = np.linspace(0.1, 1, 10)
    weakest = strengths[np.argmin([excess(x) for x in strengths])]
    if excess(1) <= 0 or excess(weakest) >= 0:
        return unpack(best, 1.0 if excess(1) <= 0 else weakest)
    return unpack(best, brentq(excess, weakest, 1, xtol=0.005))
