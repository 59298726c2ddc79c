"""Bayes factors between fits of the same data, and what forbids them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from askance.inference.findings import Finding, Judged, abridged, count
from askance.inference.result import Result

# What a reader would want named when two checksums differ.
_DESCRIPTIVE = {
    "photometry": ("points", "bands", "time_range"),
    "strain": ("detectors", "domain", "window", "offsets", "duration", "post_trigger"),
}
_DESCRIPTIVE["strain"] += ("trigger_time", "frequency_range")
# A calibration's median is divided out of these, so there the record's checksum decides.
_CALIBRATED = ("strain_real", "strain_imaginary", "psd")


@dataclass(frozen=True, eq=False)
class Comparison(Judged):
    """`pairs` has an entry for every two fits: a Bayes factor, or the reason for none."""

    results: Mapping[str, Result] = field(repr=False)
    pairs: Sequence[Mapping[str, Any]]
    findings: Sequence[Finding] = field(repr=False)
    # For each pair with a test of the remnant: draws (S, 2) of the fractional differences.
    differences: Mapping[tuple[str, str], np.ndarray] = field(repr=False)

    @property
    def shared(self) -> list[str]:
        """The parameters that two or more fits have, sampled ones first."""
        results = list(self.results.values())
        names = dict.fromkeys([*(x for r in results for x in r.ess)])
        names |= dict.fromkeys(x for r in results for x in r.samples)
        return [name for name in names if sum(_varies(r, name) for r in results) > 1]

    @property
    def converged(self) -> bool:
        return all(result.converged for result in self.results.values())

    @property
    def verdict(self) -> str:
        if not self.quotable:
            return "not for quotation"
        return (
            f"compared, with {count(self.caveats, 'caveat')}" if self.caveats else "no check failed"
        )

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        keys = "converged", "quotable", "log_evidence", "log_evidence_error", "parameters"
        fits = self.results.items()
        return {
            "kind": "comparison",
            "converged": self.converged,
            "quotable": self.quotable,
            "verdict": self.verdict,
            "findings": [finding.text for finding in self.findings],
            "pairs": list(self.pairs),
            "shared_parameters": self.shared,
            "fits": {label: {key: getattr(x, key) for key in keys} for label, x in fits},
        }


def _varies(result: Result, name: str) -> bool:
    return name in result.samples and bool(np.ptp(result.samples[name]) > 0)


def bayes_factors(results: Mapping[str, Result]) -> tuple[list[dict[str, Any]], list[Finding]]:
    """The logarithm of each is positive where the data favour the first of the pair."""
    pairs, findings = [], []
    for label, result in results.items():
        if not result.quotable:
            state = "is not for quotation" if result.converged else "has not converged"
            causes = " ".join(text for level, text in result.findings if level == "alarm")
            text = f"{label} {state}, so nothing that involves it may be quoted. {causes}"
            findings.append(Finding("alarm", text))
        elif result.caveats:
            findings.append(
                Finding("note", f"{label} has {count(result.caveats, 'caveat')} of its own.")
            )
    for (first, a), (second, b) in combinations(results.items(), 2):
        refusal = why_not_same_data(a, b)
        error = math.hypot(a.log_evidence_error, b.log_evidence_error)
        pairs.append(
            {
                "first": first,
                "second": second,
                "log_bayes_factor": None if refusal else a.log_evidence - b.log_evidence,
                "log_bayes_factor_error": None if refusal else error,
                "refused": refusal,
                "quotable": a.quotable and b.quotable,
            }
        )
        if refusal:
            text = f"There is no Bayes factor between {first} and {second}: {refusal}."
            findings.append(Finding("warning", text))
    if any(not pair["refused"] for pair in pairs):
        text = (
            "A Bayes factor depends on the priors, and weighs each model together with its model "
            "error and systematics. Its error is the samplers' alone."
        )
        findings.append(Finding("note", text))
    return pairs, findings


def why_not_same_data(first: Result, second: Result) -> str | None:
    """By what was analysed, and not by the files that it came from."""
    runs = first.record["run"], second.record["run"]
    kinds = [[kind for kind in _DESCRIPTIVE if kind in run] for run in runs]
    if not all(kinds) and not (first.observed and second.observed):
        return "a fit does not record its data, so they cannot be shown to be the same"
    if all(kinds) and (reason := _by_record(*runs, kinds)):
        return reason
    # Any further term is known by its columns alone.
    names = {*first.observed, *second.observed}
    names -= set(_CALIBRATED if all("strain" in x for x in kinds) else ())
    if odd := [
        x for x in sorted(names) if not _is_same(*(y.observed.get(x) for y in (first, second)))
    ]:
        return f"they analysed different data, which differ in {abridged(odd, 8)}"
    return None


def _is_same(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    if first is None or second is None:
        return False
    return np.array_equal(first, second, equal_nan=first.dtype.kind == second.dtype.kind == "f")


def _by_record(
    first: Mapping[str, Any], second: Mapping[str, Any], kinds: list[list[str]]
) -> str | None:
    if kinds[0] != kinds[1]:
        return f"one is of {' and '.join(kinds[0])} and the other of {' and '.join(kinds[1])}"
    for kind in kinds[0]:
        a, b = first[kind], second[kind]
        key = "checksum" if kind == "strain" else "checksum_of_points"
        if not (a.get(key) and b.get(key)):
            return "a fit has no checksum of its data, so they cannot be shown to be the same"
        if a[key] != b[key]:
            keys = [name for name in _DESCRIPTIVE[kind] if a.get(name) != b.get(name)]
            values = "the strain or its noise spectrum" if kind == "strain" else "the measurements"
            return f"they analysed different data, which differ in {', '.join(keys) or values}"
        if a.get("detection_limit") != b.get("detection_limit"):
            return "their `detection_limit` differs, so they condition on different selections"
    return None
