"""The figure of the systematic errors that a fit of strain allowed for."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from askance.report.canvas import SERIES, name_panel, panels
from askance.report.strain.fitted import Sizes


def systematics_figure(terms: Sequence[Sizes]) -> Figure:
    figure, grid = panels(1, 2, 2.6, wspace=0.15)
    nodes = np.concatenate([term.nodes for term in terms])
    decades = np.outer(10.0 ** np.arange(5), [1, 2, 5]).ravel()
    ticks = decades[(decades > nodes.min() / 1.6) & (decades < nodes.max() * 1.6)]
    for part, title in enumerate(("amplitude, as a fraction", "phase, in radians")):
        axes = figure.add_subplot(grid[part])
        for index, term in enumerate(terms):
            style, colour = "o-" if index < len(SERIES) else "o:", SERIES[index % len(SERIES)]
            axes.plot(np.log10(term.nodes), term.sizes[part], style, ms=3, color=colour)
        axes.set_xticks(np.log10(ticks), [f"{x:g}" for x in ticks])
        axes.set_ylim(0, 1.25 * max(1e-3, *(term.sizes[part].max() for term in terms)))
        name_panel(axes, title)
    figure.legend(axes.lines, [term.name for term in terms], loc="upper center", ncols=5)
    figure.supxlabel("frequency, Hz", size=9)
    return figure
