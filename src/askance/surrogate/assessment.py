"""How a surrogate did on simulations that served neither to fit it nor to size its error."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

BAND_90 = float(ndtri(0.95))


class Figures(NamedTuple):
    """Of the errors: their median size, 95th percentile and RMS; the share inside the stated 90%
    band; and their variance once whitened with the full covariance, which should be 1.
    """

    points: int
    median: float
    worst_5_percent: float
    rms: float
    in_band: float
    whitened_variance: float


class Tested(NamedTuple):
    """One held-out simulation. The arrays have an entry for each value that was compared.

    `simulation` tells which held-out simulations are independent: viewing angles share one.
    """

    simulation: int
    point: np.ndarray
    time: np.ndarray
    channel: np.ndarray  # an index into the assessment's channels
    error: np.ndarray
    std: np.ndarray
    whitened: np.ndarray


def whiten(error: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return solve_triangular(np.linalg.cholesky(covariance), error, lower=True)


def chi_squared(scores: np.ndarray, factor: np.ndarray) -> float:
    """Under the correlation matrix that is `factor` times its transpose, off the diagonal."""
    diagonal = 1 - np.sum(factor**2, axis=1)
    solved = factor / diagonal[:, None]
    pull = scores @ solved
    inner = np.linalg.solve(np.eye(len(pull)) + factor.T @ solved, pull)
    return scores @ (scores / diagonal) - pull @ inner


@dataclass(frozen=True, eq=False)
class Assessment:
    """`scheme` says in a sentence or two what was held out, and what was compared.

    `wanted` are the points where new simulations would help most, best first; NaN for any value.
    """

    scheme: str
    names: Sequence[str]
    channels: Sequence[str]
    tested: Sequence[Tested]
    wanted: np.ndarray
    unit: str = "mag"
    time_unit: str = "days"
    channel_noun: str = "band"

    def column(self, field: str) -> np.ndarray:
        """A field of `Tested`, with an entry for every value that was compared."""
        values = [getattr(x, field) for x in self.tested]
        if field in ("simulation", "point"):
            return np.repeat(values, [len(x.error) for x in self.tested], axis=0)
        return np.concatenate(values)

    def figures(self, rows: np.ndarray | slice = slice(None)) -> Figures:
        error, std, whitened = (self.column(x)[rows] for x in ("error", "std", "whitened"))
        median, worst = np.quantile(np.abs(error), [0.5, 0.95]).tolist()
        rms, in_band = np.sqrt(np.mean(error**2)), np.mean(np.abs(error) <= BAND_90 * std)
        return Figures(
            len(error), median, worst, float(rms), float(in_band), float(np.mean(whitened**2))
        )


def most_wanted(
    candidates: np.ndarray, doubt: np.ndarray, unit: np.ndarray, count: int = 8
) -> np.ndarray:
    """The `candidates` with the most `doubt`, kept apart in their `unit` cube coordinates."""
    reach, doubt, chosen = 0.25 * np.sqrt(unit.shape[1]), doubt.copy(), []
    for _ in range(min(count, len(candidates))):
        chosen.append(best := doubt.argmax())
        doubt *= -np.expm1(-0.5 * np.sum((unit - unit[best]) ** 2, axis=1) / reach**2)
    return candidates[chosen]


def describe_point(names: Iterable[str] | Mapping[str, object], point: np.ndarray) -> str:
    return ", ".join(f"{name} = {x:.4g}" for name, x in zip(names, point, strict=True))
