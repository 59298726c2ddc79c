"""The verdict on a trained surrogate, as text, a summary and a page."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from askance.inference.findings import Finding, Judged
from askance.report.canvas import MODEL, MUTED, data_uri, panels, styled
from askance.report.study import Section, study_page, study_text
from askance.surrogate.assessment import Assessment, Figures

# Shares inside the 90% band, and whitened variances, that count as calibrated.
IN_BAND, WHITENED = (0.87, 0.93), (0.8, 1.25)
# Beyond these, intervals from the model would mislead.
_LEAST_IN_BAND, _MOST_WHITENED = 0.78, 2.5
_GROUPS, _FEWEST_POINTS = 6, 30


@dataclass(frozen=True, eq=False)
class TrainingResult(Judged):
    """`figures` are on simulations that served neither to fit the model nor to size its error."""

    name: str
    path: Path
    assessment: Assessment
    method: str
    findings: list[Finding]

    @classmethod
    def of(
        cls, name: str, path: Path, assessment: Assessment, method: str, findings: list[Finding]
    ) -> "TrainingResult":
        return cls(name, path, assessment, method, [*_calibration(assessment), *findings])

    @property
    def report(self) -> Path:
        return self.path.with_suffix(".report.html")

    @property
    def figures(self) -> Figures:
        return self.assessment.figures()

    @property
    def verdict(self) -> str:
        if not self.quotable:
            return "its stated error is too small. Do not quote fits that use it."
        return "usable, with the warnings below." if self.caveats else "its stated error holds."

    def credentials(self) -> dict[str, Any]:
        """What the surrogate's file keeps."""
        return {
            "method": self.method,
            "accuracy": self.figures._asdict(),
            "findings": self.findings,
        }

    def summary(self) -> dict[str, Any]:
        names = self.assessment.names
        return {
            "name": self.name,
            "method": self.method,
            "held_out": self.assessment.scheme,
            "unit": self.assessment.unit,
            "accuracy": self.figures._asdict(),
            "accuracy_by": {
                heading: {label: x._asdict() for label, x in groups.items()}
                for heading, groups in self._breakdown.items()
            },
            "wanted": [
                {k: x for k, x in zip(names, row, strict=True) if not np.isnan(x)}
                for row in self.assessment.wanted.tolist()
            ],
            "findings": [finding.text for finding in self.findings],
        }

    def __str__(self) -> str:
        return study_text(self, [self._overall(), self._wanted()])

    def page(self) -> str:
        with styled():
            sections = [self._overall()._replace(image=data_uri(_scores(self.assessment)))]
            for heading, groups in self._breakdown.items():
                image = data_uri(_trend(groups, heading, self.assessment.unit))
                sections.append(Section(f"By {heading}", "", self._table(heading, groups), image))
        return study_page(f"The surrogate {self.name}", self, [*sections, self._wanted()])

    @cached_property
    def _breakdown(self) -> dict[str, dict[str, Figures]]:
        test = self.assessment
        channel, points = test.column("channel"), test.column("point")
        splits = {
            f"time, {test.time_unit}": _split(test.column("time")),
            test.channel_noun: {name: channel == i for i, name in enumerate(test.channels)},
        }
        splits |= {name: _split(x) for name, x in zip(test.names, points.T, strict=True)}
        return {
            heading: {label: test.figures(rows) for label, rows in groups.items() if rows.any()}
            for heading, groups in splits.items()
        }

    def _overall(self) -> Section:
        text = f"{self.method} {self.assessment.scheme}"
        return Section("Accuracy", text, self._table("", {"all": self.figures}))

    def _wanted(self) -> Section:
        rows = [
            self.assessment.names,
            *(
                ["any" if np.isnan(x) else f"{x:.4g}" for x in row]
                for row in self.assessment.wanted
            ),
        ]
        text = "Here the stated error is largest. The first would help most."
        return Section("Where to simulate next", text, rows)

    def _table(self, heading: str, groups: dict[str, Figures]) -> list[list[str]]:
        unit = self.assessment.unit
        rows = [
            [heading, "values", f"median, {unit}", "95%", "RMS", "in 90% band", "whitened variance"]
        ]
        for label, x in groups.items():
            sizes = (f"{size:.2g}" for size in (x.median, x.worst_5_percent, x.rms))
            rows.append(
                [label, str(x.points), *sizes, f"{x.in_band:.3f}", f"{x.whitened_variance:.2f}"]
            )
        return rows


