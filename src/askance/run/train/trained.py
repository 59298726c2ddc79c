"""What each kind of training hands back."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from askance.inference.findings import Finding
from askance.surrogate.assessment import Assessment


class Trained(NamedTuple):
    """`save(path, about)` writes the surrogate, with `about` added to what it says of itself.

    `method` says in a sentence or two what was fitted, to how many simulations.
    """

    save: Callable[[Path, Mapping[str, Any]], None]
    assessment: Assessment
    method: str
    findings: list[Finding]
    cite: str = ""
