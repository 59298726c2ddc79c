"""What the strain says about a posterior: is there a signal, and does the model describe it?"""

import numpy as np
from scipy.special import chdtrc

from askance.arrays import in_numpy
from askance.gw.data.detectors import EARTH_RADIUS
from askance.gw.data.segment import Segment
from askance.gw.likelihood.dense import DenseLikelihood, solved_rows
from askance.gw.likelihood.examples import modes_at
from askance.gw.likelihood.fast_path import FastPath
from askance.gw.search import Pilot
from askance.inference.findings import Finding
from askance.inference.target import Point

_WEAK = 8.0
# Noise alone rarely adds this much, for each detector, to an incoherent squared ratio.
_INCOHERENT = 12.0
_BANDS, _UNLIKELY = 10, 1e-3


def best_sample(path: FastPath, samples: Point) -> dict[str, np.ndarray]:
    """The likeliest of some of the samples."""
    rows = np.linspace(0, len(samples["luminosity_distance"]) - 1, 256).astype(int)
    some = {name: np.asarray(samples[name])[rows] for name in path.names}
    best = in_numpy(path.binned, some).argmax()
    return {name: values[best] for name, values in some.items()}


def _in_bands(point: Point, dense: DenseLikelihood, bands: np.ndarray) -> tuple[np.ndarray, ...]:
    """By detector: the Gram matrix of the signal's part in each of the `bands` (B, F) and i times
    it, and their products with the residual, under every error. Also <d|h> and <h|h> under the
    noise alone."""
    strain, expected = dense.signal.strain(point, dense.frequency), dense.expect(point)
    alone = np.eye(len(strain))[:, :, None] * strain[None]  # (D, D, F)
    parts = alone[:, None] * np.vstack([bands, 1j * bands])[None, :, None]
    vectors, wholes = dense.as_vectors(parts), dense.as_vectors(alone)
    weighted = solved_rows(expected.covariance, vectors.reshape(-1, vectors.shape[-1]))
    weighted, plain = weighted.reshape(vectors.shape), solved_rows(dense.noise, wholes)
    return (
        weighted @ vectors.swapaxes(1, 2),
        weighted @ (dense.observed - expected.mean),
        np.stack([plain @ dense.observed, np.sum(plain * wholes, axis=1)]),
    )


def signal_findings(
    path: FastPath, segment: Segment, pilot: Pilot | None, samples: Point
) -> list[Finding]:
    best = best_sample(path, samples)
    own = {name: best[name][None] for name in path.examples.points}
    amplitude = modes_at(path.whole, own, slice(None))[0][0]
    power = np.cumsum(segment.weights.sum(axis=0) * np.abs(amplitude[0]) ** 2)
    # Bands of equal signal, whose edges are soft so that they do not ring in time.
    position = power / max(power[-1], 1e-300) * (_BANDS - 1)
    bands = np.maximum(1 - np.abs(position - np.arange(_BANDS)[:, None]), 0)
    grams, left_over, (with_data, norms) = in_numpy(_in_bands, best, path.dense, bands)
    norms = np.maximum(norms, 1e-300)
    snr = with_data.sum() / np.sqrt(norms.sum())
    by_detector = zip(segment.detectors, with_data / np.sqrt(norms), strict=True)
    text = (
        f"The best fit has a matched-filter signal-to-noise ratio of {snr:.1f} "
        f"({', '.join(f'{name} {value:.1f}' for name, value in by_detector)})."
    )
    findings = [Finding("note", text)]
    if snr < _WEAK:
        text += " Noise alone can give that. Check `trigger_time` and the priors."
        findings = [Finding("warning", text)]

    if pilot:
        findings += _rivals(pilot, snr, samples["geocent_time"] - segment.trigger_time)
    for name, gram, left in zip(segment.detectors, grams, left_over, strict=True):
        solved, _, freedom, _ = np.linalg.lstsq(gram, left, rcond=1e-6)
        if freedom and chdtrc(freedom, left @ solved) < _UNLIKELY:
            text = (
                f"The best fit leaves a residual along the signal in {name} (chi-squared "
                f"{left @ solved:.0f} for {freedom} numbers): a glitch, priors that exclude the "
                "source, or physics that the model lacks, such as precession."
            )
            findings.append(Finding("warning", text))
    return findings


def _rivals(pilot: Pilot, snr: float, times: np.ndarray) -> list[Finding]:
    """An alarm if the search settled on a peak that no source explains, and there was another.

    The search frees each detector's amplitude and phase, so it bounds any fit from above.
    """
    if pilot.profile.max() < snr**2 * 1.02 + _INCOHERENT * len(pilot.snr[0]):
        return []
    visited = np.unique(np.round(times, 3))
    is_elsewhere = np.abs(pilot.times[:, None] - visited).min(axis=1) > 1.5 * EARTH_RADIUS
    elsewhere = np.where(is_elsewhere, pilot.profile, 0)
    # Templates were not refined about the lesser peaks, which may be this much louder.
    if 1.2 * elsewhere.max() < snr**2:
        return []
    text = (
        f"The loudest peak in the data, of signal-to-noise ratio {pilot.profile.max() ** 0.5:.1f}, "
        "is not coherent between the detectors or lies outside the priors: it may be a glitch. "
        f"Another, {pilot.times[elsewhere.argmax()]:+.3f} s from the trigger, was not explored and "
        "may fit better. Narrow the prior of geocent_time to the one that is meant."
    )
    return [Finding("alarm", text)]
