"""The trials of a run with photometry: drawing the data, and the problem that fits them."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located
from askance.files import write_whole
from askance.gaussian import Prediction
from askance.inference.findings import Finding, count
from askance.inference.model_error import ModelError
from askance.inference.problem import Problem
from askance.inference.sampling import best_fit
from askance.lightcurve.catalogue import BUILT_IN, load_model
from askance.lightcurve.likelihood import PhotometryLikelihood
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.photometry_times import to_mjd
from askance.lightcurve.selection import Spellings, detection_limits
from askance.lightcurve.spectral.model import SpectralModel
from askance.lightcurve.systematics import FREE_SIGMA_NAMES
from askance.lightcurve.term import PhotometryTerm
from askance.precision import in_float64
from askance.run.loading import section_problem
from askance.run.photometry_files import section_photometry
from askance.run.schema import RunFile, validated
from askance.run.trials.experiment import Experiment, Trial, Written
from askance.run.trials.photometry.cadence import ERROR_FLOOR, Cadence, Survey
from askance.run.trials.photometry.draws import draw_point
from askance.run.trials.photometry.padding import PaddedTerm
from askance.run.trials.photometry.sources import source_of
from askance.run.trials.photometry.truths import distortion

# Keeps the data apart from the random numbers of a sampler with the same seed.
_STREAM = 170817
_DATA, _MODEL = "photometry.csv", "model.h5"


class Simulated(NamedTuple):
    """`data` has every row of the cadence, and the truth is known at those `kept`."""

    data: Photometry
    kept: np.ndarray
    point: dict[str, float]
    family: Hashable


class PhotometryExperiment(Experiment):
    built_in, free_sizes = BUILT_IN, FREE_SIGMA_NAMES

    @in_float64
    def __init__(self, run: RunFile, folder: Path) -> None:
        super().__init__(run, folder)
        assert run.photometry
        self._problems: dict[tuple[Hashable, str], Problem] = {}
        self._last: tuple[tuple[int, int], Simulated] | None = None
        # What a detection limit hides becomes an upper limit, so no density is truncated.
        self._section = run.photometry.model_copy(update={"detection_limit": None})
        self._table, floor = self._rows()
        with located("model"):
            self._model = load_model(run.model, folder)
        self._base = self._bound(None, {})
        self._term = _term_of(self._base)
        self._spelling = Spellings(self._table.band.tolist(), self._section.band_names or {})

        rows, limit = self._term.data, run.photometry.detection_limit
        with located("photometry.detection_limit"):
            if limit is not None and (
                self._section.survey or isinstance(self._section.noise, float)
            ):
                raise InputError("this has no effect with a `survey` or a constant `noise`.")
            if isinstance(limit, Mapping):
                limit = {self._spelling(name): x for name, x in limit.items()}
            limits = detection_limits(rows, limit)
        with located("photometry.noise"):
            self.cadence = Cadence.of(rows, self._section.noise, limits, floor)
        self.source = source_of(run.truth, folder, self._base, self.cadence.depth)

    def files(self) -> dict[str, Path]:
        if "training" in self.run.truth:
            self._find(self.run.truth["training"])
        return super().files() | self.source.truths.files()

    @in_float64
    def describe(self) -> str:
        section, source, rows = self._section, self.source, self.cadence.rows
        sentences = [source.truths.describe()]
        if source.given:
            values = ", ".join(f"{name} = {x:g}" for name, x in source.given.items())
            sentences.append(f"It has {values}.")
        sentences.append("Whatever is not given is drawn from the priors.")
        if source.has_systematics and self._term.has_systematics:
            sentences += ["Systematics are drawn too.", self._term.systematics.description]
        if source.distortion:
            sentences.append(f"A smooth distortion of {source.distortion:g} mag RMS is added.")
        if isinstance(section.noise, float):
            noise = f"errors of {section.noise:g} mag"
        elif section.noise:
            noise = "the depths that its errors imply"
        else:
            noise = "its depths" if section.survey else "its errors and limits"
        points = f"{count(len(rows), 'point')} in {count(len(set(rows.band)), 'band')}"
        origin = "its files" if isinstance(section.file, list) else section.file or "a survey"
        sentences.append(f"The data are the {points} of {origin}, with {noise}.")
        return " ".join(sentences)

    @in_float64
    def case(self, seed: int, index: int) -> int:
        row = self.source.truths.case(seed, index).row
        return index if row is None else row

    @in_float64
    def family(self, seed: int, index: int) -> Hashable:
        return self.source.truths.case(seed, index).family

    @in_float64
    def trial(self, seed: int, index: int, setting: Mapping[str, Any]) -> Trial:
        data, kept, point, family = self.simulate(seed, index)
        whole, depths = self._bound(family, setting), int(self.cadence.has_depth.sum())
        term = _term_of(whole)
        # Those of the cadence say nothing about this trial.
        notes = [x for x in whole.notes if "only upper limits" not in x.text]
        notes += [Finding("note", text) for text in _left_out(kept)]
        problem = replace(whole, terms=[PaddedTerm.of(term, data, kept, depths)], notes=notes)
        if ModelError.of(setting.get("model_error", self.run.model_error)).frozen is True:
            term = term.frozen_at(best_fit(problem))
            problem = replace(problem, terms=[PaddedTerm.of(term, data, kept, depths)])
        return Trial(problem, self._truth(whole, point))

    @in_float64
    def unpadded(self, seed: int, index: int) -> Trial:
        """A trial with the run's own settings, as an ordinary problem that a report can show."""
        data, kept, point, family = self.simulate(seed, index)
        settings, from_files = self._fit_settings({})
        curves = self._curves(data.select(kept))
        section = self._section.model_copy(
            update={"bands": None, "band_names": None, "band_curves": curves}
        )
        model = self.source.truths.model(family) or self._model
        problem = section_problem(
            section, data.select(kept), model, self._find, settings | {"file_priors": from_files}
        )
        return Trial(problem, self._truth(self._base, point))

    @in_float64
    def simulate(self, seed: int, index: int) -> Simulated:
        """The last is kept, since each setting asks for it again and a simulator may be slow."""
        if self._last and self._last[0] == (seed, index):
            return self._last[1]
        source, streams = self.source, np.random.default_rng([seed, index, _STREAM]).spawn(5)
        case = source.truths.case(seed, index)
        given = {**source.given, **case.values}
        point = draw_point(self._base, given, streams[0]) | given
        curve = source.truths.light_curve(case, point)
        mean, offset = np.asarray(curve.mean), _draw(curve, streams[1])
        if source.has_systematics:
            values = {name: np.asarray(point[name]) for name in self._term.systematics.parameters}
            offset += _draw(_systematics(self._term.log_likelihood, values), streams[2])
        if source.distortion:
            with located("truth.distortion"):
                mean = mean + distortion(self._term.rows, source.distortion, streams[3])
        if not (kept := ~np.isnan(mean)).any():
            raise InputError("truth: the simulation has no light curve at any of the data's times.")
        noise = streams[4].standard_normal(len(mean))
        data = self.cadence.observe(np.where(kept, mean, 0), offset, noise)
        self._last = (seed, index), Simulated(data, kept, point, case.family)
        return self._last[1]

    @in_float64
    def _write_data(self, seed: int, out: Path) -> Written:
        data, kept, point, family = self.simulate(seed, 0)
        if ((data := data.select(kept)).mag <= 0).any():
            raise InputError("truth: the source is brighter than magnitude 0. Check its distance.")
        write_whole(out / _DATA, data.to_csv())
        section: dict[str, Any] = {"file": _DATA, "trigger_time": float(self._term.trigger_mjd)}
        if self._section.time_range:
            section["time_range"] = self._section.time_range
        if curves := self._curves(data):
            section["band_curves"] = {name: self._whole(x) for name, x in curves.items()}
        keys: dict[str, Any] = {"photometry": section}
        if isinstance(held_out := self.source.truths.model(family), SpectralModel):
            held_out.surrogate.save(out / _MODEL, {})
            keys["model"] = _MODEL
        return Written(keys, self._truth(self._base, point), _left_out(kept))

    def _sizes(self) -> tuple[str, ...]:
        return self._term.systematics.parameters

    def _curves(self, data: Photometry) -> dict[str, str]:
        """Those that `data` use, under the names that they have there."""
        curves = {self._spelling(k): x for k, x in (self._section.band_curves or {}).items()}
        return {str(name): file for name, file in curves.items() if name in data.band}

    def _rows(self) -> tuple[Photometry, float]:
        """The rows before any cut, and the least error of those that have a depth."""
        section = self._section
        if (section.file is None) == (section.survey is None):
            raise InputError("photometry: give either a `file` or a `survey`.")
        if section.survey is None:
            return section_photometry(section, self._find), ERROR_FLOOR
        if unused := list(section.given()):
            raise InputError(f"photometry.{unused[0]}: this is for a `file`, and not a `survey`.")
        with located("photometry.trigger_time"):
            trigger = to_mjd(section.trigger_time)
        with located("photometry.survey"):
            survey = validated(Survey, section.survey, None)
            return survey.rows(trigger, section.noise), survey.error_floor

    def _bound(self, family: Hashable, setting: Mapping[str, Any]) -> Problem:
        """The fit that `setting` asks for, on every row of the cadence."""
        if (key := (family, repr(setting))) in self._problems:
            return self._problems[key]
        settings, from_files = self._fit_settings(setting)
        settings["file_priors"] = from_files
        with located("model_error"):
            # The best fit is each trial's own.
            if (error := ModelError.of(settings["model_error"])).frozen is True:
                settings["model_error"] = replace(error, frozen=False)
        model = (None if family is None else self.source.truths.model(family)) or self._model
        problem = section_problem(self._section, self._table, model, self._find, settings)
        self._problems = {k: x for k, x in self._problems.items() if k[0] in (None, family)}
        self._problems[key] = problem
        return problem

    def _truth(self, problem: Problem, point: Mapping[str, float]) -> dict[str, float]:
        """A size of the systematics is true only if they were drawn, and as this fit has them."""
        defined = [*self.source.truths.reads, *["luminosity_distance"] * bool(problem.derivations)]
        drawn, fitted = self._term.systematics, _term_of(problem).systematics
        if self.source.has_systematics and drawn.description == fitted.description:
            defined += drawn.parameters
        return {
            name: point[name]
            for name in problem.priors.sampled
            if name in defined and name in point
        }


def _term_of(problem: Problem) -> PhotometryTerm:
    (term,) = problem.terms
    assert isinstance(term, PhotometryTerm)
    return term


def _systematics(likelihood: PhotometryLikelihood, values: Mapping[str, Any]) -> Prediction:
    """In magnitudes, as the likelihood has them."""
    sigma: Any = np.asarray(likelihood.systematics(values))
    smooth = np.hstack([np.zeros((len(sigma), 0)), *(x(values) for x in likelihood.correlations)])
    white = sigma**2 * (1 - np.sum(smooth**2, axis=1))
    return Prediction(0 * sigma, white, sigma[:, None] * smooth)


def _draw(error: Prediction, random: np.random.Generator) -> np.ndarray:
    white = np.sqrt(np.maximum(error.variance, 0)) * random.standard_normal(len(error.variance))
    return white + np.asarray(error.factor) @ random.standard_normal(error.factor.shape[1])


def _left_out(kept: np.ndarray) -> list[str]:
    text = f"Left out: {count(int(np.sum(~kept)), 'point')} at which the simulation is not known."
    return [] if kept.all() else [text]
