"""Widths and biases from the Fisher matrix, with and without each kind of error."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from askance.inference.findings import Finding, Judged, by_level, count
from askance.inference.fisher import condition_number, inverse
from askance.inference.forecast_checks import ILL_CONDITIONED, Checks
from askance.inference.forecast_priors import Posterior, Tabulated, with_priors
from askance.inference.forecast_slopes import ERRORS, Expectation, Linear, Neighbourhood, combined
from askance.inference.problem import Problem

# What ends the keys `std` and `bias`, and the errors that each of those fits allows for.
VARIANTS = {
    "": ERRORS,
    "_without_model_error": ("systematics",),
    "_without_systematics": ("model_error",),
    "_noise_only": (),
}
_HALF_OF_90 = 1.6448536269514722


@dataclass(frozen=True, eq=False)
class Forecast(Judged):
    """`information` and `covariance` are in the order of `names`; only the second has the priors.

    `errors` are those that the run has. `thresholds` gives for each the signal-to-noise ratio
    above which it matters, by parameter.
    """

    parameters: Mapping[str, Mapping[str, float]]
    findings: Sequence[Finding] = field(repr=False)
    names: Sequence[str] = field(repr=False)
    information: np.ndarray = field(repr=False)
    covariance: np.ndarray = field(repr=False)
    errors: Sequence[str] = field(repr=False)
    has_true_signal: bool = field(repr=False)
    snr: float | None = field(repr=False)
    thresholds: Mapping[str, Mapping[str, float]] = field(repr=False)
    record: Mapping[str, Any] = field(repr=False)

    @property
    def verdict(self) -> str:
        if not self.quotable:
            return "not to be trusted, not for quotation"
        return (
            f"usable, with {count(self.caveats, 'caveat')}" if self.caveats else "no check failed"
        )

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        loudness = {"snr": self.snr, "snr_above_which_errors_matter": self.thresholds}
        return {
            "kind": "forecast",
            "quotable": self.quotable,
            "verdict": self.verdict,
            "findings": [finding.text for finding in self.findings],
            "parameters": self.parameters,
            **(loudness if self.snr is not None else {}),
            "condition_number": condition_number(self.information),
            "names": list(self.names),
            "fisher_matrix": self.information.tolist(),
            "covariance": self.covariance.tolist(),
            **self.record,
        }


def make_forecast(
    problem: Problem,
    expectations: Sequence[Expectation],
    truth: Mapping[str, float],
    *,
    periods: Mapping[str, float],
    derived: Sequence[str],
    is_loudness_free: bool,
    notes: Sequence[Finding],
    record: Mapping[str, Any],
) -> Forecast:
    """`is_loudness_free` says that the signal and its errors scale together, as with distance."""
    names = list(problem.priors.sampled)
    centre = np.array([truth[name] for name in names], float)
    priors = Tabulated.of(problem.priors, centre, periods)
    around = Neighbourhood(problem, expectations, centre, priors.low, priors.high, priors.spread)
    coarser = with_priors(_information(around.linearised(4), ERRORS), priors)
    linear = around.linearised()
    # An error too small to have derivatives still has a loudness at which it matters.
    whole = around.predictions(0.0)
    has_error = [any(parts[k].std.any() for parts in whole) for k in range(len(ERRORS))]
    errors = [name for name, has in zip(ERRORS, has_error, strict=True) if has]

    values = around.values(0.0)
    slopes = dict(zip(names, np.eye(len(names)), strict=True))
    slopes |= {name: x for name, x in around.derived_slopes(derived).items() if x.any()}
    jacobian = np.array(list(slopes.values()))
    columns = {"truth": np.array([values[name] for name in slopes])}
    fits: dict[tuple[str, ...], tuple[np.ndarray, Posterior, np.ndarray]] = {}
    for ending, wanted in VARIANTS.items():
        kept = tuple(name for name in wanted if name in errors)
        if kept not in fits:
            information = _information(linear, kept)
            posterior = with_priors(information, priors)
            bias = posterior.covariance @ _pull(expectations, linear, kept)
            fits[kept] = information, posterior, bias
        _, posterior, bias = fits[kept]
        columns[f"std{ending}"] = _std(jacobian, posterior.covariance)
        columns[f"bias{ending}"] = jacobian @ bias

    information, posterior, bias = fits[tuple(errors)]
    ends = (jacobian @ posterior.mean)[:, None] + np.outer(columns["std"], [-1, 1]) * _HALF_OF_90
    ends[: len(names)] = posterior.intervals
    columns["lower"], columns["upper"] = columns["truth"] + ends.T

    plain, ignoring = [x.normal(()) for x in linear], fits[()]
    snr, thresholds = None, {}
    if is_loudness_free:
        snr = float(np.sqrt(sum(x.mean @ x.solve(x.mean[:, None])[:, 0] for x in plain)))
    for error in errors:
        rows = zip(plain, linear, whole, strict=True)
        scatter = np.sum([a.scatter(x.mean, combined(b, [error])) for a, x, b in rows], axis=0)
        columns[f"typical_bias_from_{error}"] = _std(jacobian @ ignoring[1].covariance, scatter)
        if snr is not None:
            thresholds[error] = _thresholds(snr, slopes, ignoring[0], scatter)

    checks = Checks(around, linear, information, priors, posterior)
    has_true_signal = any(x.true_signal is not None for x in expectations)
    findings = [
        *checks.conditioning(coarser),
        *checks.curvature(),
        *(checks.linearity(bias) if has_true_signal else ()),
        *checks.against_priors(),
        *_loudness_findings(snr, thresholds),
        *notes,
    ]
    return Forecast(
        {name: {key: float(x[i]) for key, x in columns.items()} for i, name in enumerate(slopes)},
        by_level(findings),
        names,
        information,
        posterior.covariance,
        errors,
        has_true_signal,
        snr,
        thresholds,
        record,
    )


def _information(linear: Sequence[Linear], errors: Collection[str]) -> np.ndarray:
    return np.sum([x.normal(errors).information(x.slopes(errors)) for x in linear], axis=0)


def _pull(
    expectations: Sequence[Expectation], linear: Sequence[Linear], errors: Collection[str]
) -> np.ndarray:
    """D^T C^-1 (h_true - h): Cutler and Vallisneri (2007)."""
    total = np.zeros(len(linear[0].mean))
    for expectation, x in zip(expectations, linear, strict=True):
        if expectation.true_signal is not None:
            normal = x.normal(errors)
            total += x.mean @ normal.solve((expectation.true_signal - normal.mean)[:, None])[:, 0]
    return total


def _std(jacobian: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.sqrt(np.sum(jacobian @ covariance * jacobian, axis=1).clip(min=0))


def _thresholds(
    snr: float, slopes: Mapping[str, np.ndarray], information: np.ndarray, scatter: np.ndarray
) -> dict[str, float]:
    """Where an ignored error's typical bias, which is the same at any loudness, equals the width.

    The priors are left out, so that widths fall as 1 / snr. That leaves some parameters free.
    """
    jacobian, covariance = np.array(list(slopes.values())), inverse(information)
    widths, biases = _std(jacobian, covariance), _std(jacobian @ covariance, scatter)
    is_measured = _std(jacobian, inverse(information, 1 / ILL_CONDITIONED)) > 0.9 * widths
    rows = zip(slopes, is_measured & (biases > 0), widths, biases, strict=True)
    return {name: float(snr * width / bias) for name, counts, width, bias in rows if counts}


def _loudness_findings(
    snr: float | None, thresholds: Mapping[str, Mapping[str, float]]
) -> list[Finding]:
    texts = [] if snr is None else [f"The signal-to-noise ratio is {snr:.1f}."]
    for error, by_name in thresholds.items():
        if by_name:
            name = min(by_name, key=lambda x: by_name[x])
            subject = "The model's error matters" if error == ERRORS[0] else "Systematics matter"
            texts.append(
                f"{subject} above a signal-to-noise ratio of {by_name[name]:.0f}: there a fit that "
                f"allows for noise alone would typically miss {name} by one standard deviation."
            )
    return [Finding("note", text) for text in texts]
