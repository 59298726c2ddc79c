"""A simulated kilonova, fitted with and without the model's error."""

from dataclasses import replace
from pathlib import Path

from askance.inference.findings import Finding
from askance.inference.problem import Problem
from askance.inference.result import Result
from askance.report.text import rounded, table
from askance.run.schema import RunFile
from askance.run.trials.photometry.experiment import PhotometryExperiment

TRUTH = {"log10_mej": -1.55, "log10_vej": -0.85, "log10_Xlan": -3.4, "luminosity_distance": 90.0}
_SURVEY = {
    "days": "linear 0.5 8 16",
    "error_floor": 0.01,
    "depths": {
        "ps1::g": 24.0,
        "ps1::r": 24.0,
        "ps1::i": 23.8,
        "ps1::z": 23.3,
        "2massj": 23.0,
        "2massks": 22.5,
    },
}
_RUN = {
    "photometry": {"survey": _SURVEY, "trigger_time": 61000.0},
    "model": "kasen2017",
    "priors": {
        "log10_mej": "Uniform(-3, -1)",
        "log10_vej": "Uniform(-1.52, -0.53)",
        "log10_Xlan": "Uniform(-9, -1)",
        "luminosity_distance": "TruncatedNormal(88, 6, 50, 130)",
        "redshift": 0.02,
    },
    # Larger systematics would hide the model's error.
    "systematics": 0.01,
    "truth": TRUTH,
}
_WITHOUT = "no model error"


def demo_problem(seed: int = 0) -> Problem:
    """The error budget fits the same data again without the model's error."""
    experiment = PhotometryExperiment(RunFile.model_validate(_RUN), Path())
    problem, truth = experiment.unpadded(seed, 0)
    text = (
        f"These data are simulated. {experiment.source.truths.describe()} The report's error "
        "budget shows them fitted with and without that error, and the truth."
    )
    record = {**problem.record, "title": "A simulated kilonova", "truth": truth}
    return replace(problem, notes=[Finding("note", text), *problem.notes], record=record)


def demo_text(result: Result) -> str:
    """The two fits' intervals beside the truth."""
    if not (without := result.budget.get(_WITHOUT, {}).get("parameters")):
        return "The fit without the model's error did not finish."
    rows = [["parameter", "truth", "with model error", "", "without", ""]]
    for name, truth in result.record["run"]["truth"].items():
        rows.append([name, f"{truth:g}"])
        for x in (result.parameters[name], without[name]):
            span = f"{rounded(x['lower'], x)} to {rounded(x['upper'], x)}"
            rows[-1] += [span, "holds" if x["lower"] <= truth <= x["upper"] else "MISSES"]
    return (
        f"The same data with and without the model's error: 90% intervals\n{table(rows)}\n"
        "An honest interval misses one time in ten. Another --seed draws other data."
    )
