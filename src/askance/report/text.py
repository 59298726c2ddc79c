"""Problems and results in plain text."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from askance.errors import printable
from askance.report import binary_names

if TYPE_CHECKING:
    from askance.inference.findings import Finding
    from askance.inference.problem import Problem
    from askance.inference.result import Result

LEVEL_NAMES = {"alarm": "Stop", "warning": "Caveat", "note": "Note"}


def table(rows: Sequence[Sequence[str]]) -> str:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def rounded(value: float, interval: Mapping[str, float]) -> str:
    """`value` to about a hundredth of the interval's width."""
    width = interval["upper"] - interval["lower"]
    if not width > 0:
        return f"{value:.6g}"
    place = math.floor(math.log10(width / 2)) - 1
    if -7 < place < 4:
        return f"{value:.{max(-place, 0)}f}"
    return f"{value:.{max(math.floor(math.log10(abs(value) or width)) - place, 1)}e}"


def priors_in_force(problem: "Problem") -> dict[str, str]:
    """With long numbers cut to six figures; the result's files keep them whole."""
    priors = problem.record.get("priors") or problem.priors.describe()
    long_number = re.compile(r"\d\.\d{12,}(e[-+]\d+)?")
    # A GPS time keeps its microseconds, and loses only the rounding of its last digit.
    gps_time = re.compile(r"\d{9,}\.\d{7}\b")
    priors = {k: gps_time.sub(lambda x: str(round(float(x[0]), 6)), x) for k, x in priors.items()}
    return {k: long_number.sub(lambda x: f"{float(x[0]):.6g}", text) for k, text in priors.items()}


def listed(result: "Result") -> dict[str, dict[str, float]]:
    """The result's `parameters` as tables list them: sampled ones first, and like with like."""
    order = list(binary_names.UNITS) if "strain" in result.record["run"] else []
    place = {name: i for i, name in enumerate(order) if name not in result.ess}
    return dict(sorted(result.parameters.items(), key=lambda item: place.get(item[0], -1)))


def problem_text(problem: "Problem") -> str:
    priors = table(list(priors_in_force(problem).items()))
    return "\n".join(["Priors in force", priors, "", *finding_lines(problem.notes)])


def result_text(result: "Result") -> str:
    truth = result.record["run"].get("truth", {})
    rows = [["parameter", "median", "5%", "95%", "ESS", "truth" if truth else ""]]
    for name, x in listed(result).items():
        numbers = [rounded(x[key], x) for key in ("median", "lower", "upper")]
        ess = f"{x['ess']:.0f}" if "ess" in x else "derived"
        rows.append([name, *numbers, ess, rounded(truth[name], x) if name in truth else ""])
    evidence = f"  ln Z = {result.log_evidence:.2f} +- {result.log_evidence_error:.2f}"
    if "strain" in result.record["run"]:
        evidence += "\n\n" + textwrap.indent(textwrap.fill(binary_names.REMARK, 98), "  ")
    return "\n".join(
        [
            f"Verdict: {result.verdict}",
            *finding_lines(result.findings),
            "",
            table(rows),
            "",
            evidence,
        ]
    )


def finding_lines(findings: Sequence["Finding"]) -> list[str]:
    return [
        textwrap.fill(
            f"  {LEVEL_NAMES[level]:7} {printable(text)}",
            100,
            subsequent_indent=" " * 10,
            break_on_hyphens=False,
        )
        for level, text in findings
    ]
