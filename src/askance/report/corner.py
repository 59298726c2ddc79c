"""The corner plot.

All panels share one set of axes, because matplotlib spends most of its time on making axes, and a
dozen parameters would need seventy-eight.
"""

from collections.abc import Mapping

import numpy as np
from contourpy import contour_generator
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from askance.inference.result import interval
from askance.report.canvas import MODEL, MUTED, TRUTH, WIDTH, figure_width
from askance.report.text import rounded

LEVELS = (0.9, 0.5)
_BINS, _SIDE = 40, 0.93
_CENTRES = np.concatenate([[0], (np.arange(_BINS) + 0.5) / _BINS, [1]]) * _SIDE
# In print, in inches: the margins before and after the panels, and a panel that holds its labels.
_BEFORE, _AFTER, _LEAST_PANEL = 0.75, 0.15, 0.62


def most_in_print(width: float) -> int:
    return int((width - _BEFORE - _AFTER) / _LEAST_PANEL)


def corner_plot(
    samples: Mapping[str, np.ndarray], truth: Mapping[str, float], in_print: bool = False
) -> Figure:
    """Histograms, and regions that hold 50% and 90% of the samples."""
    names, size = list(samples), len(samples)
    side, before, after = min(WIDTH, 1.5 * size + 1.6), 1.0, 0.4
    font = 9 if size < 6 else 7 if size < 13 else 5.5
    letters = 90 / size  # that fit along a panel
    if in_print:
        side, before, after, font = figure_width(), _BEFORE, _AFTER, 7
        letters = 17 * (side - before - after) / size
    height, inner = side + 0.15 * in_print, side - before - after  # a title may take two lines
    figure = Figure(figsize=(side, height))
    axes = figure.add_axes((before / side, before / height, inner / side, inner / height))
    bins = 3 if in_print and inner / size < 1 else 5
    locator = MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10], min_n_ticks=min(bins - 1, 3))
    axes.set(xlim=(0, size), ylim=(0, size))
    axes.set_axis_off()
    limits = {name: _limits(samples[name], truth.get(name)) for name in names}

    def scaled(name: str, values: np.ndarray | float) -> np.ndarray:
        return (np.asarray(values) - limits[name][0]) / np.ptp(limits[name]) * _SIDE

    def write(x: float, y: float, text: str, shift: tuple[float, float], **style: object) -> None:
        axes.annotate(text, (x, y), shift, textcoords="offset points", size=font, **style)  # type: ignore[arg-type]

    frames, outlines, marks, regions = [], [], [], []
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * _SIDE
    for column, name in enumerate(names):
        x, top = scaled(name, samples[name]), size - 1 - column
        for row, other in enumerate(names[column:], start=column):
            origin = np.array([column, size - 1 - row])
            frames.append(origin + square)
            if name in truth:
                marks.append(origin + [[scaled(name, truth[name]), y] for y in (0, _SIDE)])
            if row == column:
                continue
            regions += _regions(x, scaled(other, samples[other]), origin)
            if other in truth:
                marks.append(origin + [[x, scaled(other, truth[other])] for x in (0, _SIDE)])
        counts, edges = np.histogram(x, _BINS, (0, _SIDE))
        heights = np.concatenate([[0], np.repeat(counts / counts.max() * 0.85, 2), [0]])
        outlines.append(np.column_stack([column + np.repeat(edges, 2), top + heights]))

        span = interval(samples[name])
        low, middle, high = (rounded(span[key], span) for key in ("lower", "median", "upper"))
        title = f"{middle} [{low}, {high}]"
        title = title.replace(" ", "\n", 1) if in_print and len(title) > letters else title
        write(column, top + _SIDE, title, (0, 3))
        label = name if len(name) < letters else _wrapped(name)
        write(column + _SIDE / 2, 0, label, (0, -5 * font), ha="center", va="top")
        if column:
            write(
                0,
                top + _SIDE / 2,
                label,
                (-5 * font, 0),
                ha="right",
                va="center",
                rotation=90,
                ma="center",
            )
        for tick in locator.tick_values(*limits[name]):
            if 0.02 < (at := float(scaled(name, tick))) < _SIDE - 0.02:
                text = f"{round(tick, 12) + 0:.6g}".replace("-", "\N{MINUS SIGN}")
                frames.append(np.array([[column + at, 0], [column + at, 0.05]]))
                write(column + at, 0, text, (0, -3), ha="center", va="top", rotation=90)
                if column:
                    frames.append(np.array([[0, top + at], [0.05, top + at]]))
                    write(0, top + at, text, (-3, 0), ha="right", va="center")

    axes.add_collection(PathCollection(regions, facecolors=MODEL, linewidths=0, alpha=0.35))
    for lines, colour, width in ((frames, MUTED, 0.6), (outlines, MODEL, 1.1), (marks, TRUTH, 0.9)):
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, clip_on=False))
    return figure


def _limits(values: np.ndarray, truth: float | None) -> tuple[float, float]:
    low, high = np.quantile(values, [0.01, 0.99])
    margin = 0.2 * (high - low)
    low, high = max(low - margin, values.min()), min(high + margin, values.max())
    if truth is not None:
        low, high = min(low, truth), max(high, truth)
    return (low, high) if high > low else (low - 0.5, high + 0.5)


def _regions(x: np.ndarray, y: np.ndarray, origin: np.ndarray) -> list[Path]:
    counts = np.histogram2d(y, x, _BINS, [(0, _SIDE)] * 2)[0]
    blur = np.exp(-0.5 * (np.subtract.outer(np.arange(_BINS), np.arange(_BINS)) / 1.1) ** 2)
    # Normalised by row, so that a density does not fade towards the edge of a prior.
    blur /= blur.sum(axis=1, keepdims=True)
    density = blur @ counts @ blur.T
    order = np.argsort(-density, axis=None)
    held = np.cumsum(counts.flat[order]) / len(x)
    contours = contour_generator(
        origin[0] + _CENTRES,
        origin[1] + _CENTRES,
        np.pad(density, 1, "edge"),
        fill_type="OuterCode",
    )
    heights = density.flat[order[np.minimum(np.searchsorted(held, LEVELS), len(order) - 1)]]
    return [
        Path(*outline)
        for height in heights
        for outline in zip(*contours.filled(0.999 * height, density.max() + 1), strict=True)
    ]


def _wrapped(name: str) -> str:
    if " \N{MINUS SIGN} " in name:
        return name.replace(" ", "\n", 1)
    return name.replace(".", ".\n", 1) if "." in name else name.replace("_", "_\n", 1)
