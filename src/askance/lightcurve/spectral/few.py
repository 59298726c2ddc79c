"""Fitting a Gaussian process to simulations that are few enough to be kept whole."""

from dataclasses import dataclass, replace

import numpy as np

from askance.lightcurve.simulations.library import Library
from askance.lightcurve.spectral.cleaning import Cleaned, Cleaner
from askance.lightcurve.spectral.cut_runs import continue_cut_runs
from askance.lightcurve.spectral.fitted import Fitted
from askance.lightcurve.surrogate_model import RANK
from askance.surrogate.design import Design
from askance.surrogate.geometry import Geometry, choose_geometry, find_broken
from askance.surrogate.lattice import LatticeEmulator
from askance.surrogate.lattice_training import build_lattice, coarseness, suits_lattice
from askance.surrogate.network_training import blocks
from askance.surrogate.regression import SMOOTHNESSES
from askance.surrogate.scattered_training import build_scattered, kriging

# A lattice may add this share of the stated error, typically, by being read between its points.
_COARSEST = 0.2


@dataclass(frozen=True, eq=False)
class FewFitter:
    cleaner: Cleaner
    design: Design
    cleaned: Cleaned
    curves: np.ndarray
    trusted: np.ndarray
    on_lattice: bool

    @classmethod
    def of(cls, library: Library, cleaner: Cleaner, design: Design) -> "FewFitter":
        rows = blocks(np.arange(len(library)), cleaner.block)
        parts = [cleaner.clean(library.read(x)) for x in rows]
        cleaned = Cleaned(*map(np.concatenate, zip(*parts, strict=True)))
        return cls(cleaner, design, cleaned, *cleaner.probe(cleaned), suits_lattice(design))

    def fit_all(self) -> tuple["FewFitter", Fitted, np.ndarray]:
        """The fitter to test, the fit to every sound row, and those rows."""
        rows = np.arange(len(self.design))
        while True:
            geometry, design = self._geometry(rows), self.design.select(rows)
            broken = find_broken(geometry, design, self.curves[rows], self.trusted[rows])
            if not len(broken):
                break
            rows = np.delete(rows, broken)
        if self.on_lattice and not suits_lattice(design):
            return replace(self, on_lattice=False).fit_all()
        fitted = self._build(rows, geometry)
        if isinstance(lattice := fitted.emulator, LatticeEmulator) and (
            coarseness(lattice, design, geometry, self.curves[rows]) > _COARSEST
        ):
            return replace(self, on_lattice=False).fit_all()
        return self, fitted, rows

    def fit(self, rows: np.ndarray) -> Fitted:
        return self._build(rows, self._geometry(rows))

    def _geometry(self, rows: np.ndarray) -> Geometry:
        data = self.design.select(rows), self.curves[rows], self.trusted[rows]
        return choose_geometry(*data, SMOOTHNESSES[:1] if self.on_lattice else SMOOTHNESSES)

    def _build(self, rows: np.ndarray, geometry: Geometry) -> Fitted:
        design, reached = self.design.select(rows), self.cleaned.reached[rows]
        spectra = self.cleaner.spectra(self.cleaned.log_flux[rows])
        if np.ptp(reached):
            spectra = continue_cut_runs(spectra, reached, design.points, geometry)
        probed = spectra.probe()[0], self.trusted[rows], RANK
        if self.on_lattice:
            lattice = build_lattice(design, geometry, *probed)
            return Fitted(spectra, lattice, "a Gaussian process, on a lattice")
        emulator = build_scattered(kriging(design, geometry), *probed)
        return Fitted(spectra, emulator, "a Gaussian process")
