"""Whitened strain against time, with the signal that the posterior reconstructs."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from askance.gw.data.segment import Segment
from askance.report.canvas import INK, MODEL, MUTED, name_panel, panels
from askance.report.strain.fitted import DRAWS, FittedStrain

# Shares of the signal's squared signal-to-noise ratio that may lie below and above the band, and
# before the span. The top reaches further, because the merger is brief and holds little of it.
_BELOW, _ABOVE, _BEFORE = 0.02, 0.007, 0.03
_SKIRT = 1.3  # the filter falls to nothing over this factor in frequency
_RINGDOWN = 60  # M
_MOST_CYCLES, _CLOSE_CYCLES = 18, 10
_SIGMA = "\N{GREEK SMALL LETTER SIGMA}"


class Whitening:
    """Whitens and band-passes, so that the noise has unit variance between the tapers."""

    def __init__(self, segment: Segment, band: tuple[float, float]) -> None:
        frequency = segment.frequency
        outside = np.maximum(np.log(band[0] / frequency), np.log(frequency / band[1]))
        passed = np.cos(np.pi / 2 * np.clip(outside / np.log(_SKIRT), 0, 1)) ** 2
        self._kept = outside < np.log(_SKIRT)
        self._bins = np.round(frequency * segment.duration).astype(int)[self._kept]
        # Enough samples in the shortest cycle for straight lines between them to look smooth.
        self._size = 1 << int(8 * self._bins[-1]).bit_length()
        self.time = segment.start + np.arange(self._size) * segment.duration / self._size
        # With these weights, a bin's real and imaginary parts each have unit variance.
        gain = np.sqrt(segment.weights) * passed / np.linalg.norm(passed)
        self._gain = (gain * np.exp(2j * np.pi * frequency * segment.start))[:, self._kept]

    def __call__(self, strain: np.ndarray) -> np.ndarray:
        """From (D, F) to (D, times)."""
        spectrum = np.zeros((len(strain), self._size // 2 + 1), complex)
        spectrum[:, self._bins] = strain[:, self._kept] * self._gain
        return np.fft.irfft(spectrum) * (self._size / 2)


class Reconstruction(NamedTuple):
    """Series are (D, N), at `time` in seconds from the trigger. A long one has a `close_up`."""

    detectors: tuple[str, ...]
    band: tuple[float, float]
    time: np.ndarray
    data: np.ndarray
    median: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    residual: np.ndarray
    close_up: tuple[float, float] | None
    draws: int
    window: np.ndarray | None


def reconstruct(fit: FittedStrain) -> Reconstruction:
    """The band and the span are those that hold nearly all of the best fit's signal."""
    segment = fit.segment
    power = np.sum(segment.weights * np.abs(fit.best_strain) ** 2, axis=0)
    low, high = _quantiles(segment.frequency, power, [_BELOW, 1 - _ABOVE])
    band = (
        max(5 * np.floor(low / 5), segment.frequency[0]),
        min(10 * np.ceil(high / 10), segment.frequency[-1]),
    )
    whiten = Whitening(segment, band)
    time, best = whiten.time, whiten(fit.best_strain)
    loudest = best[np.abs(best).max(axis=1).argmax()]
    first, last = _quantiles(time, np.sum(best**2, axis=0), [_BEFORE, 0.99])
    peak = time[np.abs(loudest).argmax()]
    if fit.mass:
        # Whitening makes the noise's lines ring on, so a binary's own end is the better one.
        peak, last = fit.arrivals.min(), fit.arrivals.max() + _RINGDOWN * fit.mass
    first = min(first, peak - 0.05)
    rises = time[1:][(loudest[:-1] < 0) & (loudest[1:] >= 0)]
    cycles = rises[(rises >= first) & (rises <= peak)]

    # Some noise on either side, to judge the rest by, and none that the tapers have lowered.
    margin = max(0.1 * (last - first), 0.02)
    start = max(first - margin, segment.start + segment.roll_off)
    end = min(last + margin, segment.start + segment.duration - segment.roll_off)
    shown = (time >= start) & (time <= end)
    close_up = None
    if len(cycles) > _MOST_CYCLES:
        close_up = cycles[-_CLOSE_CYCLES], min(last + 0.015, end)

    rows = np.linspace(0, fit.count - 1, min(fit.count, DRAWS)).astype(int)
    draws = [whiten(fit.strain(row))[:, shown] for row in rows]
    median, lower, upper = np.quantile(draws, [0.5, 0.05, 0.95], axis=0)
    data = whiten(segment.data)[:, shown]
    series = data, median, lower, upper, data - best[:, shown]
    return Reconstruction(
        segment.detectors, band, time[shown], *series, close_up, len(rows), fit.window
    )


