"""Strain with its model, as one term of a Problem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import equinox as eqx
import jax
import numpy as np
from jax import Array
from jax.tree_util import Partial

from askance.gw.checks import signal_findings
from askance.gw.data.segment import Segment
from askance.gw.distortions.budget import budget_findings
from askance.gw.distortions.systematics import WaveformSystematics
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.fast_path import ACCURACY, CHECKED, FIRST_TOLERANCE, FastPath
from askance.gw.likelihood.nodes import NODE_BATCH, NodeLikelihood
from askance.gw.search import Pilot
from askance.gw.waveform.model import BinaryModel
from askance.inference.findings import Finding
from askance.inference.problem import Approximation, Term
from askance.inference.target import Point
from askance.inference.user_function import UserFunction

# After this many tries at finer nodes, the sampler gets the dense likelihood.
_REFINEMENTS = 2


class Unbinned(eqx.Module):
    """The dense likelihood, one point at a time. The fast one still guides the coordinates."""

    dense: DenseLikelihood
    guide: NodeLikelihood

    def __call__(self, point: Point) -> Array:
        return jax.custom_batching.sequential_vmap(lambda dense, x: dense(x))(self.dense, point)


@dataclass(frozen=True, eq=False)
class StrainTerm(Term):
    segment: Segment
    model: BinaryModel | UserFunction
    path: FastPath
    systematics: WaveformSystematics
    pilot: Pilot | None  # None if the search saw other data than the likelihood does
    times: np.ndarray | None = None  # (D, n) of a window, in seconds from the trigger
    refinements: int = 0
    _errors: dict[bytes, float] = field(default_factory=dict, init=False, repr=False)

    @property
    def batch(self) -> int:
        return NODE_BATCH

    @property
    def log_likelihood(self) -> Callable[[Point], Array]:  # type: ignore[override]
        path = self.path
        return Unbinned(path.dense, path.binned) if self._is_unbinned else path.binned

    @property
    def approximation(self) -> Approximation:
        return Approximation(Partial(NodeLikelihood.attempt, self.path.binned), self.path.dense)

    @property
    def has_model_error(self) -> bool:
        return self.path.dense.form != "none"

    @property
    def _is_unbinned(self) -> bool:
        return self.refinements > _REFINEMENTS

    @property
    def has_systematics(self) -> bool:
        return bool(self.path.dense.distortions)

    def largest_error(self, samples: Point) -> float:
        """In the ln L that is sampled, against the dense one with all of the model's error."""
        key = b"".join(np.asarray(samples[name]).tobytes() for name in self.path.names)
        if key not in self._errors:
            self._errors[key] = self.path.largest_error(samples, not self._is_unbinned)
        return self._errors[key]

    def refined(self, samples: Point) -> "StrainTerm | None":
        # Only some samples are checked, so the rest need a margin.
        if self._is_unbinned or self.largest_error(samples) <= 0.8 * ACCURACY:
            return None
        count = self.refinements + 1
        path = self.path.refined(samples, FIRST_TOLERANCE / 3**count)
        return replace(self, path=path, refinements=count)

    def variants(self, best_fit: Point) -> Mapping[str, "StrainTerm"]:
        point = {name: np.asarray(best_fit[name], float) for name in self.path.names}
        paths, frozen = {}, self.path.dense.frozen
        if self.has_model_error:
            paths["no model error"] = self.path.changed(point, frozen, error=0.0)
            other = "varying model error" if frozen else "frozen model error"
            paths[other] = self.path.changed(point, None if frozen else point)
        if self.has_systematics:
            paths["no systematics"] = self.path.changed(point, frozen, systematics=0.0)
        return {label: replace(self, path=path) for label, path in paths.items()}

    def observed(self) -> Mapping[str, np.ndarray]:
        segment, samples = self.segment, self.path.dense.samples
        if samples and self.times is not None:
            detector = np.repeat(segment.detectors, self.times.shape[1])
            return {
                "detector": detector,
                "time": self.times.ravel(),
                "strain": np.asarray(samples.values),
            }
        return {
            "detector": np.repeat(segment.detectors, len(segment.frequency)),
            "frequency": np.tile(segment.frequency, len(segment.detectors)),
            "strain_real": segment.data.real.ravel(),
            "strain_imaginary": segment.data.imag.ravel(),
            "psd": segment.psd.ravel(),
        }

    def findings(self, samples: Point) -> list[Finding]:
        error, nodes = self.largest_error(samples), len(self.path.grid.nodes.frequency)
        text = (
            f"The fast likelihood, on {nodes} frequencies, is within {error:.2g} of the dense one "
            f"in ln L at {CHECKED} of the samples, the most extreme among them."
        )
        if self._is_unbinned:
            text = "No fast likelihood was accurate enough here, so the dense one was sampled."
        found = Finding("note", text)
        if not error <= ACCURACY:
            text = f"The likelihood is off by up to {error:.2g} in ln L, which is over {ACCURACY}."
            found = Finding("alarm", text)
        is_measured = self.systematics.is_default and isinstance(self.model, BinaryModel)
        beyond = budget_findings(samples) if is_measured else []
        if self.path.dropped:
            text = (
                f"As the run asks, the model's error has only {self.path.most_directions} "
                f"directions. The rest have a variance of up to {self.path.dropped:.3g} in units "
                "of the noise's, and without them the intervals may be too narrow."
            )
            beyond.append(Finding("warning", text))
        return [*signal_findings(self.path, self.segment, self.pilot, samples), *beyond, found]
