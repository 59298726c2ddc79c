"""A trained afterglow: the contents of its file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from askance.lightcurve.afterglow.error_kernel import ErrorKernel
from askance.surrogate.storage import AFTERGLOW, arrays_in, opened, read_about, write_arrays


@dataclass(frozen=True, eq=False)
class AfterglowSurrogate:
    """`about` holds the `domain`, `frequency_range` (Hz), `constants` and `error_kernel`, beside
    what every light-curve surrogate states.
    """

    weights: Mapping[str, np.ndarray]
    about: Mapping[str, Any]

    @property
    def domain(self) -> dict[str, tuple[float, float]]:
        return {name: (low, high) for name, (low, high) in self.about["domain"].items()}

    @property
    def kernel(self) -> ErrorKernel:
        return ErrorKernel(**self.about["error_kernel"])

    def save(self, path: Path, about: Mapping[str, Any]) -> None:
        arrays = {f"network/{name}": x for name, x in self.weights.items()}
        write_arrays(path, AFTERGLOW, arrays, {**self.about, **about})

    @classmethod
    def read(cls, path: Path) -> "AfterglowSurrogate":
        with opened(path, AFTERGLOW) as file:
            return cls(arrays_in(file["network"]), read_about(file))
