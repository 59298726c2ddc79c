"""Does the fitted light curve, with all its errors, account for the data?"""

from collections.abc import Mapping
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import special
from scipy.special import chdtrc, ndtr, ndtri

from askance.inference.evaluation import BATCH, evaluate
from askance.inference.findings import Finding, abridged, count
from askance.inference.target import Point
from askance.lightcurve.likelihood import PhotometryLikelihood
from askance.lightcurve.model import LightCurveModel, Reach, Rows, is_dark
from askance.lightcurve.photometry import LOG_FLUX_PER_MAGNITUDE, Photometry, to_flux
from askance.lightcurve.selection import where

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
        differences = self.likelihood.observed - expected.mean
        if self.likelihood.truncated:
            # Only points brighter than a limit were kept: give each the score of its rank there.
            rows = np.array(self.likelihood.truncated)
            std, room = expected.std[rows], self.likelihood.detection_limit - expected.mean[rows]
            rank = jnp.exp(special.log_ndtr(differences[rows] / std) - special.log_ndtr(room / std))
            differences = differences.at[rows].set(std * special.ndtri(rank.clip(1e-300, 1 - 1e-9)))
        residuals = differences[: self.likelihood.measurements]
        covariance = self.likelihood.residuals(expected).covariance
        solved = covariance.solve(residuals[:, None])[:, 0]
        row = np.arange(len(expected.mean))
        sign = np.where((row >= self.likelihood.magnitudes) & (row < len(residuals)), -1, 1)
        scores = sign * differences / expected.std
        scores = jnp.where(is_dark(prediction.mean) & (row >= len(residuals)), -jnp.inf, scores)
        white = (sign * jnp.sqrt(expected.variance))[: len(residuals)] * solved
        return residuals @ solved, scores, white


def misfit(likelihood: PhotometryLikelihood, samples: Point) -> Misfit:
    found = evaluate(_Misfit(likelihood), thinned(samples), hastily=True)
    return Misfit(*map(np.asarray, found))


def thinned(samples: Point) -> dict[str, np.ndarray]:
    """Draws spread evenly through the posterior, enough for checks and figures."""
    total = len(next(iter(samples.values())))
    rows = np.linspace(0, total - 1, min(total, BATCH)).astype(int)
    return {name: np.asarray(values)[rows] for name, values in samples.items()}


def contradicted_limits(rows: Rows, data: Photometry) -> list[Finding]:
    """Limits far below a detection that is too close in time for the source to have changed."""
    flux = np.where(data.is_flux, data.flux_ujy, to_flux(data.mag))
    error = np.where(
        data.is_flux, data.flux_error_ujy, -LOG_FLUX_PER_MAGNITUDE * flux * data.mag_error
    )
    at_least = np.where(data.is_limit, -np.inf, flux - 3 * error)
    broken = np.zeros(len(data), bool)
    for row in np.flatnonzero(data.is_limit):
        # Over a twentieth of its age, flux that goes as t^5 changes by less than the margin.
        near = np.flatnonzero(np.abs(rows.time - rows.time[row]) < min(rows.time[row] / 20, 1 / 24))
        broken[row] = (at_least[near][data.band[near] == data.band[row]] > 1.5 * flux[row]).any()
    if not broken.any():
        return []
    text = (
        "These upper limits are far fainter than a detection in the same band at nearly the same "
        f"time: {_name(rows, broken)} ({where(data, broken)}). No model can follow both, and "
        "sampled systematics will grow to cover the gap. Check the limits, or leave them out."
    )
    return [Finding("warning", text)]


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
        *_size(fit, likelihood, samples, typical),
        *_outliers(fit, rows, data),
        *_structure(fit, rows, likelihood.measurements),
        *_reach(model.reach_of_light(rows, typical, likelihood.model), rows, data),
    ]


def _size(
    fit: Misfit, likelihood: PhotometryLikelihood, samples: Point, typical: Mapping[str, float]
) -> list[Finding]:
    if not (measurements := likelihood.measurements):
        return []
    chance = np.mean(chdtrc(measurements, fit.chi_squared))
    figures = (
        f"chi-squared {np.median(fit.chi_squared):.0f} for {count(measurements, 'measurement')}"
    )
    if limits := len(likelihood.observed) - measurements:
        figures += f", beside {count(limits, 'upper limit')}"
    if chance >= RARE:
        text = f"The residuals are within the error budget ({figures})."
        sigma = likelihood.systematics
        if any(np.ptp(samples[name]) for name in sigma.names):
            size = np.median(np.array([typical[name] for name in sigma.names]) @ sigma.weights)
            text += (
                " That is no test of the model, since the systematics were fitted to them: they "
                f"come to {size:.2f} mag at a typical point."
            )
        return [Finding("note", text)]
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
    typical = min(np.median(correlation), 0.95)
    # As for the mean of a first-order autoregressive series.
    narrowing = np.sqrt((1 + typical) / (1 - typical))
    text = (
        f"The residuals run in streaks: neighbours in a band are correlated by {typical:.2f}. The "
        "model misses something smooth, which independent errors count many times over, so the "
        f"intervals may be too narrow by {narrowing:.1f} times or more. Give the systematics "
        "`correlation: true` and a prior that starts at 0.4 mag, and freeze a kilonova's error."
    )
    return [Finding("alarm" if narrowing >= 2 else "warning", text)]


def _reach(reach: Reach, rows: Rows, data: Photometry) -> list[Finding]:
    shines, simulated = reach
    is_detection = ~data.is_limit & ~(data.flux_ujy < 3 * data.flux_error_ujy)
    findings = []
    if (extended := shines & ~simulated).any():
        text = (
            "Outside the simulated times the model follows an assumed rise or decline, with a "
            f"growing error. Resting on that: {_name(rows, extended, most=40)}."
        )
        findings.append(Finding("warning" if (extended & is_detection).any() else "note", text))
    if not shines.all():
        text = (
            f"The model has no flux for {_name(rows, ~shines)}: before the explosion, or in a band "
            "where it does not shine."
        )
        findings.append(Finding("warning" if (~shines & is_detection).any() else "note", text))
    return findings


def _name(rows: Rows, chosen: np.ndarray, most: int = _MOST_NAMED) -> str:
    picked = sorted(np.flatnonzero(chosen), key=lambda row: rows.time[row])
    names = rows.names
    return abridged([f"{names[row]} at {rows.time[row]:.3g} d" for row in picked], most)
