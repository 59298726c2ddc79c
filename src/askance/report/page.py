"""report.html: one page that needs nothing else."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml
from matplotlib.figure import Figure

from askance.files import replacing
from askance.inference.problem import Problem
from askance.inference.result import Result
from askance.lightcurve.systematics import FREE_SIGMA_NAMES
from askance.lightcurve.term import PhotometryTerm
from askance.precision import in_float64
from askance.report.budget import budget_figure
from askance.report.canvas import data_uri, styled
from askance.report.corner import corner_plot
from askance.report.lightcurves import PhotometryFigures
from askance.report.text import LEVEL_NAMES, priors_in_force, rounded

_MOST_IN_CORNER = 16
_UNITS = {
    "log10_mej": "M\N{SUN}",
    "log10_vej": "c",
    "luminosity_distance": "Mpc",
    "timeshift": "days",
    "Ebv": "mag",
    "Ebv_mw": "mag",
}


@in_float64
def figures(problem: Problem, result: Result) -> dict[str, Figure]:
    """The report's figures by name, to restyle or save."""
    truth, main = result.record["run"].get("truth", {}), _main_parameters(problem)
    size = len(result.log_likelihoods)
    fixed = {name: np.full(size, value) for name, value in problem.priors.fixed.items()}
    # Nodes of the systematics have a figure of their own, and give way when there are many.
    shown = list(result.ess) if len(result.ess) <= 12 else (main or list(result.ess))
    with styled():
        drawn = {
            "corner": corner_plot({x: result.samples[x] for x in shown[:_MOST_IN_CORNER]}, truth)
        }
        for term in problem.terms:
            if isinstance(term, PhotometryTerm):
                photometry = PhotometryFigures(term, {**result.samples, **fixed})
                drawn["light_curves"] = photometry.light_curves()
                drawn["residuals"] = photometry.residuals()
                drawn["errors"] = photometry.errors()
        if result.budget and main:
            drawn["budget"] = budget_figure(result, main[:_MOST_IN_CORNER])
    # A figure may be copied out of the page, so each one carries the mark.
    for figure in drawn.values() if not result.quotable else ():
        figure.text(
            0.5,
            0.5,
            "NOT FOR QUOTATION",
            size=4 * figure.get_figwidth(),
            color="#b42318",
            alpha=0.15,
            ha="center",
            va="center",
            rotation=15,
        )
    return drawn


def write_report(problem: Problem, result: Result, path: str | Path) -> None:
    drawn = figures(problem, result)
    with styled():
        images = {name: data_uri(figure) for name, figure in drawn.items()}
    run = result.record["run"]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("askance.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["minus"] = lambda text: str(text).replace("-", "\N{MINUS SIGN}")
    models = run.get("model", {})
    page = environment.get_template("report.html").render(
        result=result,
        run=run,
        title=run.get("title") or Path(next(iter(problem.inputs), "A fit")).stem,
        model_names=[term.model.name for term in problem.terms if isinstance(term, PhotometryTerm)],
        citations=sorted(
            {x["cite"] for x in models.get("components", {0: models}).values() if "cite" in x}
        ),
        priors=priors_in_force(problem),
        units={name: _unit(name) for name in result.samples},
        level_names=LEVEL_NAMES,
        has_model_error=any(getattr(term, "has_model_error", False) for term in problem.terms),
        truth=run.get("truth", {}),
        has_fluxes=np.isfinite(result.observed.get("flux_ujy", np.nan)).any(),
        rounded=rounded,
        budget=list(_budget_rows(result, _main_parameters(problem))),
        images=images,
        resolved=yaml.safe_dump(
            _plain(run), sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
    with replacing(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8")


def _unit(name: str) -> str:
    if name.startswith(("syserr_", *FREE_SIGMA_NAMES)):
        return {"time": "dex", "wavelength": "dex", "white": ""}.get(name.rpartition("_")[2], "mag")
    return _UNITS.get(name.rpartition(".")[2], "")


def _main_parameters(problem: Problem) -> list[str]:
    terms = [term for term in problem.terms if isinstance(term, PhotometryTerm)]
    nuisance = {name for term in terms for name in term.systematics.parameters}
    return [name for name in problem.priors.sampled if name not in nuisance]


def _budget_rows(result: Result, names: list[str]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """For each variant: this fit's width over the variant's, and the median's move from there."""
    parameters = result.parameters
    for name in names:
        ours, cells = parameters[name], []
        for variant in result.budget.values():
            if not (theirs := variant["parameters"].get(name)):
                cells.append(("", ""))
                continue
            widths = [x["upper"] - x["lower"] for x in (ours, theirs)]
            ratio = widths[0] / widths[1] if widths[1] else np.inf
            move = rounded(ours["median"] - theirs["median"], ours)
            move = "0" if float(move) == 0 else move if move.startswith("-") else f"+{move}"
            cells.append((f"\N{MULTIPLICATION SIGN} {ratio:.{2 if ratio < 10 else 0}f}", move))
        yield name, cells


def _plain(value: Any) -> Any:
    """Without the settings that were not used."""
    if isinstance(value, Mapping):
        return {key: _plain(x) for key, x in value.items() if x not in (None, {})}
    return value
