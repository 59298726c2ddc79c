"""Laying a figure out for print, where the page's fixed margins do not hold."""

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text

NARROWEST = 3.0  # inches
_SMALLEST_TEXT = 7  # points


def lay_out(figure: Figure) -> None:
    """Within `styled`. The layout is then fixed, so saving gives exactly this size."""
    width = figure.get_figwidth()
    for line in figure.findobj(Line2D):
        line.set(markersize=0.65 * line.get_markersize(), linewidth=0.75 * line.get_linewidth())
    for text in figure.findobj(Text):
        text.set_fontsize(max(text.get_fontsize(), _SMALLEST_TEXT))
    above = _wrap_legend(figure) if figure.legends else 0
    if figure.axes[0].get_subplotspec():
        figure.set_figheight(height := figure.get_figheight() + max(above - 0.35, 0))
        left = 0.02 + 0.11 / width if figure.get_supylabel() else 0
        room = left, 0, 1 - left, 1 - above / height
        for axes in figure.axes:
            # Or the number of ticks would follow the settings in force at saving.
            axes.tick_params(labelsize=_SMALLEST_TEXT)
            axes.get_subplotspec().get_gridspec().update(hspace=0.02, wspace=0.02)  # type: ignore[union-attr]
        ConstrainedLayoutEngine(h_pad=0.02, w_pad=0.03, rect=room).execute(figure)


def _wrap_legend(figure: Figure) -> float:
    """Put it at the top, in as many columns as fit, and give its height in inches."""
    (legend,) = figure.legends
    handles = [x for x in legend.legend_handles if x]
    labels = [text.get_text() for text in legend.get_texts()]
    for columns in range(len(labels), 0, -1):
        legend.remove()
        legend = figure.legend(
            handles, labels, loc="upper center", ncols=columns, columnspacing=1, borderaxespad=0.1
        )
        if (box := legend.get_window_extent()).width <= 0.97 * figure.bbox.width:
            break
    return box.height / figure.dpi
