"""From a library of simulations to a spectral surrogate, and a test of it on others."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, suggest
from askance.lightcurve.simulations.library import Library
from askance.lightcurve.spectral.assessment import ABOVE_FLOOR, Judge
from askance.lightcurve.spectral.cleaning import Cleaner
from askance.lightcurve.spectral.few import FewFitter
from askance.lightcurve.spectral.fitted import Fitted
from askance.lightcurve.spectral.many import ManyFitter
from askance.lightcurve.spectral.model import SpectralModel
from askance.lightcurve.spectral.spectra import SpectralSurrogate
from askance.surrogate.assessment import Assessment, Tested
from askance.surrogate.design import Design, Folds

# Above this many rows a network is the better regression, and above this many values the only one
# that fits in memory.
MOST_KEPT_ROWS, _MOST_KEPT_VALUES = 2500, 6e7
_MOST_GRID_FOLDS = 8
_ENOUGH_TESTED, _MOST_TESTED = 150, 1000


class Outcome(NamedTuple):
    """`broken` are rows of the library. `untested` are grid axes too short to spare a value."""

    surrogate: SpectralSurrogate
    assessment: Assessment
    method: str
    broken: np.ndarray
    untested: list[str]


class Training:
    """`about` is as a SurrogateModel's, but its `time_range` may be None."""

    def __init__(
        self, library: Library, about: Mapping[str, Any], saturating: Sequence[str] = ()
    ) -> None:
        self.library, self.design = library, design_of(library, saturating)
        self.cleaner = Cleaner.of(library, about["time_range"])
        self.judge = Judge(library, self.cleaner)
        sample = library.read(self.design.sample(min(100, 4 * self.cleaner.block)))
        self.scatter = self.cleaner.scatter(sample)
        self.about = {**about, "time_range": list(self.cleaner.time_range)}

    @property
    def is_few(self) -> bool:
        values = len(self.cleaner.knot_times) * len(self.cleaner.colours.wavelengths)
        return len(self.library) <= min(MOST_KEPT_ROWS, _MOST_KEPT_VALUES / values)

    def surrogate(self, fitted: Fitted) -> SpectralSurrogate:
        return SpectralSurrogate(fitted.spectra, fitted.emulator, self.scatter, self.about)

    def untested(self) -> SpectralModel:
        """The model alone, for studies that bring their own test."""
        given = self.library, self.cleaner, self.design
        if self.is_few:
            return SpectralModel(self.surrogate(FewFitter.of(*given).fit_all()[1]))
        return SpectralModel(
            self.surrogate(ManyFitter.of(*given).fit(np.arange(len(self.design)))[0])
        )

    def run(self, say: Callable[[str], None]) -> Outcome:
        say(f"Fitting {self.design.simulations} simulations.")
        fitted, sound, tested, scheme = (self._few if self.is_few else self._many)(say)
        design, surrogate = self.design.select(sound), self.surrogate(fitted)
        scheme += (
            " The raw simulations are compared at their own times, wherever they are at least "
            f"{ABOVE_FLOOR} times the floor that replaces zeros."
        )
        wanted = self.judge.wanted(SpectralModel(surrogate), design)
        bands = [band.name for band in self.judge.bands]
        method = f"It is {fitted.regression}, from {design.simulations} simulations"
        method += f" in {len(design)} views" * (len(design) > design.simulations) + "."
        short = [axis for axis in design.stepped if len(design.values[axis]) < 4]
        return Outcome(
            surrogate,
            Assessment(scheme, design.names, bands, tested, wanted),
            method,
            self.design.without(sound),
            [design.names[axis] for axis in short],
        )

    def _few(self, say: Callable[[str], None]) -> tuple[Fitted, np.ndarray, list[Tested], str]:
        fitter, fitted, sound = FewFitter.of(self.library, self.cleaner, self.design).fit_all()
        design, tested = self.design.select(sound), []
        folds, scheme = _grid_folds(design, _MOST_GRID_FOLDS) or _shuffled_folds(design)
        for number, fold in enumerate(folds, start=1):
            say(f"Test {number} of {len(folds)}: fitting again without {len(fold)} rows.")
            tested += self._test(fitter.fit(np.delete(sound, fold)), sound[fold])
        return fitted, sound, tested, scheme

    def _many(self, say: Callable[[str], None]) -> tuple[Fitted, np.ndarray, list[Tested], str]:
        fitter, design = ManyFitter.of(self.library, self.cleaner, self.design), self.design
        rows, tested = np.arange(len(design)), []
        if on_grid := _grid_folds(design, 2):
            fitted, is_broken = fitter.fit(rows)
            sound, (folds, scheme) = rows[~is_broken[rows]], on_grid
            for number, fold in enumerate(folds, start=1):
                say(f"Test {number} of {len(folds)}: fitting again without {len(fold)} rows.")
                model = fitter.fit(np.setdiff1d(sound, fold))[0]
                tested += self._test(model, np.intersect1d(sound, fold))
            return fitted, sound, tested, scheme
        fold = design.sample(min(len(design) // 10, _MOST_TESTED), seed=1)
        fitted, is_broken = fitter.fit(design.without(fold))
        scheme = f"{design.select(fold).simulations} whole simulations were kept out of this model."
        tested = self._test(fitted, fold[~is_broken[fold]])
        return fitted, rows[~is_broken[rows]], tested, scheme

    def _test(self, fitted: Fitted, rows: np.ndarray) -> list[Tested]:
        rows = rows[self.design.select(rows).sample(_MOST_TESTED)]
        return self.judge.test(SpectralModel(self.surrogate(fitted)), rows)


def design_of(library: Library, saturating: Sequence[str]) -> Design:
    for name in saturating:
        if name not in library.names:
            raise InputError(f"saturating: there is no {name!r}. {suggest(name, library.names)}")
    points = library.parameters
    for name, column in zip(library.names, points.T, strict=True):
        if len(np.unique(column)) < 3:
            raise InputError(
                f"{library.source}: {name} has only two values, so the error between them cannot "
                "be measured. Simulate a third, or train a model for each value."
            )
    ends = np.array([points.min(axis=0), points.max(axis=0)])
    if library.domain is not None:
        ends = np.transpose([library.domain[name] for name in library.names])
    return Design(library.names, points, library.simulation, ends, library.angle, tuple(saturating))


def _grid_folds(design: Design, most: int) -> tuple[Folds, str] | None:
    """Interior values, spread over the axes that keep one more for the fit's own use."""
    by_axis = {i: design.value_folds(i) for i in design.between_simulations if i in design.stepped}
    by_axis = {axis: folds for axis, folds in by_axis.items() if len(folds) > 1}
    if not by_axis:
        return None
    counts = dict.fromkeys(by_axis, 0)
    for _ in range(min(most, sum(map(len, by_axis.values())))):
        counts[min((i for i in counts if counts[i] < len(by_axis[i])), key=counts.__getitem__)] += 1
    folds, words = [], []
    for axis, count in counts.items():
        chosen = ((np.arange(count) + 0.5) * len(by_axis[axis]) / max(count, 1)).astype(int)
        folds += [by_axis[axis][i] for i in chosen]
        values = ", ".join(f"{x:.4g}" for x in design.values[axis][1:-1][chosen])
        words += [f"{design.names[axis]} = {values}"] * bool(count)
    return folds, (
        f"The whole training was repeated without each of these grid values: {'; '.join(words)}. "
        "That doubles a gap, so the finished model is more accurate than these figures."
    )


def _shuffled_folds(design: Design) -> tuple[Folds, str]:
    parts = max(6, math.ceil(design.simulations / _ENOUGH_TESTED))
    folds = design.shuffled_folds(parts, seed=1)
    folds = folds[: math.ceil(_ENOUGH_TESTED * parts / design.simulations - 0.2)]
    count = design.select(np.concatenate(folds)).simulations
    return folds, (
        f"The whole training was repeated without one part in {parts} of the simulations, each "
        f"whole, until {count} had been tested. The finished model uses all of them."
    )
