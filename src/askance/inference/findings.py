"""Plain sentences about a fit, a forecast or a training."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple


class Finding(NamedTuple):
    """An "alarm" forbids quoting the result, a "warning" qualifies it, a "note" informs."""

    level: Literal["alarm", "warning", "note"]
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


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def from_training(about: Mapping[str, Any]) -> list[Finding]:
    """The warnings and alarms that a surrogate's file keeps, which hold for every fit with it."""
    return [
        Finding(level, f"From the training of {about['name']}: {text}")
        for level, text in about.get("findings", [])
        if level != "note"
    ]
