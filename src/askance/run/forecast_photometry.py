"""What a forecast needs of photometry."""

from collections.abc import Mapping

import equinox as eqx
import numpy as np
from scipy.spatial import KDTree

from askance.errors import InputError, located
from askance.gaussian import Diagonal, Prediction
from askance.inference.findings import Finding, count
from askance.inference.forecast_slopes import Expectation
from askance.inference.problem import Problem
from askance.inference.target import Point
from askance.lightcurve.bands import canonical_band_name
from askance.lightcurve.catalogue import load_model
from askance.lightcurve.likelihood import PhotometryLikelihood
from askance.lightcurve.model import is_dark
from askance.lightcurve.photometry import Photometry, to_flux, to_magnitude
from askance.lightcurve.selection import where
from askance.lightcurve.term import PhotometryTerm
from askance.run.truth import Truth

_SAME_TIME = 1e-4  # days


class _Errors(eqx.Module):
    """Magnitudes and fluxes, each in its own unit, with the model's error and with systematics."""

    likelihood: PhotometryLikelihood

    def __call__(self, point: Point) -> tuple[Prediction, Prediction]:
        return self._with(point, 1, 0), self._with(point, 0, 1)

    def _with(self, point: Point, error: float, systematics: float) -> Prediction:
        scaled = self.likelihood.with_scales(error, systematics)
        silent = eqx.tree_at(lambda x: x.noise_variance, scaled, 0 * scaled.noise_variance)
        expected, rows = silent.expect(point, silent.predict(point)), slice(silent.measurements)
        return Prediction(expected.mean[rows], expected.variance[rows], expected.factor[rows])


def photometry_expectation(
    term: PhotometryTerm, problem: Problem, point: Mapping[str, float], truth: Truth
) -> tuple[Expectation, list[Finding]]:
    likelihood, data = term.log_likelihood, term.data.select(~term.data.is_limit)
    if not len(data):
        raise InputError("photometry: a forecast needs detections or fluxes, not only limits.")
    own = np.asarray(term.predict_at(point).mean)[: len(data)]
    _check_shines(data, own, "the model")

    true = None
    if truth.model is not None:
        magnitudes = _from_model(term, problem, point, truth)[: len(data)]
        _check_shines(data, magnitudes, "the true model")
        true = np.where(data.is_flux, to_flux(magnitudes), magnitudes)
    elif truth.signal is not None:
        with located("truth.file"):
            true = _from_table(data, truth.signal, problem.record["photometry"]["band_names"])
    noise = Diagonal(likelihood.noise_variance[: len(data)])
    return Expectation(_Errors(likelihood), noise, true), _notes(term, data, own)


def _check_shines(data: Photometry, magnitudes: np.ndarray, subject: str) -> None:
    if (dark := ~data.is_flux & (is_dark(magnitudes) | np.isnan(magnitudes))).any():  # type: ignore[arg-type]
        raise InputError(
            f"truth: {subject} has no flux at this point where there is a detection "
            f"({where(data, dark)})."
        )


def _from_model(
    term: PhotometryTerm, problem: Problem, point: Mapping[str, float], truth: Truth
) -> np.ndarray:
    values = {**point, **truth.point}
    with located("truth.model"):
        model = load_model(truth.model)
        read = list(model.domain(term.rows, list(values)))
    truth.check_is_read(problem, read)
    with located("truth.model"):
        values = {name: x for name, x in values.items() if name in read}
        return np.asarray(model.predict(values, term.rows.time, term.rows.band).mean)


def _from_table(data: Photometry, table: object, renamed: Mapping[str, str]) -> np.ndarray:
    """The true value of each row of `data`, in that row's unit. Nothing is interpolated."""
    if not isinstance(table, Photometry):
        raise InputError("give the true light curve as Photometry, without noise.")
    table = table.select(~table.is_limit)
    bands = np.array([canonical_band_name(renamed.get(x, x)) for x in table.band.tolist()])
    row = np.full(len(data), -1)
    for band in set(data.band.tolist()):
        own, theirs = data.band == band, np.flatnonzero(bands == canonical_band_name(band))
        apart, nearest = KDTree(table.mjd[theirs, None]).query(data.mjd[own, None])
        row[own] = np.where(apart <= _SAME_TIME, np.append(theirs, -1)[nearest], -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        fluxes = np.where(table.is_flux, table.flux_ujy, to_flux(table.mag))
        magnitudes = np.where(table.is_flux, to_magnitude(table.flux_ujy), table.mag)
    true = np.where(
        data.is_flux, np.append(fluxes, np.nan)[row], np.append(magnitudes, np.nan)[row]
    )
    if (missing := ~np.isfinite(true)).any():
        raise InputError(
            f"there is no true value for {where(data, missing)}. Give one at the time and in the "
            "band of every detection and flux."
        )
    return true


def _notes(term: PhotometryTerm, data: Photometry, magnitudes: np.ndarray) -> list[Finding]:
    likelihood = term.log_likelihood
    text = "Times, bands and error bars are those of the photometry, however bright the truth is."
    notes = [Finding("note", text)]
    if limits := len(term.data) - len(data):
        text = (
            f"The forecast leaves out {count(limits, 'upper limit')}. A fit uses them, and may be "
            "narrower where they constrain the model."
        )
        notes.append(Finding("warning", text))
    if rows := list(likelihood.truncated):
        margin = np.asarray(likelihood.detection_limit) - magnitudes[rows]
        sigma = np.hypot(data.mag_error[rows], term.systematics.largest)
        text = "The forecast leaves out the truncation of detections at `detection_limit`."
        notes.append(Finding("warning" if (margin < 2.5 * sigma).any() else "note", text))
    return notes
