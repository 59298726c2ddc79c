"""The trials of a run with strain: a true signal in the Gaussian noise of its detectors."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from askance.errors import located
from askance.gw.data.strain import Strain
from askance.gw.distortions.systematics_groups import WAVEFORMS
from askance.gw.parameters import stated_priors
from askance.gw.problem import strain_problem
from askance.gw.waveform.catalogue import BUILT_IN, load_binary_model
from askance.gw.waveform.model import BinaryModel
from askance.inference.findings import Finding
from askance.inference.model_error import ModelError
from askance.inference.priors import Priors
from askance.precision import in_float64
from askance.run.schema import RunFile
from askance.run.strain import load_calibration
from askance.run.trials.experiment import Experiment, Trial, Written
from askance.run.trials.strain.observatory import Observatory, trigger_for
from askance.run.trials.strain.signal import TrueSignal
from askance.run.trials.strain.simulator import FreshWaveforms
from askance.run.trials.strain.truth import Asked, Nature
from askance.run.trials.strain.writing import write_strain

# They end each seed, which keeps the draws apart from each other and from the sampler's.
_SIGNAL, _NOISE = 7001, 7002
_SIMULATED = Finding("warning", "These are not real data: signal and noise are simulated.")


class StrainExperiment(Experiment):
    built_in, free_sizes = BUILT_IN, WAVEFORMS.free_names

    @in_float64
    def __init__(self, run: RunFile, folder: Path) -> None:
        super().__init__(run, folder)
        assert run.strain
        self._settings = self.settings({})
        priors, systematics = self._settings["priors"], self._settings["systematics"]
        with located("model"):
            self._model = load_binary_model(run.model, folder)
        with located("model_error"):
            ModelError.of(run.model_error)
        asked, stated = Asked.of(run.truth, folder, self._find), stated_priors(priors)
        self._calibration = load_calibration(run.strain, self._find)
        trigger = trigger_for(run.strain, stated, asked.given)
        self.observatory = Observatory.of(run.strain, self._find, trigger)
        blank = self.observatory.conditioned(self.observatory.record(0.0, [_NOISE]))
        self.nature = Nature(asked, blank, self._model, stated, systematics, self._calibration)
        # The settings of one trial come in a row, and a simulator may be slow.
        self.simulate = lru_cache(maxsize=1)(self._simulate)

    def files(self) -> dict[str, Path]:
        if isinstance(source := self.nature.asked.source, FreshWaveforms):
            beside = Path(self.run.truth["training"]).parent
            self._note_model(source.spec.simulator, beside)
            if source.is_base:
                self._note_model(source.spec.base, beside)
        return super().files()

    def settings(self, setting: Mapping[str, Any]) -> dict[str, Any]:
        """`priors`, `model_error` and `systematics`, with their files read."""
        settings, from_files = self._fit_settings(setting)
        return settings | {"priors": from_files | settings["priors"]}

    def describe(self) -> str:
        given, snr, source, has_systematics = self.nature.asked
        budget = self.nature.budget
        errors = ["its own error"] * (source is None and isinstance(self._model, BinaryModel))
        errors += ["the systematics"] * (
            has_systematics and bool(budget.is_default or budget.groups)
        )
        if source is None:
            truth = self._model.name
        elif isinstance(source, FreshWaveforms):
            truth = f"a fresh run of the simulator of {self.run.truth['training']}"
            truth += f", completed by {source.reference.name} if it is not whole" * source.is_base
        else:
            truth = f"the mean of {source.name}"
        truth += f", with a draw of {' and of '.join(errors)}" * bool(errors)
        drawn = "Its parameters are drawn from the priors"
        drawn += f", given an optimal signal-to-noise ratio of {snr:g}" if snr else ""
        drawn += f", except {', '.join(given)}" * bool(given)
        noise = "; ".join(f"{k}, {x.source}" for k, x in self.observatory.spectra.items())
        text = f"The true signal is {truth}. {drawn}. The noise is Gaussian: {noise}."
        if self._calibration:
            text += f" Calibration errors are drawn for {', '.join(self._calibration)}."
        return text

    @in_float64
    def trial(self, seed: int, index: int, setting: Mapping[str, Any]) -> Trial:
        true, series = self.simulate(seed, index)
        settings = self.settings(setting)
        data = self.observatory.conditioned(series)
        problem = strain_problem(
            data, self._model, **settings, calibration=self._calibration, round_sizes=True
        )
        has_same_systematics = settings["systematics"] == self._settings["systematics"]
        truth = self._truth(true, problem.priors, has_same_systematics)
        record, notes = {**problem.record, "truth": truth}, [_SIMULATED, *problem.notes]
        return Trial(replace(problem, record=record, notes=notes), truth)

    @in_float64
    def _write_data(self, seed: int, out: Path) -> Written:
        assert self.run.strain
        true, series = self.simulate(seed, 0)
        calibration = {name: self._find(x) for name, x in self.run.strain.calibration.items()}
        section = write_strain(out, self.observatory, series, calibration)
        return Written({"strain": section}, self._truth(true, self.nature.priors, True))

    @in_float64
    def _simulate(self, seed: int, index: int) -> tuple[TrueSignal, dict[str, Strain]]:
        nature = self.nature
        true = nature.draw((seed, index, _SIGNAL))
        signal = true.series(self.observatory, nature.segment.frequency[0], nature.band)
        return true, self.observatory.record(signal, (seed, index, _NOISE))

    def _truth(
        self, true: TrueSignal, priors: Priors, has_same_systematics: bool
    ) -> dict[str, float]:
        """A size of the systematics is true only of the very errors that were drawn with it."""
        defined = self.nature.defined - set(() if has_same_systematics else self._sizes())
        return {x: true.point[x] for x in priors.sampled if x in defined and x in true.point}

    def _sizes(self) -> tuple[str, ...]:
        return self.nature.budget.parameters
