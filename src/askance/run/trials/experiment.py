"""What a run file says about simulated data, for either messenger."""

import abc
import textwrap
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml

from askance.errors import InputError
from askance.files import named_path, write_whole
from askance.inference.problem import Problem
from askance.run.loading import existing_file, fit_settings
from askance.run.schema import RunFile


class Trial(NamedTuple):
    """`truth` has each sampled parameter whose true value is defined."""

    problem: Problem
    truth: dict[str, float]


class Written(NamedTuple):
    """`keys` are those of the run file that name the files written. `truth` is as a Trial's."""

    keys: dict[str, Any]
    truth: dict[str, float]
    remarks: Sequence[str] = ()


class Experiment(abc.ABC):
    """Data depend on the seed and the trial's index alone, so every setting sees the same data.

    Building one checks the run file, and does no long work. Its paths are relative to `folder`.
    """

    built_in: ClassVar[Collection[str]]  # models that are no files
    free_sizes: ClassVar[Collection[str]]  # names for one size of all the systematics

    def __init__(self, run: RunFile, folder: Path) -> None:
        self.run, self.folder = run, folder
        self._files: dict[str, Path] = {}

    def files(self) -> dict[str, Path]:
        """Every file that is read, by its path as the run file or a file within it gives it."""
        self._note_model(self.run.model)
        self._note_model(self.run.truth.get("model", {}))
        return dict(self._files)

    @abc.abstractmethod
    def describe(self) -> str:
        """Where the truth and the data come from, in a few sentences."""

    @abc.abstractmethod
    def trial(self, seed: int, index: int, setting: Mapping[str, Any]) -> Trial:
        """For the fit only, `setting` may replace `model_error` or `systematics`, or add priors."""

    def write(self, seed: int, out: Path) -> None:
        """Trial 0's data, and a `run.yaml` with its `truth` that `fit` reads as it is.

        The files of models and priors stay in place.
        """
        out.mkdir(parents=True, exist_ok=True)
        own, truth, remarks = self._write_data(seed, out)
        keys = self.run.model_dump(
            include={"model", "priors", "model_error", "systematics"}, exclude_unset=True
        )
        keys["model"] = _each(keys["model"], lambda x: x if x in self.built_in else self._whole(x))
        if "file" in self.run.priors:
            keys["priors"]["file"] = _each(self.run.priors["file"], self._whole)
        if "systematics" in keys:
            keys["systematics"] = fit_settings(self.run, self._find)[0]["systematics"]
        keys = own | {key: x for key, x in keys.items() if key not in own}
        keys |= {"truth": truth} if truth else {}
        comment = " ".join([self.describe(), *remarks, f"The seed is {seed}."])
        heading = textwrap.fill(comment, 100, initial_indent="# ", subsequent_indent="# ")
        text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, width=1000)
        write_whole(out / "run.yaml", f"{heading}\n{text}")

    def case(self, seed: int, index: int) -> int:
        """The same number for trials whose truth is one stored simulation."""
        return index

    def family(self, seed: int, index: int) -> Hashable:
        """Trials of one family share a model, and so a compilation: they are best run together."""
        return None

    @abc.abstractmethod
    def _write_data(self, seed: int, out: Path) -> Written: ...

    @abc.abstractmethod
    def _sizes(self) -> Collection[str]:
        """The parameters of the run's own systematics."""

    def _fit_settings(self, setting: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """As `fit_settings` gives them, for the run with a `setting`."""
        # Otherwise a prior for `sys_err` would win over the setting's systematics.
        replaced = (*self._sizes(), *self.free_sizes) if "systematics" in setting else ()
        added = dict(setting.get("priors", {}))
        priors = {name: x for name, x in self.run.priors.items() if name not in replaced} | added
        run = self.run.model_copy(update={**setting, "priors": priors})
        settings, from_files = fit_settings(run, self._find)
        free = [name for name in added if name in self.free_sizes]
        if free and isinstance(settings["systematics"], Mapping):
            raise InputError(
                f"the groups of systematics would replace {free[0]}. Add `systematics: 0` beside "
                "this setting's priors."
            )
        return settings, {name: x for name, x in from_files.items() if name not in replaced}

    def _find(self, name: object) -> Path:
        path = self._files[str(name)] = existing_file(self.folder, name)
        return path

    def _note_model(self, model: Any, beside: Path | None = None) -> None:
        """Its loader finds its files by itself. `beside` is the folder of a spec that names it."""
        for entry in model.values() if isinstance(model, Mapping) else [model]:
            if entry not in self.built_in:
                file = entry.rpartition(":")[0] if ".py:" in entry else entry
                self._find(beside / file if beside else file)

    def _whole(self, name: object) -> str:
        return str((self.folder / named_path(str(name))).resolve())


def _each(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: change(x) for key, x in value.items()}
    return [change(x) for x in value] if isinstance(value, list) else change(value)


def experiment_of(run: RunFile, folder: Path) -> Experiment:
    if run.photometry:
        from askance.run.trials.photometry.experiment import PhotometryExperiment

        return PhotometryExperiment(run, folder)
    from askance.run.trials.strain.experiment import StrainExperiment

    return StrainExperiment(run, folder)
