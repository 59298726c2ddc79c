"""What a forecast needs of strain."""

import math
from collections.abc import Mapping
from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from askance.errors import InputError, located
from askance.gaussian import Diagonal, Prediction
from askance.gw.distortions.budget import budget_findings
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.problem import systematics_for
from askance.gw.term import StrainTerm
from askance.gw.waveform.model import BinaryModel
from askance.inference.findings import Finding
from askance.inference.forecast_slopes import Expectation
from askance.inference.problem import Problem
from askance.inference.sampling import best_fit
from askance.inference.target import Point
from askance.run.injection import model_strain, sampled_strain
from askance.run.truth import Truth

PERIODS = dict.fromkeys(("phase", "ra", "phi_12", "phi_jl"), math.tau) | {"psi": math.pi}


class _Errors(eqx.Module):
    """Strain as real numbers, with the model's error, and with systematics and calibration."""

    dense: DenseLikelihood

    def __call__(self, point: Point) -> tuple[Prediction, Prediction]:
        own = replace(self.dense, distortions=(), bases=())
        return _prediction(own, point), _prediction(replace(self.dense, form="none"), point)


def _prediction(dense: DenseLikelihood, point: Point) -> Prediction:
    mean, covariance = dense.expect(point)
    variance, base, noise = jnp.zeros_like(mean), covariance.base, dense.noise
    if isinstance(base, Diagonal) and isinstance(noise, Diagonal):
        variance = base.variance - noise.variance
    return Prediction(mean, variance, covariance.factor)


def strain_expectation(
    term: StrainTerm, problem: Problem, point: Mapping[str, float], truth: Truth
) -> tuple[Expectation, list[Finding]]:
    draws = {name: np.array([value]) for name, value in point.items()}
    whole, strain = _sized_for(term, draws), None
    if truth.model is not None:
        strain, read = model_strain(term.segment, truth.model, {**point, **truth.point})
        truth.check_is_read(problem, read)
    elif truth.signal is not None:
        with located("truth.file"):
            strain = sampled_strain(term.segment, truth.signal)
    true = None if strain is None else np.asarray(whole.as_vectors(jnp.asarray(strain)))

    notes = []
    if term.systematics.is_default and isinstance(term.model, BinaryModel):
        for level, text in budget_findings(draws):
            notes.append(Finding(level, text.replace("100% of the posterior", "This binary")))
    if term.path.most_directions:
        text = "`model_error.directions` is for fits. A forecast keeps all of the model's error."
        notes.append(Finding("note", text))
    if whole.frozen and not term.segment.data.any():
        text = (
            "The model's error is frozen, and zero strain has no best fit. Make sure that "
            "`model_error.frozen` gives the point."
        )
        notes.append(Finding("warning", text))
    return Expectation(_Errors(whole), whole.noise, true), notes


def strain_best_fit(problem: Problem) -> dict[str, float]:
    (term,) = problem.terms
    assert isinstance(term, StrainTerm)
    if not term.segment.data.any():
        raise InputError("truth: the strain is zero, so there is no best fit. Give a point.")
    return best_fit(problem, 3.0)


def _sized_for(term: StrainTerm, draws: dict[str, np.ndarray]) -> DenseLikelihood:
    """The likelihood that a fit of this binary would have, whatever the data hold.

    A term keeps only the errors that matter at its data's loudness, and sizes its systematics for
    the signal that it found there.
    """
    whole = term.path.whole
    own = systematics_for(term.systematics, whole, draws)
    return whole.with_distortions(own + whole.distortions[len(own) :])
