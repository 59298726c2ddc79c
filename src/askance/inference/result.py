"""What a fit gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.inference.findings import Finding, Judged, count


def interval(values: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
    """The median, and the 5% and 95% points."""
    method: Any = "linear" if weights is None else "inverted_cdf"
    points = np.quantile(values, [0.5, 0.05, 0.95], weights=weights, method=method)
    return dict(zip(("median", "lower", "upper"), points.tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Result(Judged):
    """`samples` has equally weighted draws of the sampled and derived parameters, run after run.

    `record` holds the run as resolved, the seed, versions and the checksums of the inputs.
    """

    samples: Mapping[str, np.ndarray]
    log_likelihoods: np.ndarray
    log_evidence: float
    log_evidence_error: float
    converged: bool
    findings: Sequence[Finding]
    ess: Mapping[str, float]
    r_hat: Mapping[str, float]
    log_evidence_by_run: Sequence[float]
    evaluations: int
    budget: Mapping[str, Mapping[str, Any]]
    observed: Mapping[str, np.ndarray]
    record: Mapping[str, Any]

    @property
    def parameters(self) -> dict[str, dict[str, float]]:
        """For each: `median`, `lower` and `upper`; `ess` and `r_hat` where it was sampled."""
        return {
            name: interval(values)
            | ({"ess": self.ess[name], "r_hat": self.r_hat[name]} if name in self.ess else {})
            for name, values in self.samples.items()
        }

    @property
    def verdict(self) -> str:
        """The findings in a few words."""
        if not self.quotable:
            return "not for quotation" if self.converged else "not converged, not for quotation"
        return (
            f"converged, with {count(self.caveats, 'caveat')}"
            if self.caveats
            else "converged, and no check failed"
        )

    def __repr__(self) -> str:
        evidence = f"ln Z = {self.log_evidence:.2f} +- {self.log_evidence_error:.2f}"
        grave = [f"\n  {finding.text}" for finding in self.findings if finding.level != "note"]
        return f"<Result: {self.verdict}; {evidence}{''.join(grave)}>"

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        return {
            "converged": self.converged,
            "quotable": self.quotable,
            "verdict": self.verdict,
            "findings": [finding.text for finding in self.findings],
            "parameters": self.parameters,
            "log_evidence": self.log_evidence,
            "log_evidence_error": self.log_evidence_error,
            "priors": self.record["run"].get("priors", {}),
            "error_budget": self.budget,
            "seed": self.record["seed"],
        }
