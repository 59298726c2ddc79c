"""`askance.figures`, on a result that an earlier release stored."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import askance
from askance.inference.problem import Term
from askance.inference.result_file import write_result
from askance.report.pairing import check_belongs

FIXTURES = Path(__file__).parents[1] / "fixtures"
PRIORS = {"slope": 0, "luminosity_distance": 100, "redshift": 0.02}


def problem_of(
    late=0.0, band="bessellr", priors=PRIORS, model=FIXTURES / "surrogate-v1.h5", **keys
):
    mjd, errors = np.array([60001, 60002, 60004]) + late, [0.1, 0.1, np.inf]
    data = askance.Photometry.from_arrays(mjd, band, mag=[21, 21.8, 22], mag_error=errors)
    keys = {"trigger_time": 60000} | keys
    return askance.photometry_problem(data, askance.load_model(model), priors, **keys)


@pytest.fixture(scope="module")
def stored():
    return askance.load_result(FIXTURES / "result-v1.nc")


@pytest.mark.parametrize("width", [3.4, 7])
def test_figures_in_print(stored, width, check_printed):
    figures = askance.figures(problem_of(), stored, width=width)
    for name in ("corner", "light_curves", "residuals"):
        check_printed(figures[name], width)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"width": 86}, "3 to 10 inches"),
        ({"width": "3.4"}, "3 to 10 inches"),
        ({"parameters": ["sise"]}, "Did you mean 'size'"),
        ({"parameters": []}, "holds 1 to 16"),
        ({"parameters": [*"abcde"], "width": 3.4}, "holds 1 to 4, not 5"),
    ],
)
def test_what_cannot_be_drawn_is_refused(stored, keys, message):
    samples = {**stored.samples, **dict.fromkeys("abcde", stored.samples["size"])}
    with pytest.raises(askance.InputError, match=message):
        askance.figures(problem_of(), replace(stored, samples=samples), **keys)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"late": 0.01}, "data"),
        ({"band": "bessellv"}, "data"),
        ({"trigger_time": 60000.01}, "trigger_time"),
        ({"priors": PRIORS | {"luminosity_distance": 101}}, "priors"),
        ({"model_error": "none"}, "model_error"),
        ({"systematics": 0.1}, "systematics"),
    ],
)
def test_another_runs_result_is_refused(stored, change, named, tmp_path):
    with pytest.raises(askance.InputError, match=rf"differ in {named}\."):
        askance.write_report(problem_of(**change), stored, tmp_path / "report.html")


class Added(Term):
    log_likelihood = staticmethod(lambda point: -(point["pull"] ** 2))

    def observed(self):
        return {"band": np.array(["é"]), "a/b": np.array([np.inf, 1]), "count": np.arange(4)}


def test_a_result_read_back_belongs_to_its_problem(stored, tmp_path):
    tied = {"slope": 0, "luminosity_distance": "Uniform(50, 150)", "redshift": "from_distance"}
    error = {"frozen": {"size": 0.5}}
    added = problem_of().with_term(Added(), {"pull": "Normal(0, 1)"})
    for problem in (problem_of(priors=tied), problem_of(model_error=error), added):
        names = problem.priors.sampled
        result = replace(
            stored,
            samples=dict.fromkeys(names, stored.samples["size"]),
            ess=dict.fromkeys(names, 1.0),
            r_hat=dict.fromkeys(names, 1.0),
            observed=problem.observed(),
            record={**stored.record, "run": problem.record},
        )
        write_result(result, tmp_path / "result.nc")
        check_belongs(problem, result := askance.load_result(tmp_path))
        with pytest.raises(askance.InputError, match="not of this problem"):
            check_belongs(problem_of(), result)


def test_a_model_goes_by_its_name_wherever_it_lies(stored):
    def pair(ours, theirs):
        problem, record = problem_of(), stored.record
        result = replace(stored, record={**record, "run": {**record["run"], "model": theirs}})
        return replace(problem, record={**problem.record, "model": ours}), result

    check_belongs(*pair({"name": "line"}, {"name": "line.py:line", "checksum": "a"}))
    with pytest.raises(askance.InputError, match=r"differ in model\."):
        check_belongs(*pair(*({"components": {"red": {"name": x}}} for x in "ab")))
