"""The finished trials of a campaign, in its folder: a file a setting, and a line a trial."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from askance.errors import InputError
from askance.files import replacing
from askance.inference.coverage_tally import Outcome, Placing

FORMAT_VERSION = 1
REMEDY = "Give another --out, or start again with --overwrite."


class Entry(NamedTuple):
    """`probe` has a few values of the trial's likelihood."""

    outcome: Outcome
    probe: list[float]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


class Ledger:
    """With no `folder`, nothing is kept. The caller holds the folder's lock."""

    def __init__(self, folder: Path | None, identity: Mapping[str, Any], overwrite: bool) -> None:
        self._folder = folder and folder / "trials"
        if folder is None or self._folder is None:
            return
        path, identity = self._folder / "campaign.json", {"format": FORMAT_VERSION, **identity}
        if path.exists() and overwrite:
            for name in ("report.html", "summary.json"):
                (folder / name).unlink(missing_ok=True)
            for file in self._folder.glob("*.jsonl"):
                file.unlink()
        elif path.exists():
            try:
                stored = dict(json.loads(path.read_text()))
            except (ValueError, TypeError):
                raise InputError(f"{path} is damaged. {REMEDY}") from None
            if changed := [key for key in identity if stored.get(key) != identity[key]]:
                raise InputError(
                    f"{folder} holds a campaign with another {' and '.join(changed)}. {REMEDY}"
                )
            return
        elif self._folder.is_file() or any(self._folder.glob("[!.]*")):
            raise InputError(f"{self._folder} is not a campaign's. Give another --out.")
        self._folder.mkdir(exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(json.dumps(identity, indent=2) + "\n")

    def read(self, setting: Mapping[str, Any]) -> dict[int, Entry]:
        """A line that a crash cut short is passed over, so its trial is run again."""
        path, entries = self._path(setting), {}
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            try:
                row = json.loads(line)
            except ValueError:
                continue
            placings = {name: Placing(**x) for name, x in row["parameters"].items()}
            outcome = Outcome(row["status"], row["reason"], placings, row["ess"])
            entries[row["trial"]] = Entry(outcome, row["probe"])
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
        }
        with path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            start = b"" if file.read(1) in b"\n" else b"\n"
            file.write(start + json.dumps(row).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _path(self, setting: Mapping[str, Any]) -> Path | None:
        return self._folder and self._folder / f"{digest(setting)}.jsonl"
