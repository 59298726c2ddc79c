"""A table of photometry while it is being read, with all that its file and the run say of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from askance.errors import InputError
from askance.lightcurve.reading.keys import ReadingKeys
from askance.text_table import TextTable

# The unit of a column of moments once they are numbers, whatever its heading says.
CONVERTED_DATES = "MJD, from dates"


@dataclass(eq=False)
class Sheet:
    table: TextTable
    kind: str
    keys: ReadingKeys
    # What the file says beside its rows.
    prose: str = ""
    mentions_vega: bool = False
    units: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    remarks: dict[int, str] = field(default_factory=dict)  # at the ends of rows, by line
    # What its format implies: the system of magnitudes, and the MJD that times count from.
    system: str | None = None
    epoch: float | None = None
    limit_error: float | None = None  # the error that marks a limit, where errors have two sides
    has_whole_fluxes: bool = False  # so that -99 is as likely as -98, and no placeholder
    # What has been understood: the column in each role, and each of those columns in words.
    roles: dict[str, str] = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)  # with no role, and not set aside by a key
    used_keys: set[str] = field(default_factory=set)
    # Keys that are lacking. Reading goes on, so that one message can name them all.
    needs: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.table.line)

    def key(self, name: str) -> Any:
        self.used_keys.add(name)
        return getattr(self.keys, name)

    def numbers(self, role: str) -> np.ndarray:
        if role not in self.roles:
            return np.full(len(self), np.nan)
        may_be_large = not role.startswith(("mag", "limit", "zero_point"))
        return self.table.numbers(self.roles[role], may_be_large=may_be_large)

    def explain(self, role: str, meaning: str) -> None:
        if role in self.roles:
            self.meanings[self.roles[role]] = meaning

    def need(self, rows: np.ndarray, message: str, role: str | None = None) -> None:
        """As `TextTable.refuse`, for what a key would settle."""
        try:
            self.table.refuse(rows, message, self.roles.get(role or ""))
        except InputError as error:
            self.needs.append(str(error))


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(name[:40] for name in names[:40]) + ", ..." * (len(names) > 40)
