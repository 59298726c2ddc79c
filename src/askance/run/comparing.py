"""Comparing finished fits, and writing the two files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import InputError
from askance.inference.agreement import agreement
from askance.inference.comparison import Comparison, bayes_factors
from askance.inference.findings import Finding, by_level
from askance.inference.result import Result, interval
from askance.inference.result_file import load_result
from askance.run.studies import reserved, write_study

Fit = Result | str | Path
REMNANT = ("final_mass", "final_spin")
# As many as a figure has colours that can be told apart.
MOST_FITS = 7
_SAME_EVENT = 1.0  # seconds between triggers
_TENSION = 0.95


def compare(
    fits: Sequence[Fit] | Mapping[str, Fit], *, out: str | Path | None = None
) -> Comparison:
    """Of results or their folders, in a list or by label.

    With `out`, write summary.json and report.html there.
    """
    results = _loaded(fits)
    folder = None if out is None else Path(out)
    with reserved(folder, "comparison"):
        pairs, findings = bayes_factors(results)
        differences = {}
        for pair in pairs:
            labels = pair["first"], pair["second"]
            if test := _remnant_test(*(results[label] for label in labels)):
                pair["remnant"], differences[labels] = test
                findings.append(_remnant_finding(*labels, pair["remnant"]))
        comparison = Comparison(results, pairs, by_level(findings), differences)
        if folder:
            from askance.report.comparison import comparison_page

            write_study(folder, comparison.summary(), lambda: comparison_page(comparison))
    return comparison


def _loaded(fits: Sequence[Fit] | Mapping[str, Fit]) -> dict[str, Result]:
    if isinstance(fits, Result | str | Path) or not 2 <= len(fits) <= MOST_FITS:
        raise InputError(f"give 2 to {MOST_FITS} fits to compare.")
    given = list(fits.values() if isinstance(fits, Mapping) else fits)
    if strays := [x for x in given if not isinstance(x, Result | str | Path)]:
        raise InputError(f"a {type(strays[0]).__name__} is not a fit. Give a Result or its folder.")
    labels = [str(label) for label in fits] if isinstance(fits, Mapping) else _labels(given)
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"{repeated[0]} is given twice.")
    results = [x if isinstance(x, Result) else load_result(x) for x in given]
    return dict(zip(labels, results, strict=True))


def _labels(fits: Sequence[Fit]) -> list[str]:
    """Paths are cut to what tells them apart."""
    paths = {i: Path(x).resolve() for i, x in enumerate(fits) if not isinstance(x, Result)}
    paths = {i: x.parent if x.name == "result.nc" else x for i, x in paths.items()}
    top = os.path.commonpath([x.parent for x in paths.values()]) if paths else ""
    return [
        str(paths[i].relative_to(top)) if i in paths else f"fit {i + 1}" for i in range(len(fits))
    ]


def _remnant_test(first: Result, second: Result) -> tuple[dict[str, Any], np.ndarray] | None:
    """For two fits of one event, in which the remnant was free."""
    strains = [result.record["run"].get("strain") for result in (first, second)]
    if not all(strains) or any(x not in r.samples for r in (first, second) for x in REMNANT):
        return None
    tables = [np.column_stack([r.samples[name] for name in REMNANT]) for r in (first, second)]
    is_free = np.all(np.ptp(tables[0], axis=0) + np.ptp(tables[1], axis=0) > 0)
    if not is_free or abs(strains[0]["trigger_time"] - strains[1]["trigger_time"]) > _SAME_EVENT:
        return None
    differences, level = agreement(*tables)
    columns = zip(REMNANT, differences.T, strict=True)
    test = {
        "fractional_difference": {name: interval(column) for name, column in columns},
        "credible_level_of_zero": level,
        "independent": not _overlap(*strains),
    }
    return test, differences


def _overlap(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether any detector gave both fits the same stretch of time."""
    late = second["trigger_time"] - first["trigger_time"]
    for name in set(first["detectors"]) & set(second["detectors"]):
        a, b = _span(first, name), _span(second, name) + late
        # A window's last sample lies a whole step before its end.
        step = 1 / max(x.get("sample_rate", 1e6) for x in (first, second))
        if min(a[1], b[1]) - max(a[0], b[0]) > step:
            return True
    return False


def _span(strain: Mapping[str, Any], detector: str) -> np.ndarray:
    if strain.get("domain") == "time":
        return np.array(strain["window"]) + strain.get("offsets", {}).get(detector, 0.0)
    return strain["post_trigger"] - np.array([strain["duration"], 0.0])


def _remnant_finding(first: str, second: str, test: Mapping[str, Any]) -> Finding:
    level = test["credible_level_of_zero"]
    share = "beyond the 99.9%" if level > 0.999 else f"at the {level:.{0 if level < 0.99 else 1}%}"
    text = (
        f"The remnants of {first} and {second} {'disagree' if level > _TENSION else 'agree'}: "
        f"equal mass and spin lie {share} credible level."
    )
    if not test["independent"]:
        text += (
            " This is not an independent test: the fits share data, and this level assumes that "
            "they do not. For one, use `domain: time`, windows that do not overlap "
            "and the same `sky`."
        )
    return Finding("note" if test["independent"] and level <= _TENSION else "warning", text)
