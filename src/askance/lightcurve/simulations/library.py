"""A set of simulations, whatever it was read from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

# NMMA's name for the angle from the axis, in radians.
VIEWING_ANGLE = "inclination_EM"


@dataclass(frozen=True, eq=False)
class Library:
    """A row is one simulation seen from one direction. Everything is in the source's frame.

    A spectrum has exactly one of three forms: means over bins of wavelength, values at single
    wavelengths, or values in named bands.

    `read(rows)` takes increasing row numbers and gives the flux density F_nu at 10 pc, in units of
    AB magnitude 0, as (rows, times, channels): finite, and not negative. It reads no more than it
    is asked for, since a library may be larger than memory.
    """

    source: str  # the file or folder, for messages
    names: tuple[str, ...]
    parameters: np.ndarray  # (rows, parameters)
    labels: np.ndarray  # (rows,) text that tells a user where each row is
    simulation: np.ndarray  # (rows,) integers, equal for the viewing angles of one simulation
    times: np.ndarray  # days, above zero and increasing
    read: Callable[[np.ndarray], np.ndarray]
    wavelength_edges: np.ndarray | None = None  # Angstrom, increasing
    wavelengths: np.ndarray | None = None  # Angstrom, increasing
    bands: tuple[str, ...] | None = None  # names that `load_band` knows, from blue to red
    angle: str | None = None  # the parameter that is a viewing angle
    cite: str = ""
    notes: tuple[str, ...] = ()  # sentences: what was assumed, and what was left out
    domain: Mapping[str, tuple[float, float]] | None = None  # the box that the rows were drawn in

    def __len__(self) -> int:
        return len(self.parameters)

    def select(self, keep: np.ndarray) -> "Library":
        """The rows where `keep` is true."""
        kept = np.flatnonzero(keep)
        return replace(
            self,
            parameters=self.parameters[kept],
            labels=self.labels[kept],
            simulation=self.simulation[kept],
            read=lambda rows: self.read(kept[rows]),
        )
