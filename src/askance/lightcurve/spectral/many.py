"""Fitting a network to simulations that are too many to keep.

It learns from broad bands, where noise is averaged in flux. The file then holds its spectra at a
few hundred anchors, and a few hundred held-out simulations that measure its error.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from askance.errors import InputError
from askance.lightcurve.simulations.library import Library
from askance.lightcurve.spectral.cleaning import Cleaner
from askance.lightcurve.spectral.fitted import Fitted
from askance.lightcurve.surrogate_model import RANK
from askance.surrogate.design import Design
from askance.surrogate.features import least_squares
from askance.surrogate.geometry import BROKEN_ERROR, BROKEN_RATIO, NEGLIGIBLE_ERROR
from askance.surrogate.network_training import Learned, blocks, learn_features, regress
from askance.surrogate.scattered_training import (
    MOST_RESIDUALS,
    Regression,
    build_scattered,
    size_trend,
)

_ANCHORS = 512
# The detail within each broad band is taken from this many rows.
_DETAILED_ROWS = 6000
_CALIBRATING_SHARE, _MOST_CALIBRATING = 0.1, 3000
# A network cannot continue runs that end early, so it drops them, up to this share.
_MOST_CUT = 0.03
_NEIGHBOURS = 16

Spectrum = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class ManyFitter:
    library: Library
    cleaner: Cleaner
    design: Design
    curves: np.ndarray
    trusted: np.ndarray
    is_cut: np.ndarray  # runs that end within the times served

    @classmethod
    def of(cls, library: Library, cleaner: Cleaner, design: Design) -> "ManyFitter":
        shape = len(library), len(cleaner.colours.probes()), len(cleaner.knot_times)
        curves, trusted = np.empty(shape, dtype=np.float32), np.empty(shape, dtype=bool)
        is_cut, served = np.empty(len(library), bool), cleaner.knot_times <= cleaner.time_range[1]
        for rows in blocks(np.arange(len(library)), cleaner.block):
            cleaned = cleaner.clean(library.read(rows))
            curves[rows], trusted[rows] = cleaner.probe(cleaned)
            is_cut[rows] = cleaned.reached < served.sum()
        if is_cut.mean() > _MOST_CUT:
            raise InputError(
                f"{library.source}: {is_cut.sum()} simulations end before "
                f"{cleaner.time_range[1]:g} days, such as {library.labels[is_cut][0]}. Give a "
                "`time_range` that they reach."
            )
        return cls(library, cleaner, design, curves, trusted, is_cut)

    def fit(self, rows: np.ndarray) -> tuple[Fitted, np.ndarray]:
        """The fit to `rows`, and which of all the library's rows are broken."""
        design = self.design.select(rows)
        held, by_value = _calibrating_rows(design)
        learned, is_broken = self._learn(np.delete(rows, held))
        held, sound = rows[held][~is_broken[rows[held]]], rows[~is_broken[rows]]
        first = self._spectrum(learned, np.setdiff1d(sound, held))
        errors = learned.errors(self.design.points, self.curves, held)
        alike = np.ones(len(held)), np.zeros(len(held), dtype=int)
        trend = size_trend(design, self.design.points[held], errors, self.trusted[held], *alike)[0]
        final = first
        if by_value:
            # Whole values are too many to lose. The error stays that of their doubled gaps.
            learned = self._learn(sound)[0]
            final = self._spectrum(learned, sound)

        kept = held[self.design.select(held).sample(MOST_RESIDUALS)]
        anchors, points = design.spread_points(_ANCHORS), self.design.points[kept]
        cleaned = self.cleaner.clean(self.library.read(kept))
        log_flux = np.concatenate(
            [final(anchors), final(points) + cleaned.log_flux - first(points)]
        )
        simulation = np.append(-1 - np.arange(_ANCHORS), self.design.simulation[kept])
        predicting = learned.features.at(points) @ learned.features.solver(anchors)[1]
        remoteness = _remoteness(self.design.select(sound))
        regression = Regression(
            design=replace(design, points=np.vstack([anchors, points]), simulation=simulation),
            anchors=_ANCHORS,
            features=learned.features,
            delays=lambda nodes: tuple(map(np.zeros_like, nodes)),
            residual_rows=_ANCHORS + np.arange(len(kept)),
            residual_weights=np.hstack([-predicting, np.eye(len(kept))]),
            claimed=trend(points),
            way=np.zeros(len(kept), dtype=int),
            expected=lambda points: (trend(points) * remoteness(points))[None],
        )
        spectra = self.cleaner.spectra(log_flux)
        trusted = np.concatenate(
            [np.zeros((_ANCHORS, *errors.shape[1:]), bool), self.trusted[kept]]
        )
        built = build_scattered(regression, spectra.probe()[0], trusted, RANK)
        return Fitted(spectra, built, "a network"), is_broken

    def _learn(self, rows: np.ndarray) -> tuple[Learned, np.ndarray]:
        rows = rows[~self.is_cut[rows]]
        weight = 0.1 + self.trusted[rows[:: len(rows) // 2000 + 1]].mean(axis=0)
        features = learn_features(self.design, self.curves, weight, rows)
        # Least squares is not robust as the network is, so it is done again without the broken.
        is_broken = self._broken(regress(features, self.design, self.curves, rows))
        learned = regress(features, self.design, self.curves, rows[~is_broken[rows]])
        return learned, self._broken(learned)

    def _broken(self, learned: Learned) -> np.ndarray:
        """Rows that are missed by far more than those around them.

        Where the neighbours are missed too the fault is the network's, and must count in its error.
        """
        from scipy.spatial import KDTree

        def rms(rows: np.ndarray) -> np.ndarray:
            squares = learned.errors(self.design.points, self.curves, rows) ** 2
            counts = np.maximum(self.trusted[rows].sum(axis=(1, 2)), 1)
            return np.sqrt(np.sum(squares * self.trusted[rows], axis=(1, 2)) / counts)

        sizes = np.concatenate([rms(rows) for rows in blocks(np.arange(len(self.design)))])
        unit, is_broken = self.design.unit(self.design.points), self.is_cut.copy()
        suspects = np.flatnonzero(sizes > BROKEN_ERROR)
        count = _NEIGHBOURS * len(self.design) // self.design.simulations
        around = sizes[KDTree(unit).query(unit[suspects], count)[1]]
        usual = np.maximum(np.quantile(around, 0.75, axis=1), NEGLIGIBLE_ERROR)
        is_broken[suspects] |= sizes[suspects] > BROKEN_RATIO * usual
        return is_broken

    def _spectrum(self, learned: Learned, rows: np.ndarray) -> Spectrum:
        """Gives spectra at any points, as `Spectra.log_flux` has them."""
        rows = rows[:: -(-len(rows) // _DETAILED_ROWS)]
        values, moments = learned.features.at(self.design.points[rows]), np.zeros(())
        for places in blocks(np.arange(len(rows)), self.cleaner.block):
            log_flux = self.cleaner.clean(self.library.read(rows[places])).log_flux
            moments = moments + values[places].T @ log_flux.reshape(len(places), -1)
        detail, probes = least_squares(values.T @ values, moments), self.cleaner.colours.probes()

        def spectrum(points: np.ndarray) -> np.ndarray:
            features = learned.features.at(points)
            log_flux = (features @ detail).reshape(len(points), -1, probes.shape[1] + 1)
            wanted = (features @ learned.coefficients).reshape(len(points), len(probes), -1)
            wanted = -0.4 * np.log(10) * wanted.swapaxes(1, 2)
            # The mean of a noisy bin's logarithm is too low, and the broad bands say by how much.
            for _ in range(3):
                found = np.log(np.exp(log_flux[..., :-1]) @ probes.T)
                log_flux[..., :-1] += (wanted - found) @ self.cleaner.colours.spreading()
            return log_flux

        return spectrum


def _calibrating_rows(design: Design) -> tuple[np.ndarray, bool]:
    """A middle value of each stepped axis, as far as the rows allow, and whether there is any.

    Where that makes few, a share of the simulations too.
    """
    # Many viewing angles lie close enough together to need no test.
    axes = [
        i for i in design.stepped if design.names[i] != design.within or len(design.values[i]) < 6
    ]
    held = np.zeros(0, dtype=int)
    for values in sorted(filter(None, map(design.value_folds, axes)), key=len):
        wider = np.union1d(held, values[len(values) // 2])
        held = wider if len(wider) <= 0.6 * len(design) else held
    wanted = min(round(_CALIBRATING_SHARE * len(design)), _MOST_CALIBRATING)
    if len(held) >= wanted / 2:
        return held, True
    return np.union1d(held, design.sample(wanted, seed=3)), bool(len(held))


def _remoteness(design: Design) -> Callable[[np.ndarray], np.ndarray]:
    """A factor on the variance, which grows where the simulations have left the domain empty."""
    from scipy.spatial import KDTree

    tree = KDTree(design.unit(design.points))

    def distance(points: np.ndarray) -> np.ndarray:
        return tree.query(design.unit(points), 2 * len(design.names) + 1)[0][:, -1]

    usual = np.quantile(distance(design.points[:: len(design) // 1000 + 1]), 0.99)
    return lambda points: np.maximum(distance(points) / usual, 1) ** 6
