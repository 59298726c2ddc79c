"""The statistics of many trials with one setting."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

LEVEL = 0.9


class Placing(NamedTuple):
    """`rank` is the posterior's share below the truth. Intervals run from 5% to 95%."""

    truth: float
    rank: float
    lower: float
    median: float
    upper: float
    prior_width: float


class Outcome(NamedTuple):
    """A failed trial has no `placings`."""

    status: Literal["converged", "unconverged", "failed"]
    reason: str
    placings: Mapping[str, Placing]
    ess: float = 0.0


class Share(NamedTuple):
    """How often intervals held the truth, and how many independent trials that is worth."""

    value: float
    trials: float

    @property
    def error(self) -> float:
        # No miss in a few trials does not make the error zero.
        share = min(max(self.value, 0.5 / self.trials), 1 - 0.5 / self.trials)
        return math.sqrt(share * (1 - share) / self.trials)

    def chances(self) -> tuple[float, float]:
        """The binomial chances that honest intervals hit this seldom, and this often."""
        from scipy.special import betainc

        hits, misses = self.value * self.trials, (1 - self.value) * self.trials
        return (
            float(betainc(misses, hits + 1, 1 - LEVEL)) if misses else 1.0,
            float(betainc(hits, misses + 1, LEVEL)) if hits else 1.0,
        )


class Tally:
    """Arrays are (trials, parameters), with NaN where a trial did not place a parameter.

    A failed trial counts as a miss of every parameter, and an unconverged one as it stands.
    Trials with one number in `cases` have one simulation as their truth, and so miss together.
    """

    def __init__(self, outcomes: Sequence[Outcome], cases: Sequence[int] | None = None) -> None:
        self.outcomes = outcomes
        numbers = np.arange(len(outcomes)) if cases is None else cases
        _, self._firsts, self._cases = np.unique(numbers, return_index=True, return_inverse=True)
        self.cases = len(self._firsts)
        self.names = list(dict.fromkeys(name for x in outcomes for name in x.placings))
        blank = (math.nan,) * len(Placing._fields)
        table = np.array([[x.placings.get(name, blank) for name in self.names] for x in outcomes])
        truth, self.ranks, lower, _, upper, self.prior_widths = np.moveaxis(table, -1, 0)
        self.widths = upper - lower
        # Gneiting and Raftery (2007): the width, plus a penalty for the distance of a miss.
        miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
        self.scores = self.widths + 2 / (1 - LEVEL) * miss
        self._hits = miss == 0
        self._counted = ~np.isnan(truth) | self.having("failed")[:, None]

    def having(self, status: str) -> np.ndarray:
        return np.array([x.status == status for x in self.outcomes])

    def share(self, name: str) -> Share:
        return self.pooled(columns=[self.names.index(name)])

    def pooled(
        self, trials: np.ndarray | slice = slice(None), columns: list[int] | slice = slice(None)
    ) -> Share:
        """Parameters of one case miss together, so the error is from the scatter of cases."""
        hits, counts = (
            np.bincount(self._cases[trials], x[trials][:, columns].sum(axis=1))
            for x in (self._hits, self._counted)
        )
        value, number = float(hits.sum() / counts.sum()), np.count_nonzero(counts)
        variance = np.sum((hits - value * counts) ** 2) / counts.sum() ** 2
        worth = value * (1 - value) / variance if variance > 1e-20 else number
        return Share(value, float(np.clip(worth, number, counts.sum())))

    def ranks_of(self, name: str) -> np.ndarray:
        ranks = self.ranks[:, self.names.index(name)]
        return np.sort(ranks[~np.isnan(ranks)])

    def uniformity(self, name: str) -> float:
        """The p-value of a Kolmogorov-Smirnov test that the truth's ranks are uniform.

        It takes the first trial of each case.
        """
        from scipy.stats import kstest

        ranks = self.ranks[self._firsts, self.names.index(name)]
        known = ranks[~np.isnan(ranks)]
        return float(kstest(known, "uniform").pvalue) if len(known) else 1.0

    def joint_uniformity(self) -> float:
        """By Bonferroni's bound, which holds however the parameters are correlated."""
        return min(1.0, len(self.names) * min(map(self.uniformity, self.names)))

    def columns(self, table: np.ndarray, names: Sequence[str]) -> np.ndarray:
        return table[:, [self.names.index(name) for name in names]]


def score_ratio(tally: Tally, other: Tally, names: Sequence[str]) -> tuple[float, float] | None:
    """The geometric mean of the ratios of mean scores, and its error, on the trials both fitted."""
    mine, theirs = tally.columns(tally.scores, names), other.columns(other.scores, names)
    both = ~np.isnan(mine + theirs).any(axis=1)
    if both.sum() < 2 or not names:
        return None
    mine, theirs = mine[both], theirs[both]
    ratio = float(np.exp(np.log(mine.mean(axis=0) / theirs.mean(axis=0)).mean()))
    # The data are the same, so much of the scatter cancels trial by trial.
    influence = (mine / mine.mean(axis=0) - theirs / theirs.mean(axis=0)).mean(axis=1)
    return ratio, ratio * float(influence.std(ddof=1)) / math.sqrt(len(influence))
