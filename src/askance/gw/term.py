"""Strain with its model, as one term of a Problem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import equinox as eqx
import jax
import numpy as np
from jax import Array

from askance.gw.binned import BinnedLikelihood
from askance.gw.checks import signal_findings
from askance.gw.dense import DenseLikelihood
from askance.gw.fast_path import ACCURACY, FIRST_TOLERANCE, NAMES, Accuracy, FastPath
from askance.gw.model import BinaryModel
from askance.gw.segment import Segment
from askance.inference.findings import Finding
from askance.inference.problem import Approximation, Point, Term

# After this many tries at finer nodes, the sampler gets the dense likelihood.
_REFINEMENTS = 2


class Unbinned(eqx.Module):
    """The dense likelihood, one point at a time. The fast one still guides the coordinates."""

    dense: DenseLikelihood
    guide: BinnedLikelihood

    def __call__(self, point: Point) -> Array:
        return jax.custom_batching.sequential_vmap(lambda dense, x: dense(x))(self.dense, point)


@dataclass(frozen=True, eq=False)
class StrainTerm(Term):
    segment: Segment
    model: BinaryModel
    path: FastPath
    refinements: int = 0
    _accuracies: dict[bytes, Accuracy] = field(default_factory=dict, init=False, repr=False)

    @property
    def log_likelihood(self) -> Callable[[Point], Array]:  # type: ignore[override]
        path = self.path
        return Unbinned(path.dense, path.binned) if self._is_unbinned else path.binned

    @property
    def approximation(self) -> Approximation:
        return Approximation(self.path.binned.holds, self.path.dense)

    @property
    def has_model_error(self) -> bool:
        return self.path.dense.form != "none"

    @property
    def _is_unbinned(self) -> bool:
        return self.refinements > _REFINEMENTS

    def accuracy(self, samples: Point) -> Accuracy:
        key = b"".join(np.asarray(samples[name]).tobytes() for name in NAMES)
        if key not in self._accuracies:
            self._accuracies[key] = self.path.accuracy(samples)
        found = self._accuracies[key]
        return found._replace(binning=0.0) if self._is_unbinned else found

    def refined(self, samples: Point) -> "StrainTerm | None":
        # Only some samples are checked, so the rest need a margin.
        if self._is_unbinned or self.accuracy(samples).total <= 0.7 * ACCURACY:
            return None
        count = self.refinements + 1
        path = self.path.refined(samples, FIRST_TOLERANCE / 4**count)
        return replace(self, path=path, refinements=count)

    def variants(self, best_fit: Point) -> Mapping[str, "StrainTerm"]:
        if not self.has_model_error:
            return {}
        point = {name: np.asarray(best_fit[name], float) for name in NAMES}
        frozen = self.path.dense.frozen
        other = "varying model error" if frozen else "frozen model error"
        paths = {
            "no model error": self.path.changed(point, frozen=frozen, scale=0.0),
            other: self.path.changed(point, frozen=None if frozen else point),
        }
        return {label: replace(self, path=path) for label, path in paths.items()}

    def observed(self) -> Mapping[str, np.ndarray]:
        segment = self.segment
        return {
            "detector": np.repeat(segment.detectors, len(segment.frequency)),
            "frequency": np.tile(segment.frequency, len(segment.detectors)),
            "strain_real": segment.data.real.ravel(),
            "strain_imaginary": segment.data.imag.ravel(),
            "psd": segment.psd.ravel(),
        }

    def findings(self, samples: Point) -> list[Finding]:
        accuracy, nodes = self.accuracy(samples), len(self.path.nodes.frequency)
        text = (
            f"The fast likelihood, on {nodes} frequencies, is within {accuracy.total:.2g} of the "
            f"dense one in ln L at {accuracy.samples} of the samples."
        )
        if self._is_unbinned:
            text = "No fast likelihood was accurate enough here, so the dense one was sampled."
        found = Finding("note", text)
        if not accuracy.total <= ACCURACY:
            text = f"The likelihood is off by up to {accuracy.total:.2g} in ln L, over {ACCURACY}."
            found = Finding("alarm", text)
        return [*signal_findings(self.path, self.segment, samples), found]
