"""Fit the remnant to the SXS catalogue, and calibrate its error on held-out simulations."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from askance.errors import InputError, located
from askance.gw.waveform.remnant import DEGREES, Remnant, basis

_COLUMNS = (
    *("deprecated", "q", "chi1x", "chi1y", "chi1z", "chi2x", "chi2y", "chi2z"),
    *("eccentricity", "total_mass", "remnant_mass", "chifz"),
)
_TAIL_FREEDOM = 4
_ITERATIONS = 40
# A run this many predicted deviations from the rest measures its own failure, not the fit's error.
OUTLIER = 6.0


class Simulations(NamedTuple):
    names: np.ndarray
    binaries: np.ndarray  # (N, 3): mass_ratio, chi_1, chi_2
    remnants: np.ndarray  # (N, 2): mass over total mass, spin

    def take(self, rows: np.ndarray) -> "Simulations":
        return Simulations(*(each[rows] for each in self))

    def in_domain(self) -> np.ndarray:
        return (self.binaries[:, 0] > 1 / 8.05) & (abs(self.binaries[:, 1:]).max(axis=1) < 0.805)

    def groups(self) -> np.ndarray:
        """Labels shared by runs within 0.02 in mass difference and spins, either way round."""
        ratio, chi_1, chi_2 = self.binaries.T
        asymmetry = (1 - ratio) / (1 + ratio)
        points = np.column_stack([asymmetry, chi_1, chi_2])
        exchanged = np.column_stack([-asymmetry, chi_2, chi_1])
        near, mirrored = (abs(points[:, None] - x).max(axis=-1) < 0.02 for x in (points, exchanged))
        return connected_components(near | mirrored, directed=False)[1]


def fit_remnant(catalogue: Path) -> Remnant:
    """The remnant's fit to a table of SXS simulations."""
    with located(catalogue):
        return fit_simulations(read_catalogue(catalogue))


def read_catalogue(path: Path) -> Simulations:
    """Current quasi-circular runs without precession, to mass ratio 1/15 and spin 0.9."""
    try:
        table = pd.read_csv(path, usecols=["id", *_COLUMNS], dtype=dict.fromkeys(_COLUMNS, float))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the catalogue: {error}") from None
    table = table[np.isfinite(table[list(_COLUMNS)]).all(axis=1)]
    in_plane = np.maximum(np.hypot(table.chi1x, table.chi1y), np.hypot(table.chi2x, table.chi2y))
    table = table[
        (table.deprecated == 0)
        & (table.eccentricity < 2e-3)
        & (in_plane < 1e-2)
        & table.q.between(1 / 15.5, 15.5)
        & (np.maximum(abs(table.chi1z), abs(table.chi2z)) < 0.91)
    ]
    # The masses at the reference time add up to 1 only within 1e-4, which is ten times our error.
    remnants = np.column_stack([table.remnant_mass / table.total_mass, table.chifz])
    binaries = np.column_stack([1 / table.q, table.chi1z, table.chi2z])
    exchanged = np.column_stack([table.q, table.chi2z, table.chi1z])
    return Simulations(
        table.id.to_numpy(str), np.where(binaries[:, :1] > 1, exchanged, binaries), remnants
    )


def fit_simulations(simulations: Simulations) -> Remnant:
    groups, inside = simulations.groups(), simulations.in_domain()
    if (count := len(set(groups[inside]))) < 2 * len(DEGREES):
        raise InputError(
            f"the remnant needs {2 * len(DEGREES)} distinct aligned-spin binaries, not {count}."
        )
    at = basis(*simulations.binaries.T)
    fits = [
        _regress(at.terms, at.scatter_terms, target, groups)
        for target in (simulations.remnants - at.baseline).T
    ]
    coefficients, root, log_scatter, held_out = map(np.array, zip(*fits, strict=True))
    return Remnant(coefficients, root, log_scatter, _calibrate(held_out[:, inside]))


def _calibrate(errors: np.ndarray) -> np.ndarray:
    """A root of the covariance of `errors` (2, N), less those that it makes outliers."""
    while True:
        covariance = errors @ errors.T / errors.shape[1]
        usual = (errors**2 < OUTLIER**2 * np.diag(covariance)[:, None]).all(axis=0)
        if usual.all():
            return np.linalg.cholesky(covariance)
        errors = errors[:, usual]


def _regress(
    terms: np.ndarray, scatter_terms: np.ndarray, target: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Bayesian linear regression with Student-t scatter, by variational iteration.

    The prior variance of a coefficient falls with its degrees. That fall and the scatter's size
    maximise the evidence. Gives the coefficients, a root of their covariance, the scatter's
    coefficients and the standardised error of each run with its group held out.
    """
    # Repeats of one binary share their numerical errors, so together they count as one.
    share = 1 / np.bincount(groups)[groups]
    decay_terms = np.column_stack([np.ones(len(DEGREES)), DEGREES, np.sqrt(DEGREES.sum(axis=1))])
    log_prior = np.array([0.0, -2, -3, -4, 0])
    log_scatter = np.array([2 * np.log(3e-5), 0, 0, 0])
    trust = np.ones(len(target))
    for iteration in range(_ITERATIONS + 1):
        prior_std = np.exp(decay_terms @ log_prior / 2)
        scatter = np.exp(scatter_terms @ log_scatter)
        weight = np.sqrt(share * trust / scatter)
        # QR, because the normal equations would square a large condition number.
        stacked = np.vstack([terms * prior_std * weight[:, None], np.eye(len(DEGREES))])
        orthogonal, triangle = np.linalg.qr(stacked)
        leverage, root = orthogonal[: len(target)], orthogonal[len(target) :]
        scaled = np.linalg.solve(triangle, leverage.T @ (weight * target))
        residual = target - terms @ (prior_std * scaled)
        if iteration == _ITERATIONS:
            break
        squared = (residual**2 + (leverage**2).sum(axis=1) / weight**2) / scatter
        trust = (_TAIL_FREEDOM + 1) / (_TAIL_FREEDOM + squared)
        log_scatter += _scoring_step(scatter_terms, share * (trust * squared - 1), share)
        determined = 1 - (root**2).sum(axis=1)
        pull = np.minimum(scaled**2 - determined, 10)
        log_prior += _scoring_step(decay_terms, pull, determined**2 + 0.05) / 2

    held_out = np.empty(len(target))
    for group in range(groups.max() + 1):
        rows = groups == group
        inverse = np.linalg.inv(np.eye(rows.sum()) - leverage[rows] @ leverage[rows].T)
        error = inverse @ (weight[rows] * residual[rows]) / weight[rows]
        variance = (np.diag(inverse) - 1) / weight[rows] ** 2 + scatter[rows]
        held_out[rows] = error / np.sqrt(variance)
    return prior_std * scaled, prior_std[:, None] * root, log_scatter, held_out


def _scoring_step(terms: np.ndarray, slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    return np.linalg.solve(terms.T @ (terms * curvature[:, None]), terms.T @ slope)
