"""Does the fitted light curve, with all its errors, account for the data?"""

from collections.abc import Mapping
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import chdtrc, ndtr, ndtri

from askance.inference.findings import Finding, count
from askance.inference.parameters import BATCH, evaluate
from askance.inference.problem import Point
from askance.lightcurve.likelihood import PhotometryLikelihood
from askance.lightcurve.model import LightCurveModel, Rows, is_dark
from askance.lightcurve.photometry import Photometry

# A check speaks up when chance alone would give what it sees this rarely.
RARE = 0.01
_MOST_NAMED = 6


class Misfit(NamedTuple):
    """For each draw. Scores are in standard deviations, positive where the data are fainter."""

    chi_squared: np.ndarray
    scores: np.ndarray  # against the whole error of each row; for a limit, the limit's own score
    white_scores: np.ndarray  # of measurements, once the correlated error has taken its part


class _Misfit(eqx.Module):
    likelihood: PhotometryLikelihood

    def __call__(self, parameters: Mapping[str, Array]) -> tuple[Array, Array, Array]:
        prediction = self.likelihood.predict(parameters)
        expected = self.likelihood.expect(parameters, prediction)
        residuals, covariance = self.likelihood.residuals(expected)
        solved = covariance.solve(residuals[:, None])[:, 0]
        row = np.arange(len(expected.mean))
        sign = np.where((row >= self.likelihood.magnitudes) & (row < len(residuals)), -1, 1)
        scores = sign * (self.likelihood.observed - expected.mean) / expected.std
        scores = jnp.where(is_dark(prediction.mean) & (row >= len(residuals)), -jnp.inf, scores)
        white = (sign * jnp.sqrt(expected.variance))[: len(residuals)] * solved
        return residuals @ solved, scores, white


def misfit(likelihood: PhotometryLikelihood, samples: Point) -> Misfit:
    return Misfit(*map(np.asarray, evaluate(_Misfit(likelihood), thinned(samples))))


def thinned(samples: Point) -> dict[str, np.ndarray]:
    """Draws spread evenly through the posterior, enough for checks and figures."""
    total = len(next(iter(samples.values())))
    rows = np.linspace(0, total - 1, min(total, BATCH)).astype(int)
    return {name: np.asarray(values)[rows] for name, values in samples.items()}


def fit_findings(
    likelihood: PhotometryLikelihood,
    model: LightCurveModel,
    rows: Rows,
    data: Photometry,
    samples: Point,
) -> list[Finding]:
    fit = misfit(likelihood, samples)
    typical = {name: float(np.median(values)) for name, values in samples.items()}
    return [
        *_size(fit, likelihood.measurements),
        *_outliers(fit, rows, data),
        *_structure(fit, rows, likelihood.measurements),
        *_reach(model, rows, typical),
    ]


def _size(fit: Misfit, measurements: int) -> list[Finding]:
    if not measurements:
        return []
    chance = np.mean(chdtrc(measurements, fit.chi_squared))
    figures = f"chi-squared {np.median(fit.chi_squared):.0f} for {count(measurements, 'point')}"
    if chance >= RARE:
        return [Finding("note", f"The residuals are within the error budget ({figures}).")]
    ratio = np.sqrt(np.median(fit.chi_squared) / measurements)
    text = (
        f"The residuals are larger than the error budget allows, by a factor of {ratio:.1f} "
        f"({figures}). The model does not describe these data, and the intervals are too narrow. "
        "Allow larger systematics, for example with a prior on sys_err, or change the model."
    )
    return [Finding("alarm", text)]


def _outliers(fit: Misfit, rows: Rows, data: Photometry) -> list[Finding]:
    fainter = np.mean(ndtr(-fit.scores), axis=0)
    threshold = RARE / len(fainter)
    brighter = np.mean(ndtr(fit.scores), axis=0)
    findings = []
    if (far := ~data.is_limit & (2 * np.minimum(fainter, brighter) < threshold)).any():
        sigmas = -ndtri(threshold / 2)
        text = f"Over {sigmas:.1f} standard deviations from the fit: {_name(rows, far)}."
        findings.append(Finding("warning", text))
    if (broken := data.is_limit & (fainter < RARE / max(data.is_limit.sum(), 1))).any():
        text = f"The fit is brighter than these upper limits allow: {_name(rows, broken)}."
        findings.append(Finding("warning", text))
    return findings


def _structure(fit: Misfit, rows: Rows, measurements: int) -> list[Finding]:
    """Whether a residual foretells the next in its band, which independent errors would not."""
    band = np.array(rows.names[:measurements])
    order = np.lexsort((rows.time[:measurements], band))
    is_pair = band[order][1:] == band[order][:-1]
    if is_pair.sum() < 10:
        return []
    scores = fit.white_scores[:, order]
    products = (scores[:, 1:] * scores[:, :-1])[:, is_pair]
    correlation = products.mean(axis=1) / np.mean(scores**2, axis=1)
    chance = np.mean(ndtr(-correlation * np.sqrt(is_pair.sum())))
    # Residuals far smaller than their errors mislead nobody, whatever their pattern.
    if chance >= RARE or np.median(products.mean(axis=1)) < 0.15:
        return []
    text = (
        "The residuals run in streaks: neighbours in a band are correlated by "
        f"{np.median(correlation):.2f}. The model misses something smooth, which independent "
        "systematics count many times over, so the intervals are probably too narrow."
    )
    return [Finding("warning", text)]


def _reach(model: LightCurveModel, rows: Rows, typical: Mapping[str, float]) -> list[Finding]:
    shines, simulated = model.reach(rows, typical)
    findings = []
    if (extended := shines & ~simulated).any():
        text = (
            "Outside the simulated times the model follows an assumed rise or decline, with a "
            f"growing error. Resting on that: {_name(rows, extended, most=40)}."
        )
        findings.append(Finding("warning", text))
    if not shines.all():
        text = (
            "The model has no flux before its explosion, nor a kilonova in radio and X-rays. "
            f"That holds for {_name(rows, ~shines)}."
        )
        findings.append(Finding("note", text))
    return findings


def _name(rows: Rows, chosen: np.ndarray, most: int = _MOST_NAMED) -> str:
    picked = sorted(np.flatnonzero(chosen), key=lambda row: rows.time[row])
    names = rows.names
    listed = ", ".join(f"{names[row]} at {rows.time[row]:.3g} d" for row in picked[:most])
    return listed + (f" and {len(picked) - most} more" if len(picked) > most else "")
