"""What lets an interrupted fit resume: its identity, and its finished runs."""

import hashlib
import json
import shutil
from collections.abc import Iterator, MutableMapping
from pathlib import Path

import numpy as np

from askance import __version__
from askance.files import needing_room, replacing
from askance.inference.problem import Problem
from askance.inference.smc import Run, weigh
from askance.precision import in_float64

CHECKPOINT_VERSION = 1


@in_float64
def fingerprint(problem: Problem, seed: int, with_budget: bool) -> str:
    """Identifies a fit. Values of the likelihood catch changes that no file's checksum shows."""
    positions = np.random.default_rng(0).standard_normal((64, problem.target.dimension))
    values = [f"{value:.6g}" for value in weigh(problem.target, positions).log_weight]
    # The path of the data depends on where the command was typed; the points have a checksum.
    record = {**problem.record, "photometry": {**problem.record.get("photometry", {}), "source": 0}}
    facts = [
        __version__,
        CHECKPOINT_VERSION,
        seed,
        with_budget,
        record,
        problem.priors.describe(),
        values,
    ]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


class Checkpoints(MutableMapping[str, Run]):
    """The finished runs of one fit, each in a file of plain arrays."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._root = folder / ".checkpoints"
        self._folder = self._root / fingerprint

    def __getitem__(self, name: str) -> Run:
        try:
            with np.load(self._folder / f"{name}.npz") as file:
                return Run(**{key: x if x.ndim else x.item() for key, x in file.items()})
        except Exception:  # absent or damaged in whatever way, the run is made again
            raise KeyError(name) from None

    def __setitem__(self, name: str, run: Run) -> None:
        with needing_room(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._folder / f"{name}.npz") as draft, draft.open("wb") as file:
            np.savez(file, **run._asdict())

    def __delitem__(self, name: str) -> None:
        (self._folder / f"{name}.npz").unlink()

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in self._folder.glob("*.npz"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def has_others(self) -> bool:
        """Whether the folder holds runs of a different fit."""
        return any(path.parent != self._folder for path in self._root.glob("*/*.npz"))

    def clear(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
