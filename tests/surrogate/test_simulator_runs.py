import importlib
import os

import numpy as np
import pytest

from askance.errors import InputError
from askance.parallel import Pool
from askance.surrogate.simulator_runs import run_simulator
from askance.user_code import Source, identity

POINTS = np.arange(40.0)[:, None]


def test_workers_lose_only_the_points_that_fail_or_crash(tmp_path):
    def simulate(run, point):
        if run == 20:
            os._exit(1)
        return {"y": np.array([1 / (int(point[0]) - 5), os.getpid()])}

    runs = run_simulator(simulate, POINTS, tmp_path, Pool(2))
    (worked, fields), failed = runs.whole(), runs.outcomes()[1]
    assert [x.run for x in failed] == [5, 20]
    assert "ZeroDivisionError" in failed[0].reason and "died" in failed[1].reason
    assert worked.tolist() == [x for x in range(40) if x not in (5, 20)]
    np.testing.assert_allclose(fields["y"][:, 0], 1 / (worked - 5))
    assert len(set(fields["y"][:, 1]) - {os.getpid()}) >= 2


def test_an_interrupted_run_keeps_what_it_had_and_repeats_none_of_it(tmp_path):
    calls = []

    def simulate(run, point):
        calls.append(run)
        if calls == list(range(7)):
            raise KeyboardInterrupt
        return {"y": point**2}

    with pytest.raises(KeyboardInterrupt):
        run_simulator(simulate, POINTS[:30], tmp_path, Pool(0))
    runs = run_simulator(simulate, POINTS, tmp_path, Pool(0))
    assert calls == [*range(7), *range(6, 40)]
    np.testing.assert_array_equal(runs.whole()[1]["y"], POINTS**2)


def test_a_simulator_that_never_works_is_refused_at_once_and_tried_again(tmp_path):
    calls = []
    with pytest.raises(InputError, match=r"all of its first 8 points.*KeyError"):
        run_simulator(lambda run, _: calls.append(run) or {}["mass"], POINTS, tmp_path, Pool(0))
    assert len(calls) == 8
    runs = run_simulator(lambda _, point: {"y": point}, POINTS, tmp_path, Pool(0))
    assert len(runs.whole()[0]) == 40


def test_failures_are_tried_again(tmp_path):
    first = run_simulator(lambda run, _: {"y": np.ones(30)[[run]]}, POINTS, tmp_path, Pool(0))
    assert len(first.outcomes()[1]) == 10
    runs = run_simulator(lambda _, point: {"y": point}, POINTS, tmp_path, Pool(0))
    assert runs.outcomes()[1] == [] and runs.whole()[1]["y"][[0, 35], 0].tolist() == [1, 35]


def test_an_edit_changes_a_simulators_identity(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("import opacities\ndef f():\n    return opacities.K\n")
    identities = []
    for value in (1, 2, 2):
        (tmp_path / "opacities.py").write_text(f"K = {value}\n")
        function = importlib.import_module("edited").f
        identities.append((identity(function), identity(Source.named("edited.py:f", tmp_path))))
    assert identities[1] == identities[2] and not set(identities[0]) & set(identities[1])
