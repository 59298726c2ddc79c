"""Where simulations lie among their parameters, and so how they are to be left out.

Leaving out one simulation flatters a grid, because its neighbours along the other axes give it
away. So whole grid values are left out, one axis at a time. Rows that share a simulation, such as
its viewing angles, share its noise and always leave together.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

Folds = list[np.ndarray]
_MOST_STEPS = 50


@dataclass(frozen=True, eq=False)
class Design:
    names: tuple[str, ...]
    points: np.ndarray  # (rows, parameters)
    simulation: np.ndarray  # (rows,) which one each row came from
    ends: np.ndarray  # (2, parameters): the domain
    within: str | None = None  # a parameter that varies within one simulation
    saturating: tuple[str, ...] = ()  # logarithms of things that stop mattering when small

    def __len__(self) -> int:
        return len(self.points)

    def select(self, rows: np.ndarray) -> "Design":
        return replace(self, points=self.points[rows], simulation=self.simulation[rows])

    def unit(self, points: np.ndarray) -> np.ndarray:
        return (points - self.ends[0]) / np.ptp(self.ends, axis=0)

    def spread_points(self, count: int) -> np.ndarray:
        """Points all over the domain, of which a tenth lie on the faces of each parameter."""
        from scipy.stats import qmc

        unit = np.clip(qmc.Halton(len(self.names), seed=1).random(count) * 1.1 - 0.05, 0, 1)
        return self.ends[0] + unit * np.ptp(self.ends, axis=0)

    @cached_property
    def values(self) -> list[np.ndarray]:
        return [np.unique(column) for column in self.points.T]

    @cached_property
    def simulations(self) -> int:
        return len(np.unique(self.simulation))

    @property
    def between_simulations(self) -> list[int]:
        """The axes along which it takes a new simulation to move."""
        return [axis for axis, name in enumerate(self.names) if name != self.within]

    @cached_property
    def stepped(self) -> list[int]:
        """The axes along which the rows keep to a few values."""
        chances = [len(self) if name == self.within else self.simulations for name in self.names]
        counts = map(len, self.values)
        return [i for i, count in enumerate(counts) if count <= min(chances[i] / 1.5, _MOST_STEPS)]

    @property
    def is_grid(self) -> bool:
        return len(axes := self.between_simulations) > 1 and set(axes) <= set(self.stepped)

    def snapped(self, points: np.ndarray, axes: list[int]) -> np.ndarray:
        """`points`, moved along these axes to the nearest value that a row has."""
        moved = points.copy()
        for axis in axes:
            values = self.values[axis]
            moved[:, axis] = values[np.abs(points[:, [axis]] - values).argmin(axis=1)]
        return moved

    def value_folds(self, axis: int) -> Folds:
        """The rows with each interior value."""
        return [np.flatnonzero(self.points[:, axis] == x) for x in self.values[axis][1:-1]]

    def simulation_folds(self) -> Folds:
        order = np.argsort(self.simulation, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.simulation[order])) + 1)

    def shuffled_folds(self, count: int, seed: int) -> Folds:
        """Whole simulations, dealt at random into `count` folds."""
        index = np.unique(self.simulation, return_inverse=True)[1]
        fold = np.random.default_rng(seed).permutation(self.simulations)[index] % count
        return [np.flatnonzero(fold == each) for each in range(count)]

    def sample(self, rows: int, seed: int = 0) -> np.ndarray:
        """About this many rows, as whole simulations."""
        index = np.unique(self.simulation, return_inverse=True)[1]
        rank = np.random.default_rng(seed).permutation(self.simulations)[index]
        return np.flatnonzero(rank < self.simulations * rows / len(self))

    def without(self, rows: np.ndarray) -> np.ndarray:
        return np.delete(np.arange(len(self)), rows)
