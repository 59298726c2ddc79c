"""Figures of a waveform's own error: against the noise, and mode by mode."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from askance.report.canvas import INK, MODEL, MUTED, SERIES, columns_within, name_panel, panels
from askance.report.strain.fitted import Envelopes, FittedStrain

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_CHANNELS = {"content": SERIES[0], "clock": SERIES[1]}


def amplitude_spectra(fit: FittedStrain) -> dict[str, np.ndarray]:
    """(D, F) each. The signal is spread over the segment as its error is, so the two compare."""
    segment = fit.segment
    return {
        "noise": np.sqrt(segment.psd),
        "signal": np.abs(fit.best_strain) * np.sqrt(2 / segment.duration),
        "error": np.sqrt(fit.excess_noise * segment.psd),
    }


def spectra_figure(fit: FittedStrain) -> Figure:
    names, frequency = fit.segment.detectors, fit.segment.frequency
    curves = {name: _log(x) for name, x in amplitude_spectra(fit).items()}
    columns = 2 if len(names) == 4 else len(names)
    columns = columns if columns_within(columns, 2) == columns else 1
    figure, grid = panels(len(names) // columns, columns, 3.0, hspace=0.06, wspace=0.05 * columns)
    top = max(np.quantile(curves["noise"], 0.999), curves["signal"].max()) + 0.4
    bottom = max(min(curves["error"].max() - 2.8, curves["noise"].min() - 1), top - 10)
    grid.update(right=0.98)
    decades = np.outer(10.0 ** np.arange(5), [1, 2, 5]).ravel()
    ticks = decades[(decades >= frequency[0]) & (decades <= frequency[-1])]
    ticks = ticks if len(ticks) > 1 else frequency[[0, -1]]
    for row, name in enumerate(names):
        axes = figure.add_subplot(grid[row])
        handles = [
            axes.plot(np.log10(frequency), x[row], color=colour, lw=width)[0]
            for x, colour, width in zip(
                curves.values(), (MUTED, MODEL, SERIES[1]), (0.8, 1.3, 1.3), strict=True
            )
        ]
        axes.set_xticks(np.log10(ticks), [f"{x:g}" for x in ticks])
        axes.set_xlim(np.log10(frequency[[0, -1]]))
        _decades(axes, bottom, top)
        is_last = row + columns >= len(names)
        axes.tick_params(labelleft=row % columns == 0, labelbottom=is_last, direction="in")
        name_panel(axes, name)
    labels = ["noise, √Sn", "signal, best fit", "model error, √Sw"]
    figure.legend(handles, labels, loc="upper center", ncols=3)
    figure.supxlabel("frequency, Hz", size="medium")
    figure.supylabel("amplitude spectrum, 1/√Hz", size="medium", x=0.005)
    return figure


def envelope_figure(x: Envelopes) -> Figure:
    columns = columns_within(4, 1.5)
    rows = len(x.modes) // columns + 1  # with a cell to spare for the legend
    figure, grid = panels(rows, columns, 2.2, 0.5, 0.1, hspace=0.16, wspace=0.05)
    along = np.arcsinh(x.time / 30)
    ticks = np.array([-1e6, -1e5, -1e4, -1e3, -100, 0, 100])
    ticks = ticks[ticks >= x.time[0]]
    labels = [f"{t:.0f}" if t > -1e3 else f"-{_power(np.log10(-t))}" for t in ticks]
    labels = [label.replace("-", "\N{MINUS SIGN}") for label in labels]
    # The ringdown falls without end, so the inspiral sets the scale.
    least = min(np.median(_log(e[:, x.time < 0]), axis=1).min() for e in x.errors.values())
    for row, (ell, m) in enumerate(x.modes):
        axes = figure.add_subplot(grid[row])
        axes.axvline(0, color=MUTED, lw=0.5, ls=":")
        axes.plot(along, _log(x.amplitude[row]), color=INK, lw=1.3)
        for channel, error in x.errors.items():
            axes.plot(along, _log(error[row]), color=_CHANNELS[channel], lw=1.2)
        axes.set_xticks(np.arcsinh(ticks / 30), labels)
        axes.set_xlim(along[0], along[-1] + 0.4)
        _decades(axes, max(least - 1, -9), 0.8)
        axes.tick_params(labelleft=row % columns == 0, direction="in")
        name_panel(axes, f"({ell},{m})")
    legend = {"amplitude": INK} | {f"error of the {k}": colour for k, colour in _CHANNELS.items()}
    handles = [Line2D([], [], c=colour) for colour in legend.values()]
    spare = grid[-1].get_position(figure)
    figure.legend(handles, list(legend), loc="center", bbox_to_anchor=spare)
    figure.supxlabel("time from the peak, M", size="medium")
    figure.supylabel("r |h| / M", size="medium", x=0.01)
    return figure


def _log(values: np.ndarray) -> np.ndarray:
    """Logarithms go on plain axes: matplotlib's own label theirs with formulas, which are off."""
    return np.log10(np.maximum(values, 1e-60))


def _power(exponent: float) -> str:
    return "10" + f"{exponent:.0f}".translate(_RAISED) if exponent else "1"


def _decades(axes: Axes, bottom: float, top: float) -> None:
    ticks = np.arange(np.floor(top), bottom, -1 if top - bottom < 7.5 else -2)
    axes.set_yticks(ticks, [_power(x) for x in ticks])
    axes.set_ylim(bottom, top)
