"""Plain sentences about a fit, and those that follow from the samples alone."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from askance.inference.distributions import Prior


class Finding(NamedTuple):
    """An "alarm" forbids quoting the result, a "warning" qualifies it, a "note" informs."""

    level: Literal["alarm", "warning", "note"]
    text: str


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def prior_edges(priors: Mapping[str, Prior], quantiles: np.ndarray) -> list[Finding]:
    """Parameters that pile up at an edge. `quantiles` (samples, parameters) are under the prior."""
    findings = []
    for (name, prior), column in zip(priors.items(), quantiles.T, strict=True):
        width = np.ptp(np.quantile(column, [0.05, 0.95]))
        for side, edge, distance in (
            ("lower", prior.minimum, column),
            ("upper", prior.maximum, 1 - column),
        ):
            # A tenth of the interval holds 9% of a flat posterior and 13% at a normal one's peak.
            share = np.mean(distance <= 0.1 * width)
            if np.isfinite(edge) and share > max(0.07, 0.2 * width):
                text = (
                    f"{name} piles up at the {side} edge of its prior, {edge:g}, which sets that "
                    "end of its interval."
                )
                findings.append(Finding("warning", text))
            elif np.isinf(edge) and np.median(distance) < 0.005:
                text = f"{name} lies far in the {side} tail of its prior, which the data dispute."
                findings.append(Finding("warning", text))
    return findings
