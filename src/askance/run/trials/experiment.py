"""What a run file says about simulated data, for either messenger."""

import abc
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from askance.inference.problem import Problem
from askance.run.schema import RunFile


class Trial(NamedTuple):
    """`truth` has each sampled parameter whose true value is defined."""

    problem: Problem
    truth: dict[str, float]


class Experiment(abc.ABC):
    """Data depend on the seed and the trial's index alone, so every setting sees the same data.

    Building one checks the run file, and does no long work. Its paths are relative to `folder`.
    """

    def __init__(self, run: RunFile, folder: Path) -> None:
        self.run, self.folder = run, folder

    @abc.abstractmethod
    def files(self) -> dict[str, Path]:
        """Every file that is read, by its path as the run file or a file within it gives it."""

    @abc.abstractmethod
    def describe(self) -> str:
        """Where the truth and the data come from, in a few sentences."""

    @abc.abstractmethod
    def trial(self, seed: int, index: int, setting: Mapping[str, Any]) -> Trial:
        """For the fit only, `setting` may replace `model_error` or `systematics`, or add priors."""

    @abc.abstractmethod
    def write(self, seed: int, out: Path) -> None:
        """Trial 0's data, and a `run.yaml` with its `truth` that `fit` reads as it is."""

    def case(self, seed: int, index: int) -> int:
        """The same number for trials whose truth is one stored simulation."""
        return index

    def family(self, seed: int, index: int) -> Hashable:
        """Trials of one family share a model, and so a compilation: they are best run together."""
        return None


def experiment_of(run: RunFile, folder: Path) -> Experiment:
    if run.photometry:
        from askance.run.trials.photometry.experiment import PhotometryExperiment

        return PhotometryExperiment(run, folder)
    from askance.run.trials.strain.experiment import StrainExperiment

    return StrainExperiment(run, folder)
