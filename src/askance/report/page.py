"""report.html: one page that needs nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import yaml
from matplotlib.figure import Figure

from askance.errors import InputError, suggest
from askance.files import write_whole
from askance.inference.problem import Problem, Term
from askance.inference.result import Result
from askance.precision import in_float64
from askance.report.budget import budget_figure
from askance.report.canvas import WIDTH, data_uri, forbid_quoting, styled
from askance.report.chapter import Chapter, Scale
from askance.report.corner import corner_plot, most_in_print
from askance.report.pairing import check_belongs
from askance.report.printing import NARROWEST, lay_out
from askance.report.rendering import rendered
from askance.report.text import listed, priors_in_force, rounded

_MOST_IN_CORNER = 16
# A new kind of term needs a line here, and nothing else in this module or in report.html.
# They go by name, so that a report on one messenger does not wait to import the other.
CHAPTERS = {
    "PhotometryTerm": "askance.report.photometry:PhotometryChapter",
    "StrainTerm": "askance.report.strain.chapter:StrainChapter",
}


def chapters_of(problem: Problem, result: Result) -> list[Chapter]:
    def kind(term: Term) -> type[Chapter]:
        homes = [CHAPTERS[x.__name__] for x in type(term).__mro__ if x.__name__ in CHAPTERS]
        return resolve_name(homes[0]) if homes else Chapter

    # Figures go by name, and the run's record describes one data set of each kind.
    kinds = list(map(kind, problem.terms))
    firsts = [x if kinds.index(x) == index else Chapter for index, x in enumerate(kinds)]
    return [x(term, problem, result) for x, term in zip(firsts, problem.terms, strict=True)]


@in_float64
def figures(
    problem: Problem,
    result: Result,
    chapters: list[Chapter] | None = None,
    *,
    width: float | None = None,
    parameters: Sequence[str] | None = None,
) -> dict[str, Figure]:
    """The report's figures by name, to restyle or save. `chapters` default to the terms' own.

    With `width`, in inches, they are laid out for print. `parameters` are the corner plot's.
    """
    check_belongs(problem, result)
    if width is not None and not (isinstance(width, Real) and NARROWEST <= width <= WIDTH):
        raise InputError(f"width: give {NARROWEST:g} to {WIDTH:g} inches, not {width!r}.")
    chapters = chapters or chapters_of(problem, result)
    most = most_in_print(width) if width else _MOST_IN_CORNER
    names = (
        _in_corner(chapters, result) if parameters is None else _chosen(parameters, result, most)
    )
    truth, main = result.record["run"].get("truth", {}), _main_parameters(chapters, problem)
    scales = {name: x for chapter in chapters for name, x in chapter.scales.items()}
    shown = {name: scales.get(name, Scale(name)) for name in names[:most]}
    samples = {scale.label: scale(result.samples[name]) for name, scale in shown.items()}
    marks = {x.label: float(x(truth[name])) for name, x in shown.items() if name in truth}
    with styled(width):
        drawn = {"corner": corner_plot(samples, marks, in_print=bool(width))}
        for chapter in chapters:
            drawn |= chapter.figures()
        if result.budget and main:
            drawn["budget"] = budget_figure(result, main[:_MOST_IN_CORNER], scales)
        if width:
            for figure in drawn.values():
                lay_out(figure)
    for figure in drawn.values() if not result.quotable else ():
        forbid_quoting(figure)
    return drawn


@in_float64
def write_report(problem: Problem, result: Result, path: str | Path) -> None:
    chapters = chapters_of(problem, result)
    drawn = figures(problem, result, chapters)
    with styled():
        images = {name: data_uri(figure) for name, figure in drawn.items()}
    run = result.record["run"]
    models = run.get("model", {})
    page = rendered(
        "report.html",
        result=result,
        run=run,
        title=run.get("title") or Path(next(iter(problem.inputs), "A fit")).stem,
        chapters=chapters,
        parameters=listed(result),
        origins={name: x for chapter in chapters for name, x in chapter.origins.items()},
        corner_size=len(_in_corner(chapters, result)),
        citations=sorted(
            {x["cite"] for x in models.get("components", {0: models}).values() if "cite" in x}
        ),
        priors=priors_in_force(problem),
        units={name: _unit(chapters, name) for name in result.samples},
        truth=run.get("truth", {}),
        rounded=rounded,
        budget=list(_budget_rows(result, _main_parameters(chapters, problem))),
        images=images,
        resolved=yaml.safe_dump(
            _plain(run), sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
    write_whole(Path(path), page)


def _chosen(parameters: Sequence[str], result: Result, most: int) -> list[str]:
    names = [parameters] if isinstance(parameters, str) else list(dict.fromkeys(parameters))
    for name in names:
        if name not in result.samples:
            hint = suggest(str(name), result.samples)
            raise InputError(f"parameters: the result has no samples of {name!r}. {hint}")
    if not 1 <= len(names) <= most:
        raise InputError(
            f"parameters: a corner plot of this width holds 1 to {most}, not {len(names)}."
        )
    return names


def _unit(chapters: list[Chapter], name: str) -> str:
    return next(filter(None, (chapter.unit(name) for chapter in chapters)), "")


def _main_parameters(chapters: list[Chapter], problem: Problem) -> list[str]:
    return [
        name for name in problem.priors.sampled if all(name not in x.nuisance for x in chapters)
    ]


def _in_corner(chapters: list[Chapter], result: Result) -> list[str]:
    names = list(result.ess)
    for chapter in chapters:
        names = chapter.in_corner(names)
    return names[:_MOST_IN_CORNER]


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
