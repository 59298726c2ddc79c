"""What the strain says about a posterior: is there a signal, and does the model describe it?"""

import numpy as np
from scipy.stats import chi2

from askance.gw.node_choice import Bound
from askance.gw.fast_path import FastPath
from askance.gw.segment import Segment
from askance.inference.findings import Finding
from askance.inference.parameters import BATCH, evaluate
from askance.inference.problem import Point

_WEAK = 8.0
_BANDS, _UNLIKELY = 12, 1e-3


def best_sample(path: FastPath, samples: Point) -> dict[str, np.ndarray]:
    """The likeliest of some of the samples."""
    rows = np.linspace(0, len(samples["luminosity_distance"]) - 1, 3 * BATCH).astype(int)
    some = {name: np.asarray(samples[name])[rows] for name in path.names}
    best = evaluate(path.binned, some).argmax()
    return {name: values[best] for name, values in some.items()}


def signal_findings(path: FastPath, segment: Segment, samples: Point) -> list[Finding]:
    best = best_sample(path, samples)
    strain = evaluate(Bound(path.dense.signal.strain, path.dense.frequency), best)
    power = segment.weights * np.abs(strain) ** 2
    overlap = segment.weights * np.conj(strain) * segment.data
    norms = np.maximum(power.sum(axis=1), 1e-300)
    snr = overlap.real.sum() / np.sqrt(norms.sum())
    by_detector = zip(segment.detectors, overlap.real.sum(axis=1) / np.sqrt(norms), strict=True)
    text = (
        f"The best fit has a matched-filter signal-to-noise ratio of {snr:.1f} "
        f"({', '.join(f'{name} {value:.1f}' for name, value in by_detector)})."
    )
    findings = [Finding("note", text)]
    if snr < _WEAK:
        text += " Noise alone can give that. Check `trigger_time` and the priors."
        findings = [Finding("warning", text)]

    # In bands of equal signal, what is left over should be noise: two normal numbers in each.
    for name, own, left in zip(segment.detectors, power, overlap - power, strict=True):
        band = (np.cumsum(own) / max(own.sum(), 1e-300) * _BANDS).astype(int).clip(max=_BANDS - 1)
        norm = np.bincount(band, own, _BANDS)
        squares = (
            np.bincount(band, left.real, _BANDS) ** 2 + np.bincount(band, left.imag, _BANDS) ** 2
        )
        statistic, freedom = np.sum(squares[norm > 0] / norm[norm > 0]), 2 * np.sum(norm > 0)
        if chi2.sf(statistic, freedom) < _UNLIKELY:
            text = (
                f"The best fit leaves a residual along the signal in {name} (chi-squared "
                f"{statistic:.0f} for {freedom} numbers): a glitch, priors that exclude the source, "
                "or physics that the model lacks, such as precession."
            )
            findings.append(Finding("warning", text))
    return findings
