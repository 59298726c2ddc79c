"""The report's chapter on photometry."""

from collections.abc import Collection

import numpy as np
from matplotlib.figure import Figure

from askance.lightcurve.systematics import FREE_SIGMA_NAMES
from askance.lightcurve.term import PhotometryTerm
from askance.report.chapter import Chapter
from askance.report.lightcurves import PhotometryFigures

_UNITS = {
    "log10_mej": "M\N{SUN}",
    "log10_vej": "c",
    "luminosity_distance": "Mpc",
    "timeshift": "days",
    "Ebv": "mag",
    "Ebv_mw": "mag",
}


class PhotometryChapter(Chapter):
    template = "photometry.html"
    term: PhotometryTerm

    def figures(self) -> dict[str, Figure]:
        drawn = PhotometryFigures(self.term, self.samples)
        return {
            "light_curves": drawn.light_curves(),
            "residuals": drawn.residuals(),
            "errors": drawn.errors(),
        }

    def unit(self, name: str) -> str:
        if name.startswith(("syserr_", *FREE_SIGMA_NAMES)):
            units = {"time": "dex", "wavelength": "dex", "white": ""}
            return units.get(name.rpartition("_")[2], "mag")
        return _UNITS.get(name.rpartition(".")[2], "")

    @property
    def nuisance(self) -> Collection[str]:
        return self.term.systematics.parameters

    def in_corner(self, names: list[str]) -> list[str]:
        # Nodes of the systematics have a figure of their own, and give way when there are many.
        main = [name for name in names if name not in self.nuisance]
        return main if main and len(names) > 12 else names

    @property
    def has_fluxes(self) -> bool:
        return bool(np.isfinite(self.result.observed.get("flux_ujy", np.nan)).any())
