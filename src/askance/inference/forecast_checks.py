"""Whether a Fisher forecast can be trusted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from askance.inference.findings import Finding
from askance.inference.fisher import Normal, condition_number, scaled_spectrum
from askance.inference.forecast_priors import Posterior, Tabulated
from askance.inference.forecast_slopes import Linear, Neighbourhood

# Differences hold about eight digits, and so cannot resolve a worse condition number than this.
ILL_CONDITIONED = 1e11
# One standard deviation along an axis lowers ln L by up to 0.5, so missing that by 0.1 is about
# 10% in the width. A ridge that bends by 0.3 standard deviations adds about as much.
_DROP, _BEND, _ALARMING = 0.1, 0.3, 4.0


def _named(names: Sequence[str], chosen: Iterable[bool]) -> str:
    return ", ".join(name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen)


def _leading(names: Sequence[str], direction: np.ndarray) -> str:
    return _named(names, np.abs(direction) >= 0.4 * np.abs(direction).max())


@dataclass(frozen=True, eq=False)
class Checks:
    around: Neighbourhood
    linear: Sequence[Linear]
    information: np.ndarray
    priors: Tabulated
    posterior: Posterior

    def conditioning(self, coarser: Posterior) -> list[Finding]:
        """`coarser` comes from longer steps in the derivatives."""
        names, findings = self.around.names, []
        change = np.abs(coarser.std / self.posterior.std - 1)
        alone, whole = map(condition_number, (self.information, self.posterior.covariance))
        if change.max() > 0.03 or not self.posterior.has_settled:
            text = (
                f"The widths are not stable: that of {names[change.argmax()]} changes by "
                f"{change.max():.0%} with longer steps in the derivatives. The model may have a "
                "kink here, as at a grid's value. Move the truth a little, or run a fit."
            )
            if not self.posterior.has_settled:
                text = "No Gaussian describes this likelihood with its priors. Run a fit."
            findings.append(Finding("alarm", text))
        if whole > ILL_CONDITIONED:
            text = (
                "The Fisher matrix is too ill-conditioned to trust, even with the priors: its "
                f"condition number is {whole:.1g}. Fix one of the parameters that trade off, or "
                "run a fit."
            )
            findings.append(Finding("alarm", text))
        elif alone > ILL_CONDITIONED:
            _, values, vectors = scaled_spectrum(self.information)
            free = np.linalg.norm(vectors[:, values <= values[-1] / ILL_CONDITIONED], axis=1)
            text = (
                f"Without the priors the Fisher matrix is too ill-conditioned to invert (condition "
                f"number {alone:.1g}): the data leave {_leading(names, free)} free, alone or in "
                "some combination. Those widths come from the priors."
            )
            findings.append(Finding("warning", text))
        return findings

    def against_priors(self) -> list[Finding]:
        names, std, priors, texts = self.around.names, self.posterior.std, self.priors, []
        is_unmoved = std > 0.8 * priors.spread
        is_near = (np.minimum(-priors.low, priors.high) < 2.5 * std) & ~is_unmoved
        if is_unmoved.any():
            texts.append(
                f"The data say little about {_named(names, is_unmoved)}: the prior sets the width."
            )
        if is_near.any():
            texts.append(
                f"The Gaussian reaches the edge of the prior for {_named(names, is_near)}. The "
                "widths allow for the cut, but the posterior will not be Gaussian."
            )
        if constraints := list(self.around.problem.priors.constraints):
            draws = np.random.default_rng(0).standard_normal((128, len(names))) @ self._axes
            offsets = np.clip(self.posterior.mean + draws, priors.low, priors.high)
            allows = self.around.problem.priors.allows
            cut = np.mean([not allows(self.around.values(offset)) for offset in offsets])
            if cut > 0.02:
                texts.append(
                    f"The constraints on {', '.join(constraints)} cut off {cut:.0%} of the "
                    "Gaussian, and the widths do not allow for that."
                )
        return [Finding("warning", text) for text in texts]

    @cached_property
    def _axes(self) -> np.ndarray:
        """Rows of one standard deviation along each principal axis."""
        scale, values, vectors = scaled_spectrum(self.posterior.covariance)
        return (vectors * np.sqrt(values.clip(min=0))).T * scale

    @cached_property
    def _responses(self) -> list[np.ndarray]:
        """For each data set, (P, N): how the parameters follow a change in the data."""
        pairs = zip(self.around.at_centre, self.linear, strict=True)
        return [self.posterior.covariance @ here.solve(x.mean.T).T for here, x in pairs]

    def _correction(self, there: Sequence[Normal], offset: np.ndarray) -> np.ndarray:
        """The move that undoes what the mean has beyond first order in `offset`."""
        rows = zip(self._responses, self.around.at_centre, there, self.linear, strict=True)
        return np.sum([r @ (a.mean + offset @ x.mean - b.mean) for r, a, b, x in rows], axis=0)

    def _probe(self, offset: np.ndarray) -> tuple[float, float]:
        """How far the expected ln L misses the quadratic, and how far its ridge has bent.

        A thin ridge soon leaves any straight line, which does the widths no harm. So it is
        followed, and the bend is measured in each parameter's standard deviation.
        """
        quadratic, place, tried = offset @ self.information @ offset / 2, offset, []
        for _ in range(4):
            there = self.around.normals(place)
            pairs = zip(self.around.at_centre, there, strict=True)
            miss = abs(sum(here.expected_drop(other) for here, other in pairs) - quadratic)
            miss /= max(1, 2 * quadratic)
            tried.append((miss, float(np.max(np.abs(place - offset) / self.posterior.std))))
            if miss < _DROP / 2 or miss > 2 * tried[0][0]:
                break
            place = (place + self._correction(there, offset)).clip(
                self.priors.low, self.priors.high
            )
        return min(tried, key=_severity)

    def curvature(self) -> list[Finding]:
        """The real expected likelihood, one standard deviation out along each principal axis."""
        worst, direction = (0.0, 0.0), self._axes[0]
        # From the posterior's mean, since the truth may lie on a prior's edge with no room at all.
        low, high = self.priors.low, self.priors.high
        mean = self.posterior.mean.clip(low, high)
        for axis in (*self._axes, *-self._axes):
            with np.errstate(divide="ignore", invalid="ignore"):
                room = (np.where(axis > 0, high, low) - mean) / axis
            reach = min(1.0, 0.99 * np.min(room[axis != 0], initial=np.inf))
            if _severity(found := self._probe(mean + reach * axis)) > _severity(worst):
                worst, direction = found, axis
        facts = (
            f"the expected ln L misses the quadratic by up to {worst[0]:.2g}, and its ridge bends "
            f"by {worst[1]:.2g} standard deviations"
        )
        if _severity(worst) <= 1:
            text = f"The likelihood is close to quadratic: one standard deviation out, {facts}."
            return [Finding("note", text)]
        along = _leading(self.around.names, direction / self.posterior.std)
        facts = f"One standard deviation along a combination of {along}, {facts}."
        if _severity(worst) > _ALARMING:
            text = f"The likelihood is too far from quadratic to trust this forecast. {facts}"
            return [Finding("alarm", f"{text} Run a fit, or fix some of these parameters.")]
        text = "The likelihood is not quite quadratic, so the widths may be off by more than 10%."
        return [Finding("warning", f"{text} {facts}")]

    def linearity(self, bias: np.ndarray) -> list[Finding]:
        """The bias is a first step towards the best fit. A second step should be small."""
        names, std = self.around.names, self.posterior.std
        is_beyond = (bias < self.priors.low - 0.1 * std) | (bias > self.priors.high + 0.1 * std)
        if is_beyond.any():
            text = (
                f"The bias would take {_named(names, is_beyond)} beyond the prior, so no bias here "
                "can be trusted. Fit the true signal instead."
            )
            return [Finding("alarm", text)]
        inside = bias.clip(self.priors.low, self.priors.high)
        second = np.abs(self._correction(self.around.normals(inside), inside))
        share = second / np.maximum(np.abs(bias), std)
        if share.max() <= 0.1:
            return []
        text = (
            f"The true signal is too far from the model for a first-order bias: the next order "
            f"moves {names[share.argmax()]} by {(second / std)[share.argmax()]:.2g} standard "
            "deviations. Check that both define time and phase alike, or fit the true signal."
        )
        return [Finding("alarm" if share.max() > 0.5 else "warning", text)]


def _severity(found: tuple[float, float]) -> float:
    return max(found[0] / _DROP, found[1] / _BEND)
