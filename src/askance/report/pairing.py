"""Whether a result is of a problem. Another run's samples would be drawn wrongly, and silently."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from askance.errors import InputError
from askance.inference.findings import abridged
from askance.inference.problem import Problem
from askance.inference.result import Result

_NUMBER = re.compile(r"(\d+\.\d+(?:e[-+]?\d+)?)")


def check_belongs(problem: Problem, result: Result) -> None:
    """Paths, wording and checksums play no part, so a result may move or outlive a release."""
    ours, theirs = _settings(problem.record), _settings(result.record["run"])
    differing = [name for name in ours if not _same_setting(ours[name], theirs[name])]
    if set(problem.priors.sampled) != set(result.ess):
        differing.append("priors")
    columns = problem.observed()
    if not all(k in columns and _same_column(columns[k], x) for k, x in result.observed.items()):
        differing.insert(0, "data")
    if differing:
        raise InputError(
            "the result is not of this problem: they differ in "
            f"{abridged(list(dict.fromkeys(differing)), 8)}. Give the problem that was fitted."
        )


def _settings(run: Mapping[str, Any]) -> dict[str, Any]:
    model, error, systematics = (run.get(x, {}) for x in ("model", "model_error", "systematics"))
    components = model.get("components", {"": model})
    return {
        "trigger_time": run.get("photometry", {}).get("trigger_time"),
        # A function is the same whether it is passed or named as `file.py:function`.
        "model": {k: x.get("name", "").rpartition(".py:")[2] for k, x in components.items()},
        "priors": run.get("priors"),
        # The point of freezing and a waveform's nodes come from searches, which may end elsewhere.
        "model_error": {**error, "frozen": bool(error.get("frozen"))},
        "systematics": [*map(systematics.get, ("fixed", "groups")), bool(systematics.get("terms"))],
    }


def _same_setting(first: Any, second: Any) -> bool:
    """But for the last digits of numbers, which differ between machines."""
    a, b = (_NUMBER.split(json.dumps(x, sort_keys=True, default=str)) for x in (first, second))
    return a[::2] == b[::2] and np.allclose(
        np.array(a[1::2], float), np.array(b[1::2], float), rtol=1e-12, atol=0
    )


def _same_column(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape or not first.dtype.kind == second.dtype.kind == "f":
        return np.array_equal(first, second, equal_nan=first.dtype.kind == "c")
    # Against the spread: dates are large and close together, and strain passes through zero.
    finite = first[np.isfinite(first)]
    spread = np.ptp(finite) if finite.size else 0
    return np.allclose(first, second, rtol=1e-12, atol=1e-6 * spread, equal_nan=True)
