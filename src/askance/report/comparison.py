"""A comparison as a page and as text."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from askance.inference.comparison import Comparison
from askance.report.canvas import INK, MODEL, SERIES, data_uri, forbid_quoting, panels, styled
from askance.report.study import Section, study_page, study_text
from askance.report.text import rounded

_COLUMNS, _MOST_PANELS, _BINS = 4, 48, 40
_STRONG = 3  # ln B: odds of 20 to 1
_COLOURS = (MODEL, *SERIES[1:], SERIES[0])


def comparison_page(comparison: Comparison) -> str:
    sections = _evidences(comparison)
    with styled():
        for section in _remnants(comparison):
            sections.append(section._replace(image=_image(comparison, _differences(comparison))))
        if comparison.shared:
            image = _image(comparison, _overlay(comparison))
            sections.append(_posteriors(comparison)._replace(image=image))
        else:
            sections.append(Section("Posteriors", "No two fits share a parameter."))
    return study_page("A comparison of fits", comparison, sections)


def comparison_text(comparison: Comparison) -> str:
    return study_text(comparison, [*_evidences(comparison), *_remnants(comparison)])


def _evidences(comparison: Comparison) -> list[Section]:
    fits = [["fit", "ln Z", "verdict"]]
    for label, x in comparison.results.items():
        fits.append([label, f"{x.log_evidence:.2f} +- {x.log_evidence_error:.2f}", x.verdict])
    factors = [["first", "second", "ln B", ""]]
    for pair in comparison.pairs:
        value, error = pair["log_bayes_factor"], pair["log_bayes_factor_error"]
        cells = ["none", "not the same data"]
        if value is not None:
            reading = f"favours {pair['first' if value > 0 else 'second']}"
            reading = reading if abs(value) >= _STRONG else f"weakly {reading}"
            reading = reading if abs(value) > max(1, 2 * error) else "no clear preference"
            cells = [
                f"{value:+.2f} +- {error:.2f}",
                reading if pair["quotable"] else "do not quote",
            ]
        factors.append([pair["first"], pair["second"], *cells])
    return [
        Section("Evidences", "Only those of the same data can be compared.", fits),
        Section("Bayes factors", "ln B is the first's ln Z less the second's.", factors),
    ]


def _interval(x: Mapping[str, float]) -> str:
    return "{} [{}, {}]".format(*(rounded(x[key], x) for key in ("median", "lower", "upper")))


def _remnants(comparison: Comparison) -> list[Section]:
    rows = [["first", "second", "final_mass", "final_spin", "level of zero", "independent"]]
    for pair in comparison.pairs:
        if test := pair.get("remnant"):
            cells = [_interval(x) for x in test["fractional_difference"].values()]
            cells += [
                f"{test['credible_level_of_zero']:.1%}",
                "yes" if test["independent"] else "no",
            ]
            rows.append([pair["first"], pair["second"], *cells])
    text = (
        "Fractional differences, 2 (first - second) / (first + second), with 90% intervals; and "
        "the credible level of the contour through zero in both."
    )
    return [Section("The remnant", text, rows)] if rows[1:] else []


def _posteriors(comparison: Comparison) -> Section:
    by_fit = [result.parameters for result in comparison.results.values()]
    rows = [["parameter", *comparison.results]]
    for name in comparison.shared:
        rows.append([name, *(_interval(x[name]) if name in x else "" for x in by_fit)])
    return Section("Posteriors", "Medians and 90% intervals of the shared parameters.", rows)


def _image(comparison: Comparison, figure: Figure) -> str:
    if not comparison.quotable:
        forbid_quoting(figure)
    return data_uri(figure)


def _overlay(comparison: Comparison) -> Figure:
    names, results = comparison.shared[:_MOST_PANELS], comparison.results
    rows, above = math.ceil(len(names) / _COLUMNS), 0.2 + 0.22 * math.ceil(len(results) / 2)
    figure, grid = panels(rows, _COLUMNS, 1.7, above=above, hspace=0.55, wspace=0.15)
    grid.update(left=0.02, right=0.98)
    for i, name in enumerate(names):
        axes = figure.add_subplot(grid[divmod(i, _COLUMNS)])
        pairs = zip(_COLOURS, results.values(), strict=False)
        drawn = {colour: x.samples[name] for colour, x in pairs if name in x.samples}
        everything = np.concatenate(list(drawn.values()))
        # A GPS time would fill the axis with digits.
        origin = round(everything.mean()) if np.ptp(everything) < 1e-5 * abs(everything[0]) else 0
        for colour, values in drawn.items():
            if np.ptp(ends := np.quantile(values - origin, [0.001, 0.999])) > 0:
                axes.stairs(*np.histogram(values - origin, _BINS, ends, density=True), color=colour)
            else:
                axes.axvline(ends[0], color=colour)
        axes.set(yticks=[], xlabel=f"{name} - {origin}" if origin else name)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    lines = [Line2D([], [], color=colour) for colour in _COLOURS[: len(results)]]
    figure.legend(lines, list(results), loc="upper center", ncols=2)
    return figure


def _differences(comparison: Comparison) -> Figure:
    """Regions of 50% and 90%, for each pair."""
    from scipy.ndimage import gaussian_filter

    columns = min(3, max(2, len(comparison.differences)))
    rows = math.ceil(len(comparison.differences) / columns)
    figure, grid = panels(rows, columns, 3.2, hspace=0.4, wspace=0.35)
    for i, (labels, draws) in enumerate(comparison.differences.items()):
        axes = figure.add_subplot(grid[divmod(i, columns)])
        ends = np.quantile(draws, [1e-3, 0.999], axis=0).T
        counts, *edges = np.histogram2d(draws[:, 0], draws[:, 1], 80, ends)
        density = gaussian_filter(counts, 1.2)
        order = np.argsort(-density, axis=None)
        held = np.cumsum(counts.flat[order]) / len(draws)
        centres = [(x[1:] + x[:-1]) / 2 for x in edges]
        for height in density.flat[order[np.searchsorted(held, (0.9, 0.5))]]:
            axes.contourf(
                *centres, density.T, [height, 2 * density.max()], colors=MODEL, alpha=0.35
            )
        axes.plot(0, 0, "+", color=INK, markersize=12)
        axes.use_sticky_edges = False
        axes.set(xlabel="fractional difference in final_mass", ylabel="in final_spin")
        axes.set_title("{} and {}: 50% and 90%".format(*labels), size=9)
    return figure
