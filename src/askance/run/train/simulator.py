"""A spec's simulator, and the box of parameters that it is run over."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located
from askance.inference.distributions import Prior, Uniform
from askance.inference.expressions import as_number
from askance.inference.findings import Finding, count
from askance.inference.prior_text import parse_prior
from askance.parallel import Pool
from askance.precision import in_float64
from askance.run.train.spec import Spec
from askance.surrogate.assessment import describe_point
from askance.surrogate.simulator_runs import Fields, Runs, run_simulator
from askance.user_code import Source, identity

# Takes the user's function, the run's index and its parameters by name; it must pickle.
Call = Callable[[Callable, int, dict[str, float]], Fields]

# Errors are largest on the faces of a box, so this much of each axis is drawn towards them.
_TOWARDS_FACES = 0.3


class Job(NamedTuple):
    """Paths in a spec are relative to `folder`, which is all that reading files needs.

    `runs` keeps what a simulator returned.
    """

    folder: Path
    runs: Path = Path()
    pool: Pool = Pool(0)
    say: Callable[[str], None] = lambda text: None


class Simulated(NamedTuple):
    """`points` (count, parameters) is the whole design, failed runs included."""

    points: np.ndarray
    runs: Runs
    findings: list[Finding]


@dataclass(frozen=True)
class Simulator:
    function: Callable
    box: Mapping[str, Prior]
    count: int

    @classmethod
    def of(cls, spec: Spec, job: Job) -> "Simulator":
        if spec.simulator is None or not spec.parameters or spec.count is None:
            raise InputError("give `simulator`, its `parameters` and the `count` of runs.")
        with located("simulator"):
            given = spec.simulator
            if not (function := given if callable(given) else Source.named(given, job.folder)):
                raise InputError("name a function, as in simulate.py:function.")
        box = {}
        for name, entry in spec.parameters.items():
            with located(f"parameters.{name}"):
                box[name] = _side(entry)
        return cls(function, box, spec.count)

    @property
    def domain(self) -> dict[str, tuple[float, float]]:
        return {name: (float(x.minimum), float(x.maximum)) for name, x in self.box.items()}

    @in_float64
    def design(self) -> np.ndarray:
        """A Sobol sequence, so that a larger `count` keeps the runs that a smaller one made."""
        from scipy.stats import qmc

        sobol = qmc.Sobol(len(self.box), seed=0)
        unit = sobol.random_base2(math.ceil(math.log2(self.count)))[: self.count]
        unit += _TOWARDS_FACES * (np.sin(np.pi / 2 * unit) ** 2 - unit)
        sides = zip(self.box.values(), unit.T, strict=True)
        return np.column_stack([side.quantile(column) for side, column in sides])

    def run(self, call: Call, settings: Any, job: Job) -> Simulated:
        """`settings` is whatever else decides what `call` returns, in plain values."""
        points, tenths = self.design(), {0}

        def progress(done: int, total: int) -> None:
            if (tenth := 10 * done // total) not in tenths:
                tenths.add(tenth)
                job.say(f"{done} of {total} simulations have run.")

        facts = [identity(self.function), {name: str(x) for name, x in self.box.items()}, settings]
        folder = job.runs / hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
        is_file = isinstance(self.function, Source)
        with located("simulator"):
            runs = run_simulator(
                _Named(call, self.function, tuple(self.box)),
                points,
                folder,
                job.pool,
                str(self.function.path) if is_file else "",  # type: ignore[attr-defined]
                progress,
            )
        return Simulated(points, runs, self._findings(points, runs))

    def _findings(self, points: np.ndarray, runs: Runs) -> list[Finding]:
        if not (failed := runs.outcomes()[1]):
            return []
        examples = "; ".join(
            f"at {describe_point(self.box, points[run])}, {reason}" for run, reason in failed[:3]
        )
        text = (
            f"The simulator failed at {count(len(failed), 'point')} of {len(points)}, which are "
            f"left out. The model is not tested where the simulator fails: {examples}."
        )
        return [Finding("warning", text)]


@dataclass(frozen=True)
class _Named:
    call: Call
    function: Callable
    names: tuple[str, ...]

    def __call__(self, run: int, point: np.ndarray) -> Fields:
        return self.call(self.function, run, dict(zip(self.names, point.tolist(), strict=True)))


def _side(entry: Any) -> Prior:
    if isinstance(entry, list | tuple) and len(entry) == 2:
        return Uniform(*(as_number(x, "an end") for x in entry))
    side = None if isinstance(entry, list | tuple | dict) else parse_prior(entry)
    if not (isinstance(side, Prior) and np.isfinite([side.minimum, side.maximum]).all()):
        raise InputError("give two ends, as in [-3, -1], or a prior that has two.")
    return side
