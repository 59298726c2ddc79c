"""Photometry with its model, as one term of a Problem."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from askance.errors import InputError
from askance.gaussian import Prediction
from askance.inference.evaluation import BATCH, evaluate
from askance.inference.findings import Finding
from askance.inference.model_error import ModelError
from askance.inference.parameters import Ranges
from askance.inference.problem import Term
from askance.inference.target import Point
from askance.lightcurve.checks import contradicted_limits, fit_findings
from askance.lightcurve.likelihood import PhotometryLikelihood
from askance.lightcurve.model import LightCurveModel, Rows
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.selection import where
from askance.lightcurve.surrogate_model import RANK
from askance.lightcurve.systematics import Systematics

# Limits are taken one at a time, and smaller batches no longer hide the cost of each step.
_CACHED_NUMBERS, _LEAST_BATCH = 2**18, 8


@dataclass(frozen=True, eq=False)
class PhotometryTerm(Term):
    data: Photometry
    left_out: Photometry
    trigger_mjd: float
    rows: Rows
    model: LightCurveModel
    ranges: Ranges
    systematics: Systematics
    log_likelihood: PhotometryLikelihood

    @property
    def batch(self) -> int:
        likelihood = self.log_likelihood
        factors = likelihood.frozen.factor, *(x.table for x in likelihood.correlations)
        numbers = len(self.data) * max(sum(x.shape[-1] for x in factors), RANK)
        return int(np.clip(2 ** np.floor(np.log2(_CACHED_NUMBERS / numbers)), _LEAST_BATCH, BATCH))

    @property
    def has_model_error(self) -> bool:
        return self.model.states_error and self.log_likelihood.form != "none"

    @property
    def has_systematics(self) -> bool:
        return self.systematics.largest > 0

    def check_errors(self) -> None:
        exact = self.data.mag_error == 0
        if exact.any() and not (self.has_model_error or self.has_systematics):
            raise InputError(
                f"{where(self.data, exact)}: the error is 0, and the fit has no model error and no "
                "systematics. Give the point an error, or set `systematics` above 0."
            )

    def notes(self, error: ModelError) -> list[Finding]:
        notes = [
            Finding("note", x) for x in (self.systematics.description, *self.systematics.notes)
        ]
        notes += error.notes() + self.model.notes()
        if not self.model.states_error:
            text = f"{self.model.name} states no error of its own, so only systematics cover it."
            notes.append(Finding("note", text))
        else:
            notes += error.warning()
        is_varying = self.has_model_error and error.frozen is False
        if is_varying and self.model.is_from_grid and self.systematics.correlated:
            text = (
                "With correlated systematics, an interval may collapse onto a value of the "
                "simulations' grid, where the model is surest. Add `model_error: {frozen: true}`."
            )
            notes.append(Finding("warning", text))
        if self.data.is_limit.all():
            text = (
                "There are only upper limits: the posterior is the prior, less what they exclude."
            )
            notes.append(Finding("warning", text))
        return notes + contradicted_limits(self.rows, self.data)

    def predict_at(self, point: Point) -> Prediction:
        values = {name: np.asarray(x) for name, x in point.items()}
        return evaluate(self.log_likelihood.model, values, hastily=True)

    def frozen_at(self, point: Point | None) -> "PhotometryTerm":
        frozen = None if point is None else self.predict_at(point)
        return replace(self, log_likelihood=self.log_likelihood.with_frozen(frozen))

    def variants(self, best_fit: Point) -> Mapping[str, "PhotometryTerm"]:
        def scaled(error: float, systematics: float) -> "PhotometryTerm":
            return replace(self, log_likelihood=self.log_likelihood.with_scales(error, systematics))

        variants = {}
        if self.has_model_error:
            variants["no model error"] = scaled(0, 1)
            if self.log_likelihood.is_frozen:
                variants["varying model error"] = self.frozen_at(None)
            else:
                variants["frozen model error"] = self.frozen_at(best_fit)
        if self.has_systematics:
            variants["no systematics"] = scaled(1, 0)
        return variants

    def observed(self) -> Mapping[str, np.ndarray]:
        names = ("mjd", "band", "mag", "mag_error", "flux_ujy", "flux_error_ujy", "limit_sigma")
        columns = {name: getattr(self.data, name) for name in names}
        return columns | {"is_limit": self.data.is_limit.astype(np.int8)}

    def findings(self, samples: Point) -> list[Finding]:
        return fit_findings(self.log_likelihood, self.model, self.rows, self.data, samples)
