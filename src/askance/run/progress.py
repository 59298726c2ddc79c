"""Showing how far a fit has come."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rich.console import Console
from rich.progress import Progress as ProgressBars

from askance.inference.sampling import Progress


@contextmanager
def progress_reports(shown: bool) -> Iterator[Progress]:
    """Bars on a terminal or in a notebook with widgets; elsewhere, a line for each quarter."""
    console = Console(stderr=True, quiet=not shown)
    if console.is_jupyter and not find_spec("ipywidgets"):
        console = Console(stderr=True, quiet=not shown, force_jupyter=False, force_terminal=False)
    is_live = shown and (console.is_terminal or console.is_jupyter)
    tasks, quarters = {}, set()
    with ProgressBars(console=console, disable=not is_live) as bars:

        def report(label: str, done: float) -> None:
            if label not in tasks:
                tasks[label] = bars.add_task(label, total=1)
            bars.update(tasks[label], completed=done)
            if not is_live and (label, int(4 * done)) not in quarters:
                quarters.add((label, int(4 * done)))
                console.print(f"{label}: {done:.0%}", highlight=False)

        yield report
