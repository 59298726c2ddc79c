"""The report's chapter on strain."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from askance.gw.term import StrainTerm
from askance.report.binary_names import REMARK, UNITS
from askance.report.budget import Shift, frozen_shifts, shift_figure
from askance.report.chapter import Chapter, Scale
from askance.report.strain.errors import envelope_figure, spectra_figure
from askance.report.strain.fitted import FittedStrain
from askance.report.strain.sky import area_text, sky_figure
from askance.report.strain.sky_regions import SkyRegions, directions, sky_regions
from askance.report.strain.systematics import systematics_figure
from askance.report.strain.whitened import (
    Reconstruction,
    reconstruct,
    residual_figure,
    strain_figure,
)

_INFORMATIVE = (
    "chirp_mass",
    "mass_ratio",
    "chi_eff",
    "chi_1",
    "chi_2",
    "luminosity_distance",
    "theta_jn",
    "geocent_time",
)
# The sky has its map, and the data say little about the other two.
_ANGLES = ("ra", "dec", "psi", "phase")


class StrainChapter(Chapter):
    template = "strain.html"
    term: StrainTerm
    remark = REMARK

    def figures(self) -> dict[str, Figure]:
        drawn = {
            "strain": strain_figure(self.reconstruction),
            "strain_residuals": residual_figure(self.reconstruction),
        }
        if self.fit.surrogate:
            drawn["spectra"] = spectra_figure(self.fit)
            drawn["envelopes"] = envelope_figure(self.fit.envelopes())
        if self.term.has_systematics:
            drawn["systematics"] = systematics_figure(self.fit.distortions())
        if self.sky:
            place = [self.truth[name] for name in ("ra", "dec") if name in self.truth]
            drawn["sky"] = sky_figure(self.sky, directions(*place) if len(place) == 2 else None)
        if self.shifts:
            drawn["frozen_shift"] = shift_figure(self.shifts)
        return drawn

    def unit(self, name: str) -> str:
        if name in self.origins:
            return f"s from GPS {self.origins[name]:.0f}"
        return UNITS.get(name, "")

    @property
    def origins(self) -> Mapping[str, float]:
        return {"geocent_time": float(np.floor(self.fit.segment.trigger_time))}

    @property
    def scales(self) -> Mapping[str, Scale]:
        label = "geocent_time \N{MINUS SIGN} trigger, ms"
        return {"geocent_time": Scale(label, self.fit.segment.trigger_time, 1000.0)}

    @property
    def nuisance(self) -> tuple[str, ...]:
        return self.term.systematics.parameters

    def in_corner(self, names: list[str]) -> list[str]:
        known = {*names, *(["chi_eff"] if {"chi_1", "chi_2"} <= set(names) else [])}
        # A window is often chosen to measure the remnant.
        remnant = ("final_mass", "final_spin") if self.fit.window is not None else ()
        known |= set(remnant)
        shown = [
            name
            for name in (*remnant, *_INFORMATIVE)
            if name in known and name in self.result.samples
        ]
        shown += [name for name in names if name not in (*shown, *_ANGLES, *self.nuisance)]
        angles = [name for name in _ANGLES if name in names]
        return shown + angles if len(shown + angles) <= len(_INFORMATIVE) else shown

    @cached_property
    def fit(self) -> FittedStrain:
        return FittedStrain(self.term, self.samples, int(self.result.log_likelihoods.argmax()))

    @cached_property
    def reconstruction(self) -> Reconstruction:
        return reconstruct(self.fit)

    @property
    def has_free_sky(self) -> bool:
        return "ra" in self.priors.sampled and "dec" in self.priors.sampled

    @cached_property
    def sky(self) -> SkyRegions | None:
        return sky_regions(self.samples["ra"], self.samples["dec"]) if self.has_free_sky else None

    @property
    def sky_areas(self) -> list[str]:
        return [area_text(area) for area in self.sky.areas] if self.sky else []

    @property
    def error_snr(self) -> float:
        """The root of the mean of <error, error>, summed over the modes and the detectors."""
        return float(np.sqrt(2 * self.fit.excess_noise.sum()))

    @cached_property
    def shifts(self) -> list[Shift]:
        return frozen_shifts(self.result)
