"""True light curves from stored simulations, none of which is in the model that is fitted to it."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import InputError
from askance.files import named_path
from askance.gaussian import Prediction
from askance.inference.findings import count
from askance.lightcurve import observer
from askance.lightcurve.bands import as_band
from askance.lightcurve.model import NO_FLUX, LightCurveModel, Rows
from askance.lightcurve.simulations.formats import matching_paths
from askance.lightcurve.simulations.library import Library
from askance.lightcurve.spectral.assessment import ABOVE_FLOOR
from askance.lightcurve.spectral.cleaning import Cleaner
from askance.lightcurve.spectral.training import design_of
from askance.run.train.light_curves.sources import library_of
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.light_curves.training import training_of
from askance.run.train.simulator import Job
from askance.run.trials.photometry.simulators import apparent, through_bands
from askance.run.trials.photometry.truths import Case, Truths, Values, exact
from askance.surrogate.design import Design

# Scattered simulations are left out in this many parts.
_FOLDS = 10
# Of a grid's axis: its two ends, and one for the training's own use, must remain.
_FEWEST_VALUES = 4


class StoredTruths(Truths):
    """`allowed` says which rows of a table of parameters lie within the priors.

    With `separate`, the truths are those simulations, and are fitted with the run's own model.
    """

    def __init__(
        self,
        spec: LightCurveSpec,
        name: str,
        folder: Path,
        separate: tuple[str, Path] | None,
        rows: Rows,
        depth: np.ndarray,
        allowed: Callable[[tuple[str, ...], np.ndarray], np.ndarray],
    ) -> None:
        self._spec, self._name, self._folder, self._separate = spec, name, folder, separate
        self._rows, self._depth, self._allowed = rows, depth, allowed
        self._model: tuple[Hashable, LightCurveModel] | None = None

    @cached_property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self._library.names, *observer.DOMAIN)

    def describe(self) -> str:
        simulations = count(len({row for row, _ in self._cases}), "simulation")
        if self._separate:
            text = f"{simulations} of {self._separate[0]} that lie within the priors and are not"
            text += f" among those of {self._name}"
        elif self._design.is_grid:
            text = f"{simulations} of {self._name} that lie within the priors and inside the grid."
            text += " It is fitted with a model trained without its whole value of one parameter"
        else:
            text = f"{simulations} of {self._name} that lie within the priors. It is fitted with a"
            text += f" model trained without the one part in {_FOLDS} that holds it"
        return (
            f"The truth is one of the {text}. Points are left out where it has no times, or too "
            "little light to be trusted."
        )

    def files(self) -> dict[str, Path]:
        entries = [(x, self._folder, Path(self._name).parent) for x in self._spec.simulations or ()]
        entries += [(*self._separate, Path())] if self._separate else []
        found = {}
        for entry, folder, prefix in entries:
            is_absolute = named_path(entry).is_absolute()
            for path in matching_paths(entry, folder):
                found[str(path if is_absolute else prefix / path.relative_to(folder))] = path
        return found

    def case(self, seed: int, index: int) -> Case:
        """Every case comes up once before any comes up again."""
        turn, place = divmod(index, len(self._cases))
        order = np.random.default_rng([seed, turn, 1]).permutation(len(self._cases))
        row, family = self._cases[order[place]]
        values = zip(self._library.names, self._library.parameters[row].tolist(), strict=True)
        return Case(dict(values), family, row)

    def model(self, family: Hashable) -> LightCurveModel | None:
        if self._separate:
            return None
        if self._model is None or self._model[0] != family:
            self._model = family, training_of(self._spec, self.without(family)).untested()
        return self._model[1]

    def without(self, family: Hashable) -> Library:
        """What a family's model is trained on. Its domain stays that of all the simulations."""
        keep = np.ones(len(self._library), dtype=bool)
        keep[self._folds[family]] = False
        ends = map(tuple, self._design.ends.T.tolist())
        domain = dict(zip(self._library.names, ends, strict=True))
        return replace(self._library.select(keep), domain=domain)

    def light_curve(self, case: Case, point: Values) -> Prediction:
        point = {**observer.DEFAULTS, **point}
        library, cleaner = self._library, self._cleaner
        raw = library.read(np.array([case.row]))
        floor = cleaner.floor(raw)[0][:, None] * cleaner.colours.wavelengths
        days = np.asarray(observer.source_days(point, self._rows.time))
        bands = [as_band(band) for band in self._rows.band]
        steps = np.arange(len(library.times))
        place = np.interp(np.log(np.maximum(days, 1e-30)), np.log(library.times), steps)
        before = np.minimum(place.astype(int), len(steps) - 2)

        def seen(flux: np.ndarray) -> np.ndarray:
            early, late = (
                through_bands(flux[x], cleaner.colours, bands, point, library.source)
                for x in (before, before + 1)
            )
            return apparent(early + (place - before) * (late - early), point)

        magnitudes, faintest = seen(np.maximum(raw[0], 0)), seen(ABOVE_FLOOR * floor)
        # A Monte Carlo run says only that such a point is faint, which is enough for a limit.
        is_unknown = (magnitudes > faintest) & (faintest < self._depth + 1)
        is_unknown |= (days < library.times[0]) | (days > cleaner.last_times(raw)[0])
        return exact(np.select([days <= 0, is_unknown], [NO_FLUX, np.nan], magnitudes))

    def _read(self, spec: LightCurveSpec, folder: Path) -> Library:
        return library_of(spec, Job(folder))[0]

    @cached_property
    def _trained(self) -> Library:
        return self._read(self._spec, self._folder)

    @cached_property
    def _library(self) -> Library:
        if not self._separate:
            return self._trained
        entry, folder = self._separate
        return self._read(self._spec.model_copy(update={"simulations": [entry]}), folder)

    @cached_property
    def _cleaner(self) -> Cleaner:
        span: Any = self._spec.time_range
        return Cleaner.of(self._library, span)

    @cached_property
    def _design(self) -> Design:
        return design_of(self._library, self._spec.saturating)

    @cached_property
    def _folds(self) -> dict[Hashable, np.ndarray]:
        design = self._design
        if not design.is_grid:
            return dict(enumerate(design.shuffled_folds(_FOLDS, seed=0)))
        return {
            (design.names[axis], float(design.points[fold[0], axis])): fold
            for axis in design.between_simulations
            if len(design.values[axis]) >= _FEWEST_VALUES
            for fold in design.value_folds(axis)
        }

    @cached_property
    def _cases(self) -> list[tuple[int, Hashable]]:
        """Rows of the library, each with a family that it is left out of."""
        library = self._library
        usable = self._allowed(library.names, library.parameters)
        cases: list[tuple[int, Hashable]] = []
        if self._separate:
            if set(self._trained.names) != set(library.names):
                raise InputError(
                    f"truth.simulations: these have the parameters {', '.join(library.names)}, "
                    f"and {self._name} has {', '.join(self._trained.names)}."
                )
            known = self._trained.parameters[
                :, [self._trained.names.index(x) for x in library.names]
            ]
            for row in np.flatnonzero(usable).tolist():
                if not np.isclose(known, library.parameters[row]).all(axis=1).any():
                    cases.append((row, None))
        else:
            design = self._design
            for axis in design.between_simulations if design.is_grid else ():
                if len(values := design.values[axis]) > 2:
                    usable &= ~np.isin(design.points[:, axis], values[[0, -1]])
            for family, fold in self._folds.items():
                cases += [(row, family) for row in fold[usable[fold]].tolist()]
        if not cases:
            raise InputError(
                "truth: no simulation that can be held out lies within the priors, at the values "
                "that `truth` and `priors` fix. On a grid it must be an interior one."
            )
        return cases
