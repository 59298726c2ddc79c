"""What the time domain adds to a problem: each detector's window, and the signal within it."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np

from askance.arrays import in_numpy
from askance.gw.data.stretch import LARGEST_OFFSET, Stretch
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.search import Pilot
from askance.inference.findings import Finding
from askance.inference.priors import Priors

# A window that starts after the peak still sees the ringdown, from this share of its frequency.
_RINGDOWN_SHARE = 0.6


def window_offsets(
    stretch: Stretch, priors: Priors, dense: DenseLikelihood, pilot: Pilot
) -> np.ndarray:
    """From the geocentre, for a stated sky. Otherwise from the detector that is reached first."""
    sky = stretch.sky
    if sky is None and {"ra", "dec"} <= set(priors.fixed):
        sky = priors.fixed["ra"], priors.fixed["dec"]
    if sky:
        return np.asarray(dense.signal.network.delays(*sky, 0.0))
    delays = np.median(pilot.arrivals - pilot.arrivals[:, :1], axis=0)
    # To the millisecond, so that fits with other priors or windows nearly always agree.
    return np.round(delays - delays.min(), 3).clip(max=LARGEST_OFFSET)


def within_window(
    stretch: Stretch, offsets: np.ndarray, dense: DenseLikelihood, pilot: Pilot
) -> tuple[DenseLikelihood | None, Finding]:
    """For the search: the frequencies that the best template passes within the window.

    None if that is nearly all of the signal. Also says where the window lies about the peak.
    """
    best = {name: values[0] for name, values in pilot.points.items()}
    modes = in_numpy(dense.signal.waveform.emitted, best, dense.frequency)
    first, last = np.array(stretch.window) + np.mean(offsets - pilot.arrivals[0])
    text = f"The window runs from {first:+.3f} to {last:+.3f} s about the peak of the signal."
    frequency, size = np.asarray(dense.frequency), modes.content.dot(modes.content)[0]
    ringing = np.flatnonzero(size * frequency**2 > 0.1 * np.max(size * frequency**2))[-1]
    time = np.maximum.accumulate(modes.time[0])
    is_inside = (time >= first) | (frequency >= _RINGDOWN_SHARE * frequency[ringing])
    # No window may leave the search with nothing, so the lowest octave stays.
    is_inside &= (time <= last) | (frequency <= 2 * frequency[is_inside][0])
    power = np.asarray(dense.weights).sum(axis=0) * size
    if power[is_inside].sum() > 0.95 * power.sum() and last > 0.02:
        return None, Finding("note", text)
    weights = jnp.asarray(np.asarray(dense.weights) * is_inside)
    return replace(dense, weights=weights), Finding("note", text)
