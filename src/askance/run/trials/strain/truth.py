"""What a run file's `truth` means for simulated strain, and drawing one."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located, suggest
from askance.gw.data.segment import Segment
from askance.gw.data.stretch import Stretch
from askance.gw.derived import Derived
from askance.gw.distortions.calibration import Calibration
from askance.gw.distortions.calibrations import Calibrations
from askance.gw.distortions.systematics import read_systematics
from askance.gw.parameters import resolve_parameters
from askance.gw.problem import dense_likelihood, systematics_for
from askance.gw.waveform import axes
from askance.gw.waveform.catalogue import load_binary_model
from askance.gw.waveform.function_waveform import FunctionWaveform
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.signal import Waveform
from askance.inference.cosmology import RedshiftFromDistance
from askance.inference.expressions import as_number
from askance.inference.model_error import ModelError
from askance.inference.parameters import is_within
from askance.inference.priors import Priors
from askance.inference.user_function import UserFunction
from askance.run.injection import PLACE
from askance.run.loading import Finder
from askance.run.trials.strain.points import DISTANCE, Population
from askance.run.trials.strain.signal import TrueSignal
from askance.run.trials.strain.simulator import FreshWaveforms
from askance.run.trials.truth_keys import TruthKeys
from askance.run.truth import Truth

Model = BinaryModel | UserFunction
_VIEW = ("chirp_mass", *axes.NAMES, "theta_jn", "phase")


class Asked(NamedTuple):
    """The keys under `truth`. With no `source`, the fitted model is the true one."""

    given: Mapping[str, float]
    snr: float | None
    source: Model | FreshWaveforms | None
    has_systematics: bool

    @classmethod
    def of(cls, truth: Mapping[str, Any], folder: Path, find: Finder) -> "Asked":
        given, _, has_systematics = TruthKeys.of(truth, "strain")
        source: Model | FreshWaveforms | None = None
        if "model" in truth:
            with located("truth.model"):
                source = load_binary_model(truth["model"], folder)
        if "training" in truth:
            with located("truth.training"):
                source = FreshWaveforms.read(find(truth["training"]))
        with located("truth.snr"):
            snr = as_number(truth["snr"], "it") if "snr" in truth else None
            if snr is not None and not 0 < snr < np.inf:
                raise InputError("it must be above 0, and finite.")
        if snr and DISTANCE in given:
            raise InputError(f"truth.snr: this sets {DISTANCE}. Give one of the two.")
        return cls(given, snr, source, has_systematics)


class Nature:
    """Draws true signals for data like `blank`. The other arguments are the run's own."""

    def __init__(
        self,
        asked: Asked,
        blank: Segment | Stretch,
        model: Model,
        stated: Priors,
        systematics: Any,
        calibration: Mapping[str, Calibration],
    ) -> None:
        self.asked, self.segment = asked, blank.segment if isinstance(blank, Stretch) else blank
        ends = self.segment.frequency[[0, -1]].tolist()
        self.band = list(blank.frequency_range) if isinstance(blank, Stretch) else ends
        modes, detectors = isinstance(model, BinaryModel), len(self.segment.detectors)
        with located("systematics"):
            self.budget = read_systematics(
                systematics,
                stated,
                axes.MODES if modes else None,
                len(axes.MODES) if modes else 2,
                detectors,
                self.band,
            )
        self.priors, _, function, _ = resolve_parameters(stated, model, blank, self.budget)
        self._dense = dense_likelihood(self.segment, function or model, ModelError())
        self._check_given(isinstance(blank, Stretch))
        self._waveform, read = self._true_waveform()
        self.defined = self._defined(read)

        components = len(axes.MODES if self._waveform is None else self._waveform.orders)
        if asked.has_systematics and components != len(self._dense.signal.waveform.orders):
            raise InputError(
                "truth.systematics: a surrogate's are by mode and a function's are not, so the "
                "true model and the run's must be of one kind."
            )
        self._calibrations = Calibrations.of(calibration, self.segment, components, self.band)
        remnant = model.final_state if isinstance(model, BinaryModel) else None
        derived = Derived(RedshiftFromDistance.planck18(), remnant)
        self._population = Population(self.priors, asked.given, asked.snr, derived, self._dense)

    def draw(self, seed: tuple[int, ...]) -> TrueSignal:
        # A stream for each purpose, so that a change to one leaves the other draws as they were.
        of_point, of_model, of_systematics, of_detectors = np.random.default_rng(seed).spawn(4)
        source, calibrations = self.asked.source, self._calibrations
        envelopes = {self.segment.detectors.index(k): x for k, x in calibrations.envelopes.items()}
        for point in self._population.points(of_point):
            waveform = self._waveform
            if isinstance(source, FreshWaveforms):
                waveform = source.waveform(point, of_model)
            assert waveform is not None
            signal = replace(self._dense.signal, waveform=waveform)
            true = TrueSignal(signal, point, envelopes=envelopes)
            if self.asked.snr:
                distance = point[DISTANCE] * self.snr(true) / self.asked.snr
                true = true._replace(point={**point, DISTANCE: distance})
            if self._population.allows(true.point):
                break
        if source is None and true.signal.waveform.orders.any():
            true = true.with_model_error(of_model)
        if self.asked.has_systematics:
            binary = {name: np.array([x]) for name, x in true.point.items()}
            true = true.distorted(systematics_for(self.budget, self._dense, binary), of_systematics)
        return true.distorted(calibrations.distortions, of_detectors)

    def snr(self, true: TrueSignal) -> float:
        """The network's optimal signal-to-noise ratio."""
        strain = true.strain(self.segment.frequency, self.band)
        return float(np.sqrt(np.sum(self.segment.weights * np.abs(strain) ** 2)))

    def _check_given(self, is_window: bool) -> None:
        Truth(self.asked.given, self.asked.source).check_priors(self.priors)
        if self.asked.snr and DISTANCE not in self.priors.sampled:
            raise InputError(f"truth.snr: this sets {DISTANCE}, which the priors fix.")
        if self.asked.snr and is_window:
            raise InputError(
                "truth.snr: what a window holds of a signal is known only once it is placed. In "
                f"the time domain give {DISTANCE}, or let it be drawn."
            )

    def _true_waveform(self) -> tuple[Waveform | None, list[str]]:
        """None if a simulator gives one for each truth; and the parameters that it reads."""
        source, given, priors = self.asked.source, self.asked.given, self.priors
        own = [*priors.sampled, *priors.fixed]
        offered = list(dict.fromkeys([*own, *given]))
        waveform: Any = None
        if source is None:
            waveform, read = self._dense.signal.waveform, own
        elif isinstance(source, UserFunction):
            with located("truth.model"):
                waveform = FunctionWaveform.of(source, offered)
                waveform.check(
                    Priors({k: x for k, x in given.items() if k not in own}).with_defaults(
                        priors.sampled | priors.fixed
                    ),
                    self.segment.frequency,
                )
            read = [*waveform.parameters, *PLACE]
        elif missing := [name for name in _VIEW if name not in offered]:
            raise InputError(f"truth: the true model needs {missing[0]}. Give its value here.")
        elif isinstance(source, FreshWaveforms):
            with located("truth.training"):
                source.check(priors, given)
            read = [*_VIEW, *PLACE, *source.extras]
        else:
            waveform, read = source.in_frequency, [*_VIEW, *PLACE]
            for name, ends in source.domain.items():
                reach = (given[name],) * 2 if name in given else priors.support(name)
                if not is_within(*reach, ends):
                    raise InputError(
                        "truth.model: the truth has {} from {:g} to {:g}, and this model only "
                        "{:g} to {:g}. Narrow the prior.".format(name, *reach, *ends)
                    )
        return waveform, read

    def _defined(self, read: list[str]) -> set[str]:
        """The parameters that have a true value: a draw of one that nothing reads is none."""
        priors, given, sizes = self.priors, self.asked.given, set(self.budget.parameters)
        allowed = {*read, *priors.sampled} - sizes
        for name, value in given.items():
            if name in sizes and not self.asked.has_systematics:
                raise InputError(f"truth.{name}: none are drawn, without `systematics: true` here.")
            if name not in allowed | sizes and priors.fixed.get(name) != value:
                remedy = suggest(name, [*read, "snr", "model", "training", "systematics"])
                raise InputError(f"truth.{name}: the true model does not read this. {remedy}")
        return {*read, *given} | sizes if self.asked.has_systematics else {*read, *given} - sizes