def strain_figure(x: Reconstruction) -> Figure:
    figure, cells = _panels(x, 1.9, 0.35, f"whitened strain, {_SIGMA}")
    reach = 1.12 * max(3, np.abs([x.data, x.lower, x.upper]).max())
    for axes, row, shown, width in cells:
        time = x.time[shown]
        axes.plot(time, x.data[row, shown], color=MUTED, lw=0.8 * width, zorder=1)
        edges = x.lower[row, shown], x.upper[row, shown]
        axes.fill_between(time, *edges, color=MODEL, alpha=0.35, lw=0, zorder=2)
        axes.plot(time, x.median[row, shown], color=MODEL, lw=1.2 * width)
        axes.set_ylim(-reach, reach)
    handles = Line2D([], [], c=MUTED), Line2D([], [], c=MODEL), Patch(fc=MODEL, alpha=0.35)
    figure.legend(handles, ["data", "median", "90% of the fit"], loc="upper center", ncols=3)
    return figure


def residual_figure(x: Reconstruction) -> Figure:
    figure, cells = _panels(x, 1.15, 0.1, f"residual, {_SIGMA}")
    reach = 1.3 * max(3, np.abs(x.residual).max())
    for axes, row, shown, width in cells:
        axes.axhspan(-1.645, 1.645, color=MODEL, alpha=0.13, lw=0, zorder=3)
        axes.axhline(0, color=MODEL, lw=1, zorder=3)
        colour = INK if width == 1 else MUTED
        axes.plot(x.time[shown], x.residual[row, shown], color=colour, lw=0.7 * width)
        axes.set_ylim(-reach, reach)
        axes.set_yticks(np.array([-1, 0, 1]) * (reach // 1.6))
    return figure


def _panels(
    x: Reconstruction, height: float, above: float, label: str
) -> tuple[Figure, list[tuple[Axes, int, np.ndarray, float]]]:
    """For each panel: its axes, its detector's row, the times that it shows and a line width."""
    spans = [(x.time[0], x.time[-1]), *([x.close_up] if x.close_up else [])]
    figure, grid = panels(len(x.detectors), len(spans), height, 0.5, above, hspace=0.08)
    grid.update(wspace=0.03)
    grid.set_width_ratios([2, 1][: len(spans)])
    cells, is_narrow = [], figure.get_figwidth() < 6
    for row, name in enumerate(x.detectors):
        for column, span in enumerate(spans):
            axes = figure.add_subplot(grid[row, column], xlim=span)
            is_last = row == len(x.detectors) - 1
            axes.tick_params(labelbottom=is_last, labelleft=not column, direction="in")
            axes.locator_params(
                axis="x", nbins=(2 if is_narrow else 4) if column else 4 if is_narrow else 9
            )
            axes.locator_params(axis="y", nbins=6, integer=True, symmetric=True, prune="both")
            if not column:
                name_panel(axes, name, left=True)
            if is_crowded := x.close_up and not column:
                axes.axvspan(*spans[1], color="#eef1f5", zorder=0)
            for edge in () if x.window is None else x.window[row]:
                axes.axvline(edge, color=INK, lw=0.8, ls="--")
            shown = (x.time >= span[0]) & (x.time <= span[1])
            cells.append((axes, row, shown, 0.55 if is_crowded else 1.0))
    figure.supxlabel("seconds from the trigger", size="medium")
    figure.supylabel(label, size="medium", x=0.02)
    return figure, cells


def _quantiles(values: np.ndarray, weights: np.ndarray, shares: list[float]) -> np.ndarray:
    total = np.cumsum(weights)
    return values[np.searchsorted(total, np.array(shares) * total[-1])]
