import importlib
import os
import shutil

import cloudpickle
import numpy as np
import pytest

from askance.errors import InputError
from askance.parallel import Pool
from askance.surrogate import simulator_runs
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


def test_a_slow_run_is_saved_at_once_and_a_damaged_one_is_made_again(tmp_path, monkeypatch):
    saved = []

    def attempt(simulate, filename, task):
        saved.append(len(list(tmp_path.glob("*.npz"))))
        return {run: {"y": point} for run, point in task.items()}, 3600.0

    monkeypatch.setattr(simulator_runs, "_attempt", attempt)
    run_simulator(None, POINTS[:4], tmp_path, Pool(0))
    cut, changed = sorted(tmp_path.glob("*.npz"))[1:3]
    cut.write_bytes(cut.read_bytes()[:-9])
    changed.write_bytes(changed.read_bytes().replace(POINTS[2].tobytes(), POINTS[9].tobytes()))
    runs = run_simulator(None, POINTS[:4], tmp_path, Pool(0))
    assert saved == [0, 1, 2, 3, 2, 3]
    np.testing.assert_array_equal(runs.reader("y")(np.arange(4)), POINTS[:4])


def test_modules_beside_a_simulator_travel_with_it_and_are_never_stale(tmp_path):
    def sent(value):
        files = {
            "main.py": "import os, grey.table\ndef f():\n    from lib import late\n"
            "    return grey.table.K, late.K\n",
            "grey/__init__.py": "",
            "grey/table.py": "from .values import K\n",
            "grey/values.py": f"K = {value}\n",
            "lib/late.py": f"K = {-value}\n",
            "os.py": "1 / 0",
        }
        for name, text in files.items():
            (tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "own" / name).write_text(text)
        source = cloudpickle.loads(cloudpickle.dumps(Source.named("main.py:f", tmp_path / "own")))
        shutil.rmtree(tmp_path / "own")
        return source

    one, two = sent(1), sent(2)
    assert identity(one) != identity(two)
    functions = one.load(), two.load(), one, two, one
    assert [f() for f in functions] == [(1, -1), (2, -2), (1, -1), (2, -2), (1, -1)]


def test_an_edit_changes_a_simulators_identity(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("import opacities\ndef f():\n    return opacities.K\n")
    identities = []
    for value in (1, 2, 2):
        (tmp_path / "opacities.py").write_text(f"K = {value}\n")
        function = importlib.import_module("edited").f
        identities.append((identity(function), identity(Source.named("edited.py:f", tmp_path))))
    assert identities[1] == identities[2] and not set(identities[0]) & set(identities[1])
