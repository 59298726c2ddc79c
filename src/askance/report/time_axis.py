"""A time axis that suits the data, and the times at which to draw curves along it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, NullLocator

from askance.report.canvas import WIDTH, figure_width

_POINTS = 70


class TimeAxis:
    """Linear for a short span. A long one is logarithmic, but for any days about the trigger."""

    def __init__(self, observed: np.ndarray, explosion: float | None) -> None:
        first, last = observed.min(), observed.max()
        if first > 0 and last > 8 * first:
            self.scale = "log"
            self.days = np.geomspace(first / 1.25, last * 1.25, _POINTS)
        elif first <= 0 and last - first > 10:
            self.scale = "asinh"
            self.days = np.sinh(
                np.linspace(np.arcsinh(first) - 0.3, np.arcsinh(last) + 0.3, _POINTS)
            )
        else:
            self.scale = "linear"
            margin = 0.06 * (last - first) or 0.5
            start = max(first - margin, first / 2) if first > 0 else first - margin
            self.days = np.linspace(start, last + margin, _POINTS)
        if explosion is not None and explosion > self.days[0]:
            # The light changes fastest just then.
            early = explosion + np.geomspace(0.01, 2, _POINTS // 3)
            self.days = np.union1d(self.days, np.minimum(early, last))

    def apply(self, axes: Axes) -> None:
        axes.set(xscale=self.scale, xlim=(self.days[0], self.days[-1]))
        if self.scale == "linear":
            return
        decades = 10.0 ** np.arange(-7 if self.scale == "log" else 0, 7)
        for steps in ([1, 2, 5], [1, 3], [1]):
            positive = np.outer(decades, steps).ravel()
            ticks = np.concatenate([-positive, [0], positive])
            ticks = np.sort(ticks[(ticks >= self.days[0]) & (ticks <= self.days[-1])])
            if len(ticks) <= (8 if figure_width() >= WIDTH else 5):
                break
        axes.xaxis.set_major_locator(FixedLocator(ticks.tolist()))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
