"""Whether independent runs agree."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from blackjax.diagnostics import effective_sample_size, potential_scale_reduction
from scipy.special import logsumexp, ndtr, ndtri, stdtrit

from askance.compilation import compiled
from askance.inference.smc import Run

LEAST_ESS = 2000
LARGEST_R_HAT = 1.01
LARGEST_EVIDENCE_ERROR = 0.3
# A prior is sampled through its quantiles, which float64 cannot tell apart beyond 8.2 sigma.
FURTHEST_SIGMAS = 7.5


class Convergence(NamedTuple):
    """`ess` and `r_hat` are by sampled parameter. A converged fit has no `faults`."""

    log_evidence: float
    log_evidence_error: float
    ess: np.ndarray
    r_hat: np.ndarray
    faults: list[str]
    is_hopeless: bool  # more particles would not help


def judge(runs: Sequence[Run], names: Sequence[str], values: np.ndarray) -> Convergence:
    """`values` (runs, draws, parameters) are what the runs' positions stand for."""
    evidences = np.array([run.log_evidence for run in runs])
    # A few runs can agree by luck. So their scatter is widened by Student's t to a 68% interval,
    # and never taken below what perfect mixing would give.
    scatter = evidences.std(ddof=1) * stdtrit(len(runs) - 1, ndtr(1))
    variance = max(scatter**2, np.mean([run.least_variance for run in runs]))
    error = math.sqrt(variance / len(runs))
    draws = np.stack([run.positions for run in runs])
    ess, r_hat = _diagnose(values)

    faults = [
        f"{name} lies over {FURTHEST_SIGMAS} standard deviations into the tail of its prior, where "
        "samples are cut off, so that prior must be widened"
        for name, share in zip(names, np.mean(abs(draws) > FURTHEST_SIGMAS, (0, 1)), strict=True)
        if share > 0.005
    ]
    is_hopeless = bool(faults)
    if not all(run.finished for run in runs):
        faults.append("a run never reached the posterior")
        is_hopeless = True
    if not r_hat.max() <= LARGEST_R_HAT:
        worst = int(r_hat.argmax())
        faults.append(
            f"the runs disagree on {names[worst]} (R-hat {r_hat[worst]:.3f}, over {LARGEST_R_HAT})"
        )
    if not ess.min() >= LEAST_ESS:
        worst = int(ess.argmin())
        faults.append(f"{names[worst]} has {ess[worst]:.0f} effective samples, under {LEAST_ESS}")
    if not error <= LARGEST_EVIDENCE_ERROR:
        faults.append(f"ln Z ranges from {evidences.min():.1f} to {evidences.max():.1f} by run")
    return Convergence(
        float(logsumexp(evidences) - math.log(len(runs))), error, ess, r_hat, faults, is_hopeless
    )


def _diagnose(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bulk ESS and rank-normalised R-hat (Vehtari et al. 2021) of (runs, draws, parameters).

    Draws with a common ancestor lie together, so they count as autocorrelation.
    """
    halves = draws.reshape(2 * len(draws), -1, draws.shape[-1])
    folded = np.abs(halves - np.median(halves, axis=(0, 1)))
    ess, r_hat = map(np.asarray, _ess_and_r_hat(_normal_scores(halves), _normal_scores(folded)))
    return np.nan_to_num(np.minimum(ess, draws[..., 0].size)), np.nan_to_num(
        r_hat, nan=1e9, posinf=1e9
    )


@compiled
def _ess_and_r_hat(bulk: jax.Array, folded: jax.Array) -> tuple[jax.Array, jax.Array]:
    r_hat = jax.numpy.maximum(potential_scale_reduction(bulk), potential_scale_reduction(folded))
    return effective_sample_size(bulk).reshape(-1), r_hat.reshape(-1)


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    columns = draws.reshape(-1, draws.shape[-1]).T
    ranks = np.array(
        [sum(np.searchsorted(np.sort(x), x, side) for side in ("left", "right")) for x in columns]
    )
    return ndtri(ranks.T / 2 / columns.shape[1]).reshape(draws.shape)
