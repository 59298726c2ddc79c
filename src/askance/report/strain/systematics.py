"""The figure of the systematic errors that a fit of strain allowed for."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from askance.report.canvas import SERIES, columns_within, name_panel, panels
from askance.report.strain.fitted import Sizes


def systematics_figure(terms: Sequence[Sizes]) -> Figure:
    columns = columns_within(2, 2.5)
    figure, grid = panels(2 // columns, columns, 2.6, wspace=0.15)
    frequency = terms[0].frequency
    decades = np.outer(10.0 ** np.arange(5), [1, 2, 5]).ravel()
    ticks = decades[(decades >= frequency[0]) & (decades <= frequency[-1])]
    for part, title in enumerate(("amplitude, as a fraction", "phase, in radians")):
        axes = figure.add_subplot(grid[part])
        for index, term in enumerate(terms):
            style, colour = "-" if index < len(SERIES) else ":", SERIES[index % len(SERIES)]
            axes.plot(np.log10(frequency), term.sizes[part], style, color=colour)
        axes.set_xticks(np.log10(ticks), [f"{x:g}" for x in ticks])
        axes.set_ylim(0, 1.25 * max(1e-3, *(term.sizes[part].max() for term in terms)))
        name_panel(axes, title)
    figure.legend(axes.lines, [term.name for term in terms], loc="upper center", ncols=5)
    figure.supxlabel("frequency, Hz", size="medium")
    return figure
