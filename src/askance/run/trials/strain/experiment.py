"""The trials of a run with strain: a true signal in the Gaussian noise of its detectors."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from askance.errors import located
from askance.gw.data.strain import Strain
from askance.gw.parameters import stated_priors
from askance.gw.problem import strain_problem
from askance.gw.waveform.catalogue import BUILT_IN, load_binary_model
from askance.gw.waveform.model import BinaryModel
from askance.inference.findings import Finding
from askance.inference.model_error import ModelError
from askance.precision import in_float64
from askance.run.loading import existing_file, fit_settings
from askance.run.schema import RunFile
from askance.run.strain import load_calibration
from askance.run.trials.experiment import Experiment, Trial
from askance.run.trials.strain.observatory import Observatory, trigger_for
from askance.run.trials.strain.signal import TrueSignal
from askance.run.trials.strain.simulator import FreshWaveforms
from askance.run.trials.strain.truth import Asked, Nature
from askance.run.trials.strain.writing import write_strain_run

# They end each seed, which keeps the draws apart from each other and from the sampler's.
_SIGNAL, _NOISE = 7001, 7002
_SIMULATED = Finding("warning", "These are not real data: signal and noise are simulated.")


class StrainExperiment(Experiment):
    @in_float64
    def __init__(self, run: RunFile, folder: Path) -> None:
        super().__init__(run, folder)
        assert run.strain
        self._files: dict[str, Path] = {}
        self._settings = self._resolved({})
        priors, systematics = self._settings["priors"], self._settings["systematics"]
        with located("model"):
            self._model = load_binary_model(run.model, folder)
        with located("model_error"):
            ModelError.of(run.model_error)
        asked, stated = Asked.of(run.truth, folder, self._find), stated_priors(priors)
        self._note_models(asked)
        self._calibration = load_calibration(run.strain, self._find)
        trigger = trigger_for(run.strain, stated, asked.given)
        self.observatory = Observatory.of(run.strain, self._find, trigger)
        blank = self.observatory.conditioned(self.observatory.record(0.0, [_NOISE]))
        self.nature = Nature(asked, blank, self._model, stated, systematics, self._calibration)
        # The settings of one trial come in a row, and a simulator may be slow.
        self.simulate = lru_cache(maxsize=1)(self._simulate)

    def files(self) -> dict[str, Path]:
        return dict(self._files)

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
        settings = self._resolved(setting)
        data = self.observatory.conditioned(series)
        problem = strain_problem(
            data, self._model, **settings, calibration=self._calibration, round_sizes=True
        )
        known = self._known(true, settings["systematics"] == self._settings["systematics"])
        truth = {name: known[name] for name in problem.priors.sampled if name in known}
        record, notes = {**problem.record, "truth": truth}, [_SIMULATED, *problem.notes]
        return Trial(replace(problem, record=record, notes=notes), truth)

    @in_float64
    def write(self, seed: int, out: Path) -> None:
        assert self.run.strain
        true, series = self.simulate(seed, 0)
        known, model = self._known(true, True), str(self.run.model)
        keys = {
            "model": model if model in BUILT_IN else str(self.folder.resolve() / model),
            **self._settings,
            "truth": {name: known[name] for name in self.nature.priors.sampled if name in known},
        }
        calibration = {name: self._find(x) for name, x in self.run.strain.calibration.items()}
        remark = f"Simulated with seed {seed}. {self.describe()}"
        stated = {key: x for key, x in keys.items() if x not in (None, {})}
        write_strain_run(out, self.observatory, series, calibration, stated, remark)

    @in_float64
    def _simulate(self, seed: int, index: int) -> tuple[TrueSignal, dict[str, Strain]]:
        nature = self.nature
        true = nature.draw((seed, index, _SIGNAL))
        signal = true.series(self.observatory, nature.segment.frequency[0], nature.band)
        return true, self.observatory.record(signal, (seed, index, _NOISE))

    def _known(self, true: TrueSignal, has_same_systematics: bool) -> dict[str, float]:
        """A size of the systematics is true only of the very errors that were drawn with it."""
        undefined = () if has_same_systematics else self.nature.budget.parameters
        return {
            k: x for k, x in true.point.items() if k in self.nature.defined and k not in undefined
        }

    def _find(self, name: object) -> Path:
        path = self._files[str(name)] = existing_file(self.folder, name)
        return path

    def _resolved(self, setting: Mapping[str, Any]) -> dict[str, Any]:
        """`priors`, `model_error` and `systematics`, with their files read."""
        priors = self.run.priors | dict(setting.get("priors") or {})
        run = self.run.model_copy(update={**setting, "priors": priors})
        settings, from_files = fit_settings(run, self._find)
        return settings | {"priors": from_files | settings["priors"]}

    def _note_models(self, asked: Asked) -> None:
        """Their loaders find their files themselves."""
        named = [(Path(), self.run.model), (Path(), self.run.truth.get("model"))]
        if isinstance(asked.source, FreshWaveforms):
            spec, beside = asked.source.spec, Path(self.run.truth["training"]).parent
            named += [(beside, spec.simulator), (beside, asked.source.is_base and spec.base)]
        for beside, name in named:
            if name and name not in BUILT_IN:
                self._find(beside / re.sub(r"(?<=\.py):.*", "", str(name)))
