"""The page and the plain text of a forecast, comparison or training: a verdict, then sections."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from askance import __version__
from askance.inference.findings import Finding
from askance.report.rendering import rendered
from askance.report.text import finding_lines, table


class Study(Protocol):
    @property
    def verdict(self) -> str: ...

    @property
    def findings(self) -> Sequence[Finding]: ...


class Section(NamedTuple):
    """The first of `rows` is the table's heading. `image` is a data URI."""

    heading: str
    text: str
    rows: Sequence[Sequence[str]] = ()
    image: str = ""


def study_page(title: str, study: Study, sections: Sequence[Section], details: str = "") -> str:
    return rendered(
        "study.html",
        title=title,
        study=study,
        sections=sections,
        details=details,
        version=__version__,
    )


def study_text(study: Study, sections: Sequence[Section]) -> str:
    lines = [f"Verdict: {study.verdict}", *finding_lines(study.findings)]
    for section in sections:
        lines += ["", textwrap.fill(f"{section.heading}. {section.text}", 100), table(section.rows)]
    return "\n".join(lines)
