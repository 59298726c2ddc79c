"""The figure of the error budget."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from askance.inference.result import Result
from askance.report.canvas import INK, SERIES, TRUTH, panels


def budget_figure(result: Result, names: list[str]) -> Figure:
    """Each parameter's 90% interval in this fit, and with each error treated otherwise."""
    fits = {"this fit": result.parameters}
    fits |= {
        label: variant["parameters"]
        for label, variant in result.budget.items()
        if variant["parameters"]
    }
    colours = (INK, *SERIES)
    columns = min(len(names), 4)
    figure, grid = panels(
        -(-len(names) // columns), columns, 1.25, 0.3, 0.6, hspace=0.75, wspace=0.12
    )
    grid.update(left=0.02, right=0.98)
    for name, cell in zip(names, grid, strict=False):
        axes = figure.add_subplot(cell, yticks=[], ylim=(len(fits) - 0.4, -0.6))
        axes.set_title(name, size=9, loc="left", y=1, pad=3)
        axes.spines[["left", "right", "top"]].set_visible(False)
        axes.locator_params(nbins=4)
        axes.axvspan(*(fits["this fit"][name][x] for x in ("lower", "upper")), color="#eef1f5")
        for row, (intervals, colour) in enumerate(zip(fits.values(), colours, strict=False)):
            points = [intervals[name][key] for key in ("lower", "median", "upper")]
            axes.plot(points, [row] * 3, "-o", color=colour, lw=2, ms=5, markevery=[1])
        if name in result.record["run"].get("truth", {}):
            axes.axvline(result.record["run"]["truth"][name], color=TRUTH, lw=1)
    handles = [Line2D([], [], color=colour, lw=2, marker="o", ms=5) for colour in colours]
    figure.legend(handles[: len(fits)], list(fits), loc="upper center", ncols=len(fits))
    return figure
