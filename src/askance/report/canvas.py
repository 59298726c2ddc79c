"""Figures that belong to no global state, and their form in a page."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MODEL, TRUTH, MUTED = "#1c2330", "#1f66b5", "#c2410c", "#8a93a3"
SERIES = ("#0f9d8a", "#c23b6e", "#d98a00", "#7a55c7", "#5b7f1e", "#6b4f3a")
WIDTH = 10.0  # inches: the page's column

_STYLE: dict[Any, Any] = {
    "figure.figsize": (WIDTH, WIDTH),
    "font.size": 9,
    "text.color": INK,
    # Names come from users' files, and a dollar sign in one is no formula.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.7,
    "axes.formatter.useoffset": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}
_IN_PRINT: dict[Any, Any] = {
    "figure.dpi": 300,
    "font.size": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
}


@contextmanager
def styled(width: float | None = None) -> Iterator[None]:
    """For the page, or for print at `width` inches."""
    style: Any = _STYLE | _IN_PRINT | {"figure.figsize": (width, width)} if width else _STYLE
    with matplotlib.rc_context(style):
        yield


def figure_width() -> float:
    """In inches, within `styled`."""
    return matplotlib.rcParams["figure.figsize"][0]


def columns_within(most: int, inches: float) -> int:
    """As many panels of that width as fit side by side."""
    return max(1, min(most, int(figure_width() / inches)))


def panels(
    rows: int, columns: int, height: float, below: float = 0.5, above: float = 0.35, **gaps: float
) -> tuple[Figure, Any]:
    """A figure and its grid, with margins in inches: automatic layout would draw it twice."""
    total = rows * height * np.sqrt(figure_width() / WIDTH) + below + above
    figure = Figure(figsize=(figure_width(), total))
    edges = {"left": 0.07, "right": 0.99, "bottom": below / total, "top": 1 - above / total}
    return figure, figure.add_gridspec(rows, columns, **edges, **gaps)


def name_panel(axes: Axes, name: str, left: bool = False) -> None:
    corner, shift, side = ((0, 1), (7, -6), "left") if left else ((1, 1), (-7, -6), "right")
    places: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate(name, corner, shift, ha=side, va="top", weight="bold", **places)


def forbid_quoting(figure: Figure) -> None:
    """A figure may be copied out of its page, so each one carries the mark."""
    style: dict[str, Any] = {"color": "#b42318", "alpha": 0.15, "ha": "center", "va": "center"}
    figure.text(0.5, 0.5, "NOT FOR QUOTATION", size=4 * figure.get_figwidth(), rotation=15, **style)


def data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