def _calibration(test: Assessment) -> list[Finding]:
    x = test.figures()
    text = (
        f"On held-out simulations the median error is {x.median:.2g} {test.unit}, {x.in_band:.1%} "
        f"of values lie in the stated 90% band, and whitened residuals have a variance of "
        f"{x.whitened_variance:.2f}."
    )
    if x.in_band < _LEAST_IN_BAND or x.whitened_variance > _MOST_WHITENED:
        advice = "The stated error is much too small. Add simulations, or narrow the domain."
        return [Finding("alarm", f"{text} {advice}")]
    if x.in_band < IN_BAND[0] or x.whitened_variance > WHITENED[1]:
        findings = [Finding("warning", f"{text} The stated error is somewhat too small.")]
    elif x.in_band > IN_BAND[1] or x.whitened_variance < WHITENED[0]:
        findings = [Finding("note", f"{text} The stated error is on the safe side.")]
    else:
        findings = [Finding("note", text)]
    channel = test.column("channel")
    parts = {name: channel == i for i, name in enumerate(test.channels)}
    parts |= {f"{label} {test.time_unit}": x for label, x in _split(test.column("time")).items()}
    shares = {k: test.figures(x).in_band for k, x in parts.items() if x.sum() >= _FEWEST_POINTS}
    if poor := [f"{k} ({share:.0%})" for k, share in shares.items() if share < _LEAST_IN_BAND]:
        findings.append(Finding("warning", f"The 90% band holds too few in {', '.join(poor)}."))
    return findings


def _split(values: np.ndarray) -> dict[str, np.ndarray]:
    """A group for each value, or for each of a few ranges that hold equally many."""
    if len(distinct := np.unique(values)) <= 2 * _GROUPS - 1:
        return {f"{x:.4g}": values == x for x in distinct}
    edges = np.quantile(values, np.linspace(0, 1, _GROUPS + 1)[1:-1], method="lower")
    group = np.searchsorted(edges, values)
    members = (group == each for each in np.unique(group))
    return {f"{values[x].min():.3g} to {values[x].max():.3g}": x for x in members}


def _scores(test: Assessment) -> Figure:
    figure, grid = panels(1, 2, 2.2, wspace=0.15)
    edges = np.linspace(-6, 6, 61)
    values = test.column("error") / test.column("std"), test.column("whitened")
    for place, x, label in zip(
        grid, values, ("error over its stated size", "whitened"), strict=True
    ):
        axes = figure.add_subplot(place, xlabel=label, yscale="log", ylim=(1e-4, 1))
        _plain_log_labels(axes, [1])
        axes.hist(x.clip(-6, 6), list(edges), density=True, color=MODEL, label="held out")
        axes.plot(edges, np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi), color=MUTED, label="normal")
    axes.legend()
    return figure


def _trend(groups: dict[str, Figures], heading: str, unit: str) -> Figure:
    figure, grid = panels(1, 2, 1.5, below=0.85, above=0.3, wspace=0.15)
    sizes, shares = map(figure.add_subplot, grid)
    places = np.arange(len(groups))
    sizes.semilogy(places, [x.median for x in groups.values()], "o-", color=MODEL, label="median")
    sizes.plot(places, [x.worst_5_percent for x in groups.values()], "o-", color=MUTED, label="95%")
    _plain_log_labels(sizes, [1, 2, 5])
    sizes.legend(ncols=2)
    sizes.set_title(f"error, {unit}", fontsize=9)
    shares.axhspan(*IN_BAND, color=MUTED, alpha=0.25, linewidth=0)
    shares.plot(places, [x.in_band for x in groups.values()], "o-", color=MODEL)
    shares.set_title("share in the stated 90% band", fontsize=9)
    shares.set_ylim(min(0.7, shares.get_ylim()[0]), 1.01)
    for axes in (sizes, shares):
        axes.set_xticks(places, groups, rotation=20, ha="right")
        axes.set_xlabel(heading)
    return figure


def _plain_log_labels(axes: Axes, steps: list[float]) -> None:
    """The usual ones are formulas, which these pages do not parse."""
    axes.yaxis.set_major_locator(LogLocator(subs=steps, numticks=8))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())
