"""Running a simulator at many points, and keeping what it returns so that a rerun resumes."""

import struct
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from askance.errors import InputError
from askance.files import needing_room, replacing
from askance.parallel import Crashed, Pool
from askance.user_code import explain

Fields = Mapping[str, np.ndarray]
# Takes a run's index and its point. The arrays have the same shapes at every point.
Simulate = Callable[[int, np.ndarray], Fields]

# Results wait at most this long, or until they are this large, before they are written.
_SECONDS_UNSAVED, _BYTES_UNSAVED = 5.0, 5e7
_SECONDS_A_TASK, _LARGEST_TASK = 2.0, 64
# A simulator that fails at this many points before one works has a fault, not a weak spot.
_HOPELESS = 8


class Failure(NamedTuple):
    run: int
    reason: str


@dataclass(frozen=True)
class Runs:
    """The first `count` runs of a design, as files in `folder`."""

    folder: Path
    count: int

    def pieces(self) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """The indices of some runs that worked, with their fields stacked; in no set order."""
        for path in self._files():
            with np.load(path) as file:
                if (wanted := file["worked"] < self.count).any():
                    names = (name for name in file if name.startswith("field."))
                    fields = {name.removeprefix("field."): file[name][wanted] for name in names}
                    yield file["worked"][wanted], fields

    def whole(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """All the pieces at once, in the design's order."""
        indices, pieces = zip(*self.pieces(), strict=True)
        order = np.argsort(index := np.concatenate(indices))
        return index[order], {
            name: np.concatenate([piece[name] for piece in pieces])[order] for name in pieces[0]
        }

    def reader(self, name: str) -> Callable[[np.ndarray], np.ndarray]:
        """Gives one field of any runs that worked, and reads no others from disk."""
        arrays: list[Callable[[], np.ndarray]] = []
        owner, place = np.full((2, self.count), -1)
        for path in self._files():
            with np.load(path) as file:
                worked = file["worked"]
            if len(wanted := np.flatnonzero(worked < self.count)):
                owner[worked[wanted]], place[worked[wanted]] = len(arrays), wanted
                arrays.append(_mapping(path, f"field.{name}.npy"))

        def read(runs: np.ndarray) -> np.ndarray:
            if (owner[runs] < 0).any():
                raise IndexError("only runs that worked can be read")
            example = arrays[0]()
            values = np.empty((len(runs), *example.shape[1:]), example.dtype)
            for index in np.unique(owner[runs]):
                here = owner[runs] == index
                values[here] = arrays[index]()[place[runs[here]]]
            return values

        return read

    def outcomes(self) -> tuple[np.ndarray, list[Failure]]:
        """The runs that worked, and those that did not."""
        worked: list[int] = []
        failed: dict[int, str] = {}
        for path in self._files():
            with np.load(path) as file:
                worked += file["worked"].tolist()
                failed.update(zip(file["failed"].tolist(), file["reasons"].tolist(), strict=True))
        kept = np.array(sorted(run for run in worked if run < self.count), dtype=int)
        lost = sorted(run for run in failed.keys() - worked if run < self.count)
        return kept, [Failure(run, failed[run]) for run in lost]

    def add(self, results: Mapping[int, Fields | str]) -> None:
        worked = {run: x for run, x in results.items() if not isinstance(x, str)}
        failed = {run: x for run, x in results.items() if isinstance(x, str)}
        names = next(iter(worked.values()), {})
        arrays = {f"field.{name}": np.stack([x[name] for x in worked.values()]) for name in names}
        arrays["worked"] = np.array(list(worked), dtype=int)
        arrays["failed"] = np.array(list(failed), dtype=int)
        arrays["reasons"] = np.array(list(failed.values()), dtype=str)
        with needing_room(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{time.time_ns()}-{min(results)}.npz"
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    def tidy(self) -> None:
        """Set aside what a kill or a bad copy has left, so that those runs are made again."""
        for draft in self.folder.glob(".*.part"):
            draft.unlink()
        for path in self._files():
            if not _is_sound(path):
                path.replace(path.with_suffix(".damaged"))

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("*.npz"))


def run_simulator(
    simulate: Simulate,
    points: np.ndarray,
    folder: Path,
    pool: Pool,
    filename: str = "",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Runs:
    """Run whichever of `points` are not yet in `folder`. A failure loses only its own point.

    `simulate` raises InputError for a fault that every point would have, which ends the work.
    """
    (runs := Runs(folder, len(points))).tidy()
    # What failed before is tried again, since its cause may have been mended.
    worked = runs.outcomes()[0]
    missing = np.setdiff1d(np.arange(len(points)), worked).tolist()
    if len(worked):
        progress(len(worked), len(points))
    if not missing:
        return runs
    unsaved: dict[int, Fields | str] = {}
    has_worked, done, saved_at = bool(len(worked)), len(points) - len(missing), time.monotonic()
    try:
        attempt = partial(_attempt, simulate, filename)
        for results, seconds in _results(attempt, points, missing, pool.at_most(len(missing))):
            unsaved |= results
            progress(done := done + len(results), len(points))
            has_worked |= any(not isinstance(x, str) for x in results.values())
            if not has_worked and len(unsaved) >= min(_HOPELESS, len(missing)):
                raise InputError(
                    f"the simulator failed at all of its first {len(unsaved)} points. "
                    f"At the first: {unsaved[min(unsaved)]}."
                )
            # The next chance to save may be as far off as this task was long.
            is_due = time.monotonic() + seconds > saved_at + _SECONDS_UNSAVED
            if has_worked and (is_due or _size(unsaved) > _BYTES_UNSAVED):
                saving, unsaved, saved_at = unsaved, {}, time.monotonic()
                runs.add(saving)
    finally:
        if has_worked and unsaved:
            runs.add(unsaved)
    return runs


def _results(
    attempt: Callable, points: np.ndarray, missing: list[int], pool: Pool
) -> Iterator[tuple[dict[int, Fields | str], float]]:
    """With each task's seconds. The first few runs show how many make a task worth sending."""

    def tasks(runs: list[int], size: int) -> list[dict[int, np.ndarray]]:
        starts = range(0, len(runs), size)
        return [{run: points[run] for run in runs[i : i + size]} for i in starts]

    with pool.started() as workers:
        crashed: list[int] = []
        seconds: list[float] = []
        for is_trial, runs in ((True, missing[:_HOPELESS]), (False, missing[_HOPELESS:])):
            pace = _SECONDS_A_TASK if is_trial or not seconds else np.median(seconds) + 1e-6
            size = int(np.clip(_SECONDS_A_TASK / pace, 1, _LARGEST_TASK))
            for task, result in workers.spread(attempt, tasks(runs, size)):
                if isinstance(result, Crashed):
                    crashed += task
                else:
                    seconds.append(result[1] / len(task))
                    yield result
        for task, result in workers.spread(attempt, tasks(crashed, 1)):
            is_culprit = isinstance(result, Crashed)
            yield (dict.fromkeys(task, "its process died"), 0.0) if is_culprit else result


def _attempt(
    simulate: Simulate, filename: str, task: Mapping[int, np.ndarray]
) -> tuple[dict[int, Fields | str], float]:
    start = time.monotonic()
    results: dict[int, Fields | str] = {}
    for run, point in task.items():
        try:
            results[run] = simulate(run, point)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            results[run] = explain(error, filename)
    return results, time.monotonic() - start


def _is_sound(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "reasons.npy" in archive.namelist() and archive.testzip() is None
    except (zipfile.BadZipFile, EOFError, NotImplementedError):
        return False


def _mapping(path: Path, member: str) -> Callable[[], np.ndarray]:
    """Maps an array of an uncompressed .npz file, which numpy can only read whole."""
    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        # A member's header ends with the lengths of two fields that precede its data.
        file.seek(archive.getinfo(member).header_offset + 26)
        file.seek(sum(struct.unpack("<2H", file.read(4))), 1)
        np.lib.format.read_magic(file)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
        return partial(np.memmap, path, dtype, "r", file.tell(), shape, "F" if is_fortran else "C")


def _size(results: Mapping[int, Fields | str]) -> int:
    example = next((x for x in results.values() if not isinstance(x, str)), {})
    return len(results) * sum(np.asarray(x).nbytes for x in example.values())
