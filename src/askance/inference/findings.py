"""Plain sentences about a fit, a forecast or a training."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

Level = Literal["alarm", "warning", "note"]


class Finding(NamedTuple):
    """An "alarm" forbids quoting the result, a "warning" qualifies it, a "note" informs."""

    level: Level
    text: str


class Judged:
    """Anything that ends with findings."""

    findings: Sequence[Finding]

    @property
    def quotable(self) -> bool:
        """Whether no finding forbids quoting the numbers."""
        return all(finding.level != "alarm" for finding in self.findings)

    @property
    def caveats(self) -> int:
        return sum(finding.level == "warning" for finding in self.findings)


def by_level(findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first, and otherwise in their order."""
    return sorted(findings, key=lambda finding: get_args(Level).index(finding.level))


def abridged(items: Sequence[str], most: int, separator: str = ", ") -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def from_training(about: Mapping[str, Any]) -> list[Finding]:
    """The warnings and alarms that a surrogate's file keeps, which hold for every fit with it."""
    return [
        Finding(level, f"From the training of {about['name']}: {text}")
        for level, text in about.get("findings", [])
        if level != "note"
    ]
