"""The finished trials of a campaign, in its folder: a file a setting, and a line a trial."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from askance.errors import InputError
from askance.files import discard_drafts, needing_room, write_whole
from askance.inference.coverage_tally import Outcome, Placing
from askance.inference.findings import Finding
from askance.run.parcel import own_checksum

FORMAT_VERSION = 1
REMEDY = "Give another --out, or start again with --overwrite."
_OVERWRITING = ".overwriting"


class Entry(NamedTuple):
    """`probe` has a few values of the trial's likelihood, and `caveats` its problem's warnings."""

    outcome: Outcome
    probe: list[float]
    caveats: Sequence[Finding] = ()


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


class Ledger:
    """With no `folder`, nothing is kept. The caller holds the folder's lock.

    `overwrite` starts afresh, unless it did so for this very campaign and was interrupted.
    """

    def __init__(self, folder: Path | None, identity: Mapping[str, Any], overwrite: bool) -> None:
        self._folder = folder and folder / "trials"
        if folder is None or self._folder is None:
            return
        path, identity = self._folder / "campaign.json", {"format": FORMAT_VERSION, **identity}
        if path.exists() and not overwrite:
            _check_identity(path, identity)
            return
        if not path.exists() and (self._folder.is_file() or any(self._folder.glob("[!.]*"))):
            raise InputError(f"{self._folder} is not a campaign's. Give another --out.")
        if (folder / "summary.json").exists() and not overwrite:
            raise InputError(f"{folder} holds a campaign's summary without its trials. {REMEDY}")
        # Someone who edits askance itself overwrites to be rid of what the old code gave.
        mark, stamp = self._folder / _OVERWRITING, digest([identity, own_checksum("**/*.py")])
        if path.exists() and mark.exists() and mark.read_bytes() == stamp.encode():
            return
        with needing_room(self._folder):
            self._folder.mkdir(exist_ok=True)
        self.clear()
        mark.unlink(missing_ok=True)
        discard_drafts([path, mark])
        write_whole(path, json.dumps(identity, indent=2) + "\n")
        if overwrite:
            write_whole(mark, stamp)

    def clear(self) -> None:
        if self._folder:
            for name in ("report.html", "summary.json"):
                (self._folder.parent / name).unlink(missing_ok=True)
            for file in self._folder.glob("*.jsonl"):
                file.unlink()

    def finish(self) -> None:
        if self._folder:
            (self._folder / _OVERWRITING).unlink(missing_ok=True)

    def read(self, setting: Mapping[str, Any]) -> dict[int, Entry]:
        """A line that a crash cut short is passed over, so its trial is run again."""
        path, entries = self._path(setting), {}
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                row = json.loads(line)
                placings = {name: Placing(**x) for name, x in row["parameters"].items()}
                outcome = Outcome(row["status"], row["reason"], placings, row["ess"])
                caveats = [Finding(*x) for x in row.get("caveats", ())]
                entries[row["trial"]] = Entry(outcome, row["probe"], caveats)
        return entries

    def add(self, setting: Mapping[str, Any], index: int, entry: Entry) -> None:
        if (path := self._path(setting)) is None:
            return
        status, reason, placings, ess = entry.outcome
        row = {
            "trial": index,
            "status": status,
            "reason": reason,
            "ess": ess,
            "parameters": {name: x._asdict() for name, x in placings.items()},
            "probe": entry.probe,
            "caveats": entry.caveats,
        }
        with needing_room(path), path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            start = b"" if file.read(1) in b"\n" else b"\n"
            file.write(start + json.dumps(row).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _path(self, setting: Mapping[str, Any]) -> Path | None:
        return self._folder and self._folder / f"{digest(setting)}.jsonl"


def _check_identity(path: Path, identity: Mapping[str, Any]) -> None:
    try:
        stored = dict(json.loads(path.read_text()))
        is_newer = stored["format"] > FORMAT_VERSION
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is damaged. {REMEDY}") from None
    if is_newer:
        raise InputError(f"{path} has a newer format than this askance reads. Upgrade askance.")
    if changed := [key for key in identity if stored.get(key) != identity[key]]:
        raise InputError(
            f"{path.parents[1]} holds a campaign with another {' and '.join(changed)}. {REMEDY}"
        )
