"""Credible regions on the sky, from samples.

Some samples carry kernels, each shaped like its neighbourhood so that it follows a thin ring.
The others set the density at each region's edge, so a region holds its share of the posterior
however good the kernels are; poor ones only make it larger. Areas are integrated by drawing from
the kernels. Nothing uses pixels or coordinates, so no place and no size is special.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

LEVELS = (0.9, 0.5)
LEAST_PLACES = 200
_KERNELS, _HELD_OUT, _DRAWS, _TRIAL = 1500, 9000, 7500, 1500
# The kernels' sizes to try, as numbers of neighbours. A larger one gives smoother outlines, and is
# kept unless a smaller one saves this much of the area.
_NEIGHBOURS, _SAVING = (240, 80, 25), 0.06
_NARROWEST = 1e-10  # radians


def directions(ra: np.ndarray | float, dec: np.ndarray | float) -> np.ndarray:
    """Unit vectors, (..., 3)."""
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def angles(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Right ascension from 0 to 2 pi, and declination."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y))


def frame_at(centres: np.ndarray) -> np.ndarray:
    """(..., 3, 3), whose rows point east, north and at the centre."""
    ra, dec = angles(centres)
    east = directions(ra + np.pi / 2, 0 * dec)
    return np.stack([east, np.cross(centres, east), centres], axis=-2)


def flattened(local: np.ndarray) -> np.ndarray:
    """Lambert's equal-area projection (..., 2) of vectors given in a frame."""
    return local[..., :2] * np.sqrt(2 / np.maximum(1 + local[..., 2:], 1e-12))


def lifted(plane: np.ndarray) -> np.ndarray:
    """The inverse of `flattened`, within a radius of 2."""
    squared = np.minimum(np.sum(plane**2, axis=-1, keepdims=True), 4)
    return np.concatenate([plane * np.sqrt(1 - squared / 4), 1 - squared / 2], axis=-1)


class Kernels(NamedTuple):
    """Normal densities in the equal-area planes of `frames` (K, 3, 3), with `widths` (K, 2).

    The first axis runs across a kernel and the second along it. Its ridge is the parabola with
    `bends` (K, 2) as linear and quadratic coefficients: a shear, which changes no area.
    """

    frames: np.ndarray
    widths: np.ndarray
    bends: np.ndarray

    @classmethod
    def of(cls, centres: np.ndarray, neighbours: int) -> "Kernels":
        frames = frame_at(centres)
        near = centres[KDTree(centres).query(centres, neighbours)[1]]
        plane = flattened(near @ frames.swapaxes(1, 2))
        spread = plane - plane.mean(axis=1, keepdims=True)
        turns = np.linalg.eigh(spread.swapaxes(1, 2) @ spread)[1]
        frames[:, :2] = turns.swapaxes(1, 2) @ frames[:, :2]
        across, along = np.moveaxis(plane @ turns, -1, 0)
        length = np.maximum(along.std(axis=1, keepdims=True), _NARROWEST)
        powers = (along / length)[..., None] ** np.arange(3)
        fitted = np.linalg.pinv(powers) @ across[..., None]
        width = (across - (powers @ fitted)[..., 0]).std(axis=1, ddof=3, keepdims=True)
        widths = np.hstack([np.maximum(width, _NARROWEST), length])
        return cls(frames, widths, fitted[:, 1:, 0] / length ** np.array([1, 2]))

    def density(self, points: np.ndarray) -> np.ndarray:
        """Per steradian, at unit vectors (N, 3)."""
        axes = np.ascontiguousarray(self.frames.transpose(1, 2, 0))
        heights = 1 / (2 * np.pi * self.widths.prod(axis=1) * len(self.widths))
        (linear, square), (width, length) = self.bends.T.astype("f4"), self.widths.T.astype("f4")
        pieces = []
        for x in np.array_split(points, len(points) // 32 + 1):
            # Single precision is twice as fast, and enough once the offsets are known.
            across, along, height = (x @ axes).astype("f4")
            stretch = np.sqrt(2 / np.maximum(1 + height, 1e-6))
            along *= stretch
            across = across * stretch - along * (linear + square * along)
            squared = (across / width).clip(-9, 9) ** 2 + (along / length).clip(-9, 9) ** 2
            # Opposite its centre, a kernel's offsets vanish again.
            pieces.append((np.exp(-0.5 * squared) * (height > -0.999)) @ heights)
        return np.concatenate(pieces)

    def draw(self, count: int) -> np.ndarray:
        rows = np.arange(count - count % len(self.widths)) % len(self.widths)
        plane = np.random.default_rng(0).standard_normal((len(rows), 2)) * self.widths[rows]
        plane[:, 0] += plane[:, 1] * (self.bends[rows, 0] + self.bends[rows, 1] * plane[:, 1])
        return np.einsum("ni,nij->nj", lifted(plane), self.frames[rows])


class SkyRegions(NamedTuple):
    """For each of LEVELS: the density at its edge, its area in square degrees, and its samples."""

    kernels: Kernels
    edges: np.ndarray
    areas: np.ndarray
    inside: list[np.ndarray]


def sky_regions(ra: np.ndarray, dec: np.ndarray) -> SkyRegions | None:
    """None where the samples have too few distinct places to tell."""
    points = directions(ra, dec)
    places, which = np.unique(points, axis=0, return_inverse=True)
    if len(places) < LEAST_PLACES:
        return None
    # Copies of a sample stay on one side, or those held out would flatter the kernels.
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(places))[: min(_KERNELS, len(places) // 2)]
    others = rng.permutation(points[~np.isin(which.ravel(), chosen)])[:_HELD_OUT]
    candidates = [Kernels.of(places[chosen], count) for count in _NEIGHBOURS if count < len(chosen)]
    areas = np.array([_regions(x, others[:_TRIAL], 2 * _KERNELS).areas.prod() for x in candidates])
    best = candidates[np.argmax(np.sqrt(areas / areas.min()) <= 1 + _SAVING)]
    return _regions(best, others, _DRAWS)


def _regions(kernels: Kernels, others: np.ndarray, draws: int) -> SkyRegions:
    held_out, drawn = kernels.density(others), kernels.density(kernels.draw(draws)) + 1e-300
    edges = np.quantile(held_out, 1 - np.array(LEVELS))
    areas = np.array([np.mean((drawn >= edge) / drawn) for edge in edges]) * np.degrees(1) ** 2
    return SkyRegions(kernels, edges, areas, [others[held_out >= edge] for edge in edges])
