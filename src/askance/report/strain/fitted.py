"""All that the figures ask of a strain term, as plain arrays. No other module looks inside one."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jax import Array

from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.term import StrainTerm
from askance.gw.waveform.axes import MODES, SOLAR_MASS, TIMES, total_mass
from askance.gw.waveform.model import BinaryModel
from askance.inference.model_error import CHANNELS
from askance.inference.parameters import evaluate
from askance.inference.target import Point

_RINGDOWN = 100.0  # M


class Envelopes(NamedTuple):
    """r h / M at `time` (N,) in M: each mode's amplitude (7, N), and its error by channel."""

    time: np.ndarray
    modes: list[tuple[int, int]]
    amplitude: np.ndarray
    errors: dict[str, np.ndarray]


class Sizes(NamedTuple):
    """A systematic error's standard deviations (2, F), of amplitude and of phase."""

    name: str
    frequency: np.ndarray
    sizes: np.ndarray


class _Strain(NamedTuple):
    likelihood: DenseLikelihood

    def __call__(self, point: Point) -> Array:
        return self.likelihood.signal.strain(point, self.likelihood.frequency)


class _Overview(NamedTuple):
    """S_w / S_n, when (2,2) enters the band, and the arrivals: together, to compile once."""

    likelihood: DenseLikelihood

    def __call__(self, point: Point) -> tuple[Array, Array, Array]:
        likelihood = self.likelihood
        entry = likelihood.signal.modes(point, likelihood.frequency[:1]).time[0, 0]
        excess = likelihood.excess_noise(likelihood.frozen or point)
        return excess, entry, likelihood.signal.arrivals(point)


class FittedStrain:
    """A term with its posterior. Row `best` of the samples is the best fit."""

    def __init__(self, term: StrainTerm, samples: Mapping[str, np.ndarray], best: int) -> None:
        self._term, self._samples, self._best = term, samples, best
        self.segment, self.count = term.segment, len(samples["geocent_time"])
        self.form, self.is_frozen = term.path.whole.form, bool(term.path.whole.frozen)
        # A user's waveform states no error, and need not end at its peak. The mass is in seconds.
        self.surrogate = term.model if isinstance(term.model, BinaryModel) else None
        self.mass = SOLAR_MASS * float(total_mass(self._point(best))) if self.surrogate else None
        # (D, 2), in seconds from the trigger, where only these times were fitted.
        self.window = None if term.times is None else term.times[:, [0, -1]]

    def strain(self, row: int) -> np.ndarray:
        """(D, F), at one of the samples."""
        return np.asarray(evaluate(_Strain(self._term.path.dense), self._point(row)))

    @cached_property
    def best_strain(self) -> np.ndarray:
        return self.strain(self._best)

    @property
    def excess_noise(self) -> np.ndarray:
        """S_w / S_n, (D, F), with every direction of the error."""
        return self._overview[0]

    @property
    def arrivals(self) -> np.ndarray:
        """When the best fit's peak reaches each detector, in seconds from the trigger."""
        return self._overview[2]

    def distortions(self) -> list[Sizes]:
        medians = {name: np.median(values) for name, values in self._samples.items()}
        band = self.segment.frequency
        frequency, found = np.geomspace(band[0], band[-1], 200), []
        for x in self._term.path.dense.distortions:
            count, name = len(x.nodes), x.name
            curves = np.asarray(x.sizes(medians))[..., None] * x.basis(frequency)
            blocks = x.correlation[:count, :count], x.correlation[count:, count:]
            variance = np.einsum("pcf,pcd,pdf->pf", curves, blocks, curves)
            if self.surrogate and len(x.components) < len(MODES):
                name = " ".join("({},{})".format(*MODES[j]) for j in x.components)
            found.append(Sizes(name, frequency, np.sqrt(variance)))
        return found

    def envelopes(self) -> Envelopes:
        """From where (2,2) enters the band, or a few cycles before the peak if that is earlier."""
        assert self.surrogate and self.mass
        first = np.clip(self._overview[1] / self.mass, TIMES[0], -3 * _RINGDOWN)
        time = 30 * np.sinh(np.linspace(np.arcsinh(first / 30), np.arcsinh(_RINGDOWN / 30), 512))
        time, model = time.clip(min=TIMES[0]), self.surrogate
        binary = {name: self._samples[name][self._best] for name in model.domain}
        by_channel = {name: model.modes(binary, time, channels=[name]) for name in CHANNELS}
        modes = by_channel[CHANNELS[0]]
        errors = {k: np.array([x.std for x in each.values()]) for k, each in by_channel.items()}
        return Envelopes(time, list(modes), np.abs([x.mean for x in modes.values()]), errors)

    @cached_property
    def _overview(self) -> list[np.ndarray]:
        found = evaluate(_Overview(self._term.path.whole), self._point(self._best))
        return [np.asarray(x) for x in found]

    def _point(self, row: int) -> dict:
        return {name: np.asarray(values[row], float) for name, values in self._samples.items()}
