"""The figures of the error budget."""

import textwrap
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from askance.inference.result import Result
from askance.report.canvas import INK, MODEL, MUTED, SERIES, TRUTH, columns_within, panels
from askance.report.chapter import Scale

# The verdict has a caveat for a shift of over this share of the interval.
_CAVEAT = 0.25


class Shift(NamedTuple):
    """A median with the error varying less that with it frozen, over the fit's 90% interval."""

    name: str
    share: float


def budget_figure(result: Result, names: list[str], scales: Mapping[str, Scale]) -> Figure:
    """Each parameter's 90% interval in this fit, and with each error treated otherwise."""
    fits = {"this fit": result.parameters}
    fits |= {
        label: variant["parameters"]
        for label, variant in result.budget.items()
        if variant["parameters"]
    }
    colours = (INK, *SERIES)
    columns = columns_within(min(len(names), 4), 1.5)
    figure, grid = panels(
        -(-len(names) // columns), columns, 1.25, 0.3, 0.6, hspace=0.75, wspace=0.12
    )
    grid.update(left=0.02, right=0.98)
    for name, cell in zip(names, grid, strict=False):
        axes = figure.add_subplot(cell, yticks=[], ylim=(len(fits) - 0.4, -0.6))
        scale = scales.get(name, Scale(name))
        axes.set_title(scale.label, size="medium", loc="left", y=1, pad=3)
        axes.spines[["left", "right", "top"]].set_visible(False)
        axes.locator_params(nbins=4)
        ends = [float(scale(fits["this fit"][name][x])) for x in ("lower", "upper")]
        axes.axvspan(ends[0], ends[1], color="#eef1f5")
        for row, (intervals, colour) in enumerate(zip(fits.values(), colours, strict=False)):
            points = [scale(intervals[name][key]) for key in ("lower", "median", "upper")]
            axes.plot(points, [row] * 3, "-o", color=colour, lw=2, ms=5, markevery=[1])
        if name in result.record["run"].get("truth", {}):
            axes.axvline(float(scale(result.record["run"]["truth"][name])), color=TRUTH, lw=1)
    handles = [Line2D([], [], color=colour, lw=2, marker="o", ms=5) for colour in colours]
    figure.legend(handles[: len(fits)], list(fits), loc="upper center", ncols=len(fits))
    return figure


def frozen_shifts(result: Result) -> list[Shift]:
    """Empty if the budget has no such comparison."""
    parameters, shifts = result.parameters, []
    for label, sign in (("frozen model error", 1), ("varying model error", -1)):
        for name, theirs in result.budget.get(label, {}).get("parameters", {}).items():
            ours = parameters[name]
            if (width := ours["upper"] - ours["lower"]) > 0:
                shifts.append(Shift(name, sign * (ours["median"] - theirs["median"]) / width))
    return shifts


def shift_figure(shifts: list[Shift]) -> Figure:
    figure, grid = panels(1, 1, 0.19 * len(shifts) + 0.15, 0.5, 0.1)
    figure.set_figheight(0.19 * len(shifts) + 0.75)  # a row of text each, at any width
    grid.update(left=0.16)
    percent, rows = np.round([100 * x.share for x in shifts], 1) + 0, np.arange(len(shifts))
    reach = 1.2 * max(100 * _CAVEAT, np.abs(percent).max())
    axes = figure.add_subplot(grid[0], xlim=(-reach, reach), ylim=(len(rows) - 0.4, -0.6))
    axes.axvspan(-100 * _CAVEAT, 100 * _CAVEAT, color="#eef1f5")
    axes.axvline(0, color=MUTED, lw=0.7)
    labels = [f"{x:+.1f}%".replace("-", "\N{MINUS SIGN}") if x else "0" for x in percent]
    axes.bar_label(axes.barh(rows, percent, 0.6, color=MODEL), labels, padding=4, size="small")
    axes.set_yticks(rows, [x.name for x in shifts])
    axes.tick_params(left=False)
    axes.spines[["left", "right", "top"]].set_visible(False)
    label = "median with varying error less that with frozen error, % of the 90% interval"
    axes.set_xlabel(textwrap.fill(label, int(11 * figure.get_figwidth())))
    return figure
