"""Testing a waveform surrogate, as it is served, on runs that it was trained without."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from askance.gw.waveform.axes import MODES, NAMES, ORDERS
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.training.base import binaries_at
from askance.gw.waveform.training.examples import TEST_TIMES, Example, is_inside
from askance.gw.waveform.training.tables import Training
from askance.surrogate.assessment import Assessment, Tested, most_wanted
from askance.surrogate.curve_folds import folds
from askance.surrogate.curve_training import Arrays, lattice

# The covariance has fewer directions than there are values, so only its leading ones can whiten.
_WHITENED = 0.99
_BATCH = 8


def assess(training: Training, arrays: Arrays, say: Callable[[str], None]) -> Assessment:
    """`arrays` are those of the model that has every run."""
    held, scheme = folds(training.points)
    about = {"domain": dict(zip(NAMES, training.box.tolist(), strict=True))}
    tested: list[Tested] = []
    for number, rows in enumerate(held):
        say(f"Testing on held-out simulations, {number + 1} of {len(held)}.")
        table = training.table("time", np.setdiff1d(np.arange(len(training.points)), rows))
        inside = [x for x in rows if is_inside(training.examples[x].binary, training.box, 1e-6)]
        model = BinaryModel(Path(), about, {"time": table})
        tested += compared(model, [training.examples[row] for row in inside], inside)
    scheme += (
        " The real and imaginary parts of each mode are compared as served, with no alignment, "
        "where the simulation has them, and with the orbit's phase error to first order. "
        "They are whitened along the directions that hold "
        f"{_WHITENED:.0%} of their stated correlation."
    )
    channels = [f"({ell},{m})" for ell, m in MODES]
    wanted = _wanted(arrays["time/log_scales"], training.box)
    return Assessment(scheme, NAMES, channels, tested, wanted, "r h / M", "M", "mode")


def compared(
    model: BinaryModel, examples: Sequence[Example], rows: Sequence[int]
) -> Iterator[Tested]:
    box = np.array(list(model.domain.values()))
    for first in range(0, len(examples), _BATCH):
        batch = examples[first : first + _BATCH]
        # Batches of one size compile once.
        binaries = np.resize([x.binary for x in batch], (_BATCH, 3)).clip(*box.T)
        modes = model.modes(dict(zip(NAMES, binaries.T, strict=True)), time=TEST_TIMES).values()
        means = np.stack([mode.mean for mode in modes], axis=1)
        factors = np.stack([mode.factor for mode in modes], axis=1)
        for row, example, mean, factor in zip(rows[first:], batch, means, factors, strict=False):
            yield _tested(int(row), example, mean, factor)


def _tested(row: int, example: Example, mean: np.ndarray, factor: np.ndarray) -> Tested:
    channel, sample = known = np.nonzero(np.isfinite(example.truth))
    # The model states a phase error as an angle. As a chord it would seem to be one of amplitude.
    angle = np.outer(ORDERS / 2, np.angle(example.truth[0] * mean[0].conj()))
    error = example.truth * np.exp(-1j * angle) - mean * (1 - 1j * angle)
    error, factor = (np.concatenate([x.real, x.imag]) for x in (error[known], factor[known]))
    std = np.maximum(np.linalg.norm(factor, axis=1), 1e-150)
    directions, sizes, _ = np.linalg.svd(factor / std[:, None], full_matrices=False)
    rank = np.searchsorted(np.cumsum(sizes**2), _WHITENED * np.sum(sizes**2)) + 1
    scores = (error / std) @ directions[:, :rank] / sizes[:rank]
    # Turned back, so that each value keeps its time and mode. The mean square is that of `scores`.
    whitened = directions[:, :rank] @ scores * np.sqrt(len(error) / rank)
    time, channel = np.tile(TEST_TIMES[sample], 2), np.tile(channel, 2)
    return Tested(row, example.binary, time, channel, error, std, whitened)


def _wanted(log_scales: np.ndarray, box: np.ndarray) -> np.ndarray:
    points = lattice(len(log_scales), 3)
    # Of the clock and the (2,2) content.
    doubt = np.exp(log_scales[..., :2, :].astype(float).mean(axis=(-2, -1))).ravel()
    return most_wanted(binaries_at(box, points), doubt, (points + 1) / 2)
