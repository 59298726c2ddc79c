"""A campaign as a page and as text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml
from matplotlib.figure import Figure
from scipy.stats import binom

from askance.inference.coverage import Coverage
from askance.report.canvas import INK, MODEL, MUTED, SERIES, data_uri, name_panel, panels, styled
from askance.report.study import Section, study_page, study_text

_COLUMNS = 3
_BANDS = (0.683, 0.954, 0.997)
_COLOURS, _DASHES = (MODEL, *SERIES), ("-", "--", ":", "-.")


def coverage_page(coverage: Coverage) -> str:
    text = (
        "The share of trials in which the truth lies below each quantile of the posterior. Honest "
        "posteriors follow the diagonal, and overconfident ones cross it too flatly. Bands hold "
        "68%, 95% and 99.7% of honest curves at each point. Failed trials have no place here."
    )
    with styled():
        plots = Section("P-P plots", text, image=data_uri(pp_figure(coverage)))
    sections = [_settings(coverage), plots, _parameters(coverage)]
    if "experiment" in coverage.record:
        sections.insert(0, Section("The trials", coverage.record["experiment"]))
    details = yaml.safe_dump(coverage.record, sort_keys=False, default_flow_style=None)
    name = coverage.record.get("name")
    return study_page(f"Coverage: {name}" if name else "Coverage", coverage, sections, details)


def coverage_text(coverage: Coverage) -> str:
    return study_text(coverage, [_settings(coverage), _parameters(coverage)])


def pp_figure(coverage: Coverage) -> Figure:
    """A panel for each setting, with a curve for each parameter."""
    tallies = coverage.tallies
    names = list(dict.fromkeys(name for tally in tallies.values() for name in tally.names))
    # The last cell holds the legend.
    figure, grid = panels(len(tallies) // _COLUMNS + 1, _COLUMNS, 3.0, above=0.1, hspace=0.25)
    levels, curves = np.linspace(0, 1, 201), {}
    for place, (label, tally) in enumerate(tallies.items()):
        axes = figure.add_subplot(grid[place], xlim=(0, 1), ylim=(0, 1))
        fitted = int(np.sum(~tally.having("failed")))
        for band in _BANDS:
            lower, upper = np.divide(binom.interval(band, fitted, levels), fitted)
            axes.fill_between(levels, lower, upper, color=MUTED, alpha=0.16, linewidth=0)
        axes.plot([0, 1], [0, 1], color=INK, linewidth=0.5)
        for name in tally.names:
            ranks, (dash, colour) = tally.ranks_of(name), divmod(names.index(name), len(_COLOURS))
            (curves[name],) = axes.step(
                [0, *ranks, 1],
                [*np.linspace(0, 1, len(ranks) + 1), 1],
                where="post",
                color=_COLOURS[colour],
                linestyle=_DASHES[dash % len(_DASHES)],
                linewidth=1.1,
            )
        name_panel(axes, f"{label}\np = {tally.joint_uniformity():.2g}", left=True)
        axes.set_xlabel("Quantile of the posterior")
        axes.set_ylabel("" if place % _COLUMNS else "Share of truths below it")
    axes = figure.add_subplot(grid[len(tallies)])
    axes.set_axis_off()
    axes.legend(curves.values(), list(curves), loc="upper left", ncols=-(-len(curves) // 14))
    return figure


def _settings(coverage: Coverage) -> Section:
    heads = "coverage", "width", "score", "score ratio", "P-P", "failed", "unconverged"
    rows = [["setting", *heads, "verdict"]]
    for label, setting in coverage.settings.items():
        x = setting["pooled"]
        numbers = [_number(x[key]) for key in ("relative_width", "interval_score")]
        ratio = _with_error(x, "relative_score", 2)
        counts = [str(setting[key]) for key in ("failed", "unconverged", "verdict")]
        share, chance = _with_error(x, "coverage_90", 3), f"{x['pp_p_value']:.2g}"
        rows.append([label, share, *numbers, ratio, chance, *counts])
    text = (
        f"90% intervals in {coverage.trials} trials, pooled over parameters. The interval score "
        "is the width plus 20 times the distance of a miss, over the prior's width: lower is "
        "better. Width and score ratio are relative to the first setting. P-P is a p-value."
    )
    return Section("Settings", text, rows)


def _parameters(coverage: Coverage) -> Section:
    rows = [["setting", "parameter", "coverage", "median width", "score", "P-P"]]
    for label, setting in coverage.settings.items():
        for name, x in setting["parameters"].items():
            numbers = [_number(x[key]) for key in ("median_width", "interval_score")]
            share = _with_error(x, "coverage_90", 3)
            rows.append([label, name, share, *numbers, f"{x['pp_p_value']:.2g}"])
    return Section("Parameters", "Widths are in each parameter's own units.", rows)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"


def _with_error(figures: Mapping[str, Any], key: str, places: int) -> str:
    value, error = figures[key], figures[f"{key}_error"]
    return "" if value is None else f"{value:.{places}f}" + f" +- {error:.{places}f}" * (error > 0)
