"""Fresh runs of a training spec's simulator, as waveforms in the frequency domain."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from askance.errors import InputError, located
from askance.gw.waveform import axes
from askance.gw.waveform.catalogue import built_in, load_binary_model
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.modes import FrequencyTable
from askance.gw.waveform.training.base import Base
from askance.gw.waveform.training.examples import example_of
from askance.inference.parameters import is_within
from askance.inference.priors import Priors
from askance.run.train.simulator import Job, Simulator
from askance.run.train.waveforms.runs import call_simulator, run_of
from askance.run.train.waveforms.spec import WaveformSpec
from askance.run.training import read_spec
from askance.surrogate.assessment import describe_point
from askance.surrogate.curve_training import splines
from askance.surrogate.curves import Curves


@dataclass(frozen=True, eq=False)
class FreshWaveforms:
    """`reference` sets the conventions. If `is_base`, it also completes a run that is not whole."""

    spec: WaveformSpec
    simulator: Simulator
    reference: BinaryModel
    is_base: bool

    @classmethod
    def read(cls, path: Path) -> "FreshWaveforms":
        spec = read_spec(path, path.stem)[1]
        if not (isinstance(spec, WaveformSpec) and spec.simulator):
            raise InputError(f"{path} must have `kind: waveforms` and a `simulator`, to run anew.")
        spec = spec.model_copy(update={"count": 1})
        is_base = spec.base not in (None, "none")
        with located(path):
            simulator = Simulator.of(spec, Job(path.parent))
            if missing := [name for name in axes.NAMES if name not in simulator.box]:
                raise InputError(f"parameters: give {missing[0]} too.")
            reference = load_binary_model(spec.base, path.parent) if is_base else None
            if not isinstance(reference, BinaryModel | None):
                raise InputError("base: give a built-in waveform, none or a surrogate's file.")
        return cls(spec, simulator, reference or built_in("aligned_bbh"), is_base)

    @property
    def extras(self) -> list[str]:
        """The simulator's parameters that no surrogate of it takes."""
        return [name for name in self.simulator.box if name not in axes.NAMES]

    def check(self, priors: Priors, given: Mapping[str, float]) -> None:
        for name, ends in self.simulator.domain.items():
            if name in given:
                reach = given[name], given[name]
            elif name in self.extras:
                continue
            else:
                reach = priors.support(name)
            if not is_within(*reach, ends):
                raise InputError(
                    "the truth has {} from {:g} to {:g}, and the simulator is run only from {:g} "
                    "to {:g}. Narrow the prior.".format(name, *reach, *ends)
                )

    def waveform(self, point: Mapping[str, float], random: np.random.Generator) -> FrequencyTable:
        """Of this binary alone. Extras that `point` lacks are drawn as the spec says."""
        box = self.simulator.box
        drawn = {name: float(box[name].quantile(random.random())) for name in self.extras}
        parameters = {name: point[name] if name in point else drawn[name] for name in box}
        base = Base(self.reference, np.array([point[name] for name in axes.NAMES]))
        try:
            curves = self._curves(parameters, base)
        except Exception as error:
            # Drawing again would hide the very binaries that are hardest.
            where = describe_point(box, np.array(list(parameters.values())))
            raise InputError(f"truth.training: the simulator failed at {where}: {error}") from error
        return _constant_table(curves, base)

    def _curves(self, parameters: dict[str, float], base: Base) -> np.ndarray:
        fields = call_simulator(self.spec.junk, self.simulator.function, 0, parameters)
        run = run_of("the truth", base.binary, fields)
        example = example_of(run, self.reference, self.is_base, self.spec.max_eccentricity)
        return example.curves["frequency"] + self.is_base * base.curves("frequency")


def _constant_table(samples: np.ndarray, base: Base) -> FrequencyTable:
    """A table that gives these curves (G, W, samples) for any binary, and has no error."""
    groups, width, count = samples.shape
    components = samples @ np.linalg.pinv(splines(axes.SHARE_CELLS)).T
    curves = Curves(
        bytes(3),
        jnp.ones((1, groups, 1)),
        jnp.asarray(components[:, None]),
        jnp.zeros((groups, count, width, 1)),
        jnp.zeros((2, 2, 2, groups, 2)),
    )
    box = tuple(base.model.domain.values())
    return FrequencyTable(curves, box, jnp.asarray(np.log([base.ringdown()])))
