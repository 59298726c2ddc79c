"""All that the figures ask of a strain term, as plain arrays. No other module looks inside one."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jax.tree_util import Partial

from askance.arrays import in_numpy, on_host
from askance.gw.likelihood.dense import evaluator
from askance.gw.term import StrainTerm
from askance.gw.waveform.axes import MODES, SOLAR_MASS, TIMES, total_mass
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.signal import Signal
from askance.inference.model_error import CHANNELS

DRAWS = 128  # of the signal, for its band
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


class FittedStrain:
    """A term with its posterior. Row `best` of the samples is the best fit."""

    def __init__(self, term: StrainTerm, samples: Mapping[str, np.ndarray], best: int) -> None:
        self._term, self._samples, self._best = term, samples, best
        self.segment, self.count = term.segment, len(samples["geocent_time"])
        self._whole = term.path.whole
        self.form, self.is_frozen = self._whole.form, bool(self._whole.frozen)
        # A user's waveform states no error, and need not end at its peak. The mass is in seconds.
        self.surrogate = term.model if isinstance(term.model, BinaryModel) else None
        self.mass = SOLAR_MASS * float(total_mass(self._point(best))) if self.surrogate else None
        # (D, 2), in seconds from the trigger, where only these times were fitted.
        self.window = None if term.times is None else term.times[:, [0, -1]]

    def strain(self, row: int) -> np.ndarray:
        """(D, F), at one of the samples."""
        dense = self._term.path.dense
        strain = Partial(Signal.strain, dense.signal, frequency=dense.frequency)
        return evaluator(dense, DRAWS)(strain, self._point(row))

    @cached_property
    def best_strain(self) -> np.ndarray:
        return self.strain(self._best)

    @cached_property
    def excess_noise(self) -> np.ndarray:
        """S_w / S_n, (D, F), with every direction of the error."""
        return in_numpy(self._whole.excess_noise, self._whole.frozen or self._point(self._best))

    @property
    def arrivals(self) -> np.ndarray:
        """When the best fit's peak reaches each detector, in seconds from the trigger."""
        return in_numpy(self._whole.signal.arrivals, self._point(self._best))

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
        best = self._point(self._best)
        entry = in_numpy(self._whole.signal.modes, best, self.segment.frequency[:1]).time[0, 0]
        first = np.clip(entry / self.mass, TIMES[0], -3 * _RINGDOWN)
        time = 30 * np.sinh(np.linspace(np.arcsinh(first / 30), np.arcsinh(_RINGDOWN / 30), 512))
        time, table = time.clip(min=TIMES[0]), self.surrogate.in_time
        modes = in_numpy(table, best, time)
        errors = {
            name: np.sqrt(on_host(table.with_channels([name])).variance(modes)) for name in CHANNELS
        }
        return Envelopes(time, list(MODES), np.abs(modes.values.value), errors)

    def _point(self, row: int) -> dict:
        return {name: np.asarray(values[row], float) for name, values in self._samples.items()}
