"""Markdown tables of figures, of which any may be missing."""

import math
from collections.abc import Callable, Mapping
from typing import Any

# A key that starts with this says why some of a row's figures are not there.
MISSING = "missing"

Figures = dict[str, Any]
Column = Callable[[Figures], Any]


def figure(key: str, scale: float = 1) -> Column:
    return lambda figures: scale * figures[key]


def microseconds(key: str) -> Column:
    return figure(key, 1e6)


def ratio(above: str, below: str) -> Column:
    return lambda figures: figures[above] / figures[below]


def beside(ours: Figures, peer: str, theirs: Figures) -> Figures:
    """One row, in which the keys of `theirs` end in the peer's name."""
    return ours | {f"{key} {peer}": value for key, value in theirs.items()}


def growth(sizes: tuple[float, float], values: tuple[float, float]) -> float:
    """The power of the size that the value follows."""
    return math.log(values[1] / values[0]) / math.log(sizes[1] / sizes[0])


def rounded(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int) or not math.isfinite(value) or abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def table(
    title: str,
    rows: Mapping[str, Figures],
    columns: Mapping[str, Column],
    note: str = "",
    sizes: Mapping[str, float] | None = None,
) -> str:
    """With the rows' `sizes`, it ends with the growth of each cost between the two largest."""
    values = {label: [_value(x, row) for x in columns.values()] for label, row in rows.items()}
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[k, *("-" if x is None else rounded(x) for x in row)] for k, row in values.items()]
    if sizes:
        ends = sorted(sizes, key=sizes.__getitem__)[-2:]
        span = sizes[ends[0]], sizes[ends[1]]
        powers = [
            f"{growth(span, pair):.2f}" if all(pair) and _is_cost(heading) else ""
            for heading, pair in zip(columns, zip(*map(values.get, ends), strict=True), strict=True)
        ]
        lines.append([f"Growth exponent, {span[0]:,} to {span[1]:,}", *powers])
    reasons = [
        f"- {label}{key.removeprefix(MISSING).replace(' ', ', ', 1)}: {reason}"
        for label, row in rows.items()
        for key, reason in row.items()
        if key.startswith(MISSING)
    ]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(filter(None, [f"### {title}", note, body, "\n".join(reasons)]))


def _is_cost(heading: str) -> bool:
    return heading.endswith((", s", ", µs", "GB"))


def _value(column: Column, figures: Figures) -> Any:
    try:
        return column(figures)
    except KeyError:
        return None
