"""Campaigns and batches, on a straight line whose posterior is known in closed form."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
from scipy.stats import norm

import askance
from askance.errors import InputError, ReportError
from askance.inference.coverage_tally import Outcome, Placing
from askance.parallel import Queues
from askance.run.folder import claimed
from askance.run.trials import working

MODEL = """\
import os
import jax.numpy as jnp
from beside import as_days

if log := os.environ.get("LINE_LOG"):
    with open(log, "a") as file:
        print(os.getpid(), __file__, file=file)
SLOPE = float(os.environ.get("LINE_SLOPE", 1))

def line(parameters, time, band):
    return parameters["start"] + SLOPE * parameters["fading"] * as_days(jnp, time)
"""
# In a worker, this fits two trials at once, and then is stuck where no thread can run.
STUCK = """
import ctypes, pathlib
from askance.inference.coverage_tally import Outcome, Placing
from askance.run.trials import working

def fit_trial(problem, truth, seed):
    if seed[1] == 2:
        pathlib.Path("stuck").touch()
        ctypes.PyDLL(None).sleep(200)
    return Outcome("converged", "", {k: Placing(x, 0.5, x, x, x + 1, 1) for k, x in truth.items()})

if os.environ.get("LINE_STUCK"):
    working.fit_trial, working.probe = fit_trial, lambda _: [1.0]
"""
RUN = """\
photometry: {{file: ../data.csv, trigger_time: 60000, noise: 0.05}}
model: {model}:line
priors: {{start: "Normal(18, 1)", fading: "Normal(0.5, 0.5)"}}
systematics: 0.1
coverage:
  honest: {{}}
"""
DAYS = np.arange(1, 25) / 4


def write_project(folder):
    """One path is absolute and one leads out of the run's folder."""
    (folder / "runs").mkdir(parents=True)
    rows = "".join(f"{60000 + t},ps1::g,{18 + t / 2},0.05\n" for t in DAYS)
    (folder / "data.csv").write_text(f"mjd,band,mag,mag_error\n{rows}")
    (folder / "line.py").write_text(MODEL)
    (folder / "beside.py").write_text("def as_days(jnp, time):\n    return jnp.asarray(time)\n")
    (folder / "runs/run.yaml").write_text(RUN.format(model=folder / "line.py"))
    return folder / "runs/run.yaml"


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.fixture
def run(tmp_path):
    return write_project(tmp_path / "project")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    run = write_project(tmp_path_factory.mktemp("reference"))
    run.write_text(run.read_text() + "  blind: {systematics: 0}\n")
    return askance.coverage(run, 20, workers=0, out=run.parent / "out"), run.parent / "out"


@pytest.fixture
def fitted(monkeypatch):
    """The trials that were fitted, by a stand-in for the sampler. Those in `fails` raise."""

    def fit_trial(problem, truth, seed):
        if seed[1] in fit_trial.fails:
            raise fit_trial.fails[seed[1]]
        fit_trial.trials.append(seed[1])
        placings = {name: Placing(x, 0.5, x - 1, x, x + 1, 1.0) for name, x in truth.items()}
        return Outcome("converged", "", placings)

    fit_trial.trials, fit_trial.fails = [], {}
    monkeypatch.setattr(working, "fit_trial", fit_trial)
    monkeypatch.setattr(working, "probe", lambda _: [float(os.environ.get("LINE_SLOPE", 1))])
    monkeypatch.setattr("askance.report.coverage.coverage_page", lambda _: "")
    return fit_trial


def test_a_linear_model_covers_what_theory_says(reference):
    result, out = reference
    summary = json.loads((out / "summary.json").read_text())
    assert summary["trials"] == 20 and set(summary["coverage_90"]) == {"start", "fading"}
    design, true = np.column_stack([DAYS**0, DAYS]), np.hypot(0.05, 0.1)
    for label, sigma in (("honest", true), ("blind", 0.05)):
        setting = summary["settings"][label]
        stds = np.diag(np.linalg.inv(design.T @ design / sigma**2 + np.diag([1, 4]))) ** 0.5
        widths = [x["median_width"] for x in setting["parameters"].values()]
        assert widths == pytest.approx(2 * norm.ppf(0.95) * stds, rel=0.03)
        expected, pooled = 2 * norm.cdf(norm.ppf(0.95) * sigma / true) - 1, setting["pooled"]
        assert abs(pooled["coverage_90"] - expected) < 3 * pooled["coverage_90_error"]
        assert setting["failed"] == setting["unconverged"] == 0
    honest, blind = (summary["settings"][x] for x in ("honest", "blind"))
    assert honest["pooled"]["pp_p_value"] > 0.01 and blind["verdict"] == "overconfident"
    assert blind["pooled"]["relative_score"] > 1 and result.quotable
    assert "data:image/png" in (out / "report.html").read_text()


def test_a_stress_test_is_not_for_quotation_even_when_resumed(run, fitted, tmp_path):
    run.write_text(run.read_text() + "model_error: {inflate: 2}\n")
    for _ in range(2):
        result = askance.coverage(run, 2, out=tmp_path / "out", workers=0)
        assert not result.quotable and "NOT FOR QUOTATION" in result.findings[0].text
    assert fitted.trials == [0, 1]


def test_resuming_and_extending(run, fitted, tmp_path):
    out = tmp_path / "out"
    fitted.fails = {1: ZeroDivisionError("odd"), 3: KeyboardInterrupt()}
    with pytest.raises(KeyboardInterrupt):
        askance.coverage(run, 5, out=out, workers=0)
    with next(out.glob("trials/*.jsonl")).open("a") as file:
        file.write('{"trial": 3, "sta')
    del fitted.fails[3]
    result = askance.coverage(run, 5, out=out, workers=0)
    assert fitted.trials == [0, 2, 3, 4] and result.coverage_90["start"] == 0.8
    assert "ZeroDivisionError: odd" in " ".join(result.summary()["findings"])
    fitted.fails.clear()
    assert askance.coverage(run, 6, out=out, workers=0).coverage_90["start"] == 1
    assert askance.coverage(run, 2, out=out, workers=0).trials == 2
    run.write_text(run.read_text() + "  blind: {systematics: 0}\n")
    askance.coverage(run, 2, out=out, workers=0)
    assert fitted.trials[4:] == [1, 5, 0, 1]


def test_an_interrupted_overwrite_resumes_and_a_finished_one_starts_again(
    run, fitted, tmp_path, monkeypatch
):
    def overwrite(interrupted):
        fitted.trials, fitted.fails = [], {2: KeyboardInterrupt()} if interrupted else {}
        with suppress(KeyboardInterrupt):
            askance.coverage(run, 3, out=tmp_path / "out", workers=0, overwrite=True)
        return fitted.trials

    assert [overwrite(x) for x in (True, False, True)] == [[0, 1], [2], [0, 1]]
    monkeypatch.setenv("LINE_SLOPE", "2")
    assert overwrite(False) == [0, 1, 2]


def test_failed_figures_leave_the_summary(run, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr("askance.report.coverage.coverage_page", lambda _: 1 / 0)
    with pytest.raises(ReportError):
        askance.coverage(run, 2, out=tmp_path / "out", workers=0)
    assert json.loads((tmp_path / "out/summary.json").read_text())["trials"] == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a stuck worker")
def test_a_killed_client_loses_no_trial_and_leaves_no_worker(run, fitted, tmp_path):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    (run.parent / "../line.py").write_text(MODEL + STUCK)
    words = "-m", "askance", "coverage", run, "--trials=4", "--out=out", "--workers=1"
    environment = os.environ | {"LINE_STUCK": "1"}
    client = psutil.Popen([sys.executable, *words], cwd=tmp_path, env=environment)
    try:
        children = wait_for(lambda: (tmp_path / "stuck").exists() and client.children(True))
    finally:
        client.kill()
        client.wait()
    try:
        wait_for(lambda: all(map(has_ended, children)), seconds=20)
    finally:
        for process in (x for x in children if not has_ended(x)):
            process.kill()
    assert askance.coverage(run, 4, out=tmp_path / "out", workers=0).trials == 4
    assert fitted.trials == [2, 3]


def test_changes_are_noticed(run, fitted, tmp_path, monkeypatch):
    def refused(words, **options):
        with pytest.raises(InputError, match=words):
            askance.coverage(run, 2, out=tmp_path / "out", workers=0, **options)

    askance.coverage(run, 1, out=tmp_path / "out", workers=0)
    refused("another seed", seed=1)
    with claimed(tmp_path / "out"):
        refused("is using")
    for path, old, new, words in (
        (run, "0.1\n", "0.2\n", "run file"),
        (run.parent / "../data.csv", "18.5,", "18.6,", "input files"),
        (run.parent / "../line.py", "+", "-", "input files"),
        (run.parent / "../beside.py", "return", "return 2 *", "input files"),
    ):
        path.write_text((text := path.read_text()).replace(old, new))
        refused(words)
        path.write_text(text)
    monkeypatch.setenv("LINE_SLOPE", "2")
    refused("another likelihood")
    askance.coverage(run, 1, out=tmp_path / "out", workers=0, overwrite=True)
    assert fitted.trials == [0, 0]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("{sytematics: 0}", "line 7: coverage.bad: unknown key"),
        ("{systematics: absent.yaml}", "absent.yaml"),
        ("{model_error: dense}", "with bad, none of 2 trials"),
    ],
)
def test_bad_settings(run, fitted, askance_command, tmp_path, setting, words):
    run.write_text(f"{run.read_text()}  bad: {setting}\n")
    done = askance_command("coverage", run, "--trials", 2, "--workers", 0, "--out", tmp_path / "a")
    assert done.exit_code == 2 and words in done.output


def test_simulating_never_overwrites_unasked(run, askance_command, tmp_path):
    assert askance_command("simulate", run, "--out", tmp_path / "data").exit_code == 0
    truth = askance.load_run(tmp_path / "data/run.yaml").record["truth"]
    assert "--overwrite" in askance_command("simulate", run, "--out", tmp_path / "data").output
    again = askance.simulate(run, tmp_path / "data", seed=1, overwrite=True)
    assert askance.load_run(again).record["truth"] != truth
    with pytest.raises(InputError, match="which the run reads"):
        askance.simulate(run, run.parent, overwrite=True)


def test_runs_of_a_batch_never_share_a_folder(run, askance_command):
    done = askance_command("fit", run, run.parent.parent / "run.yml")
    assert done.exit_code == 2 and "share a folder" in done.output


def test_each_worker_meets_few_groups():
    queues, met = Queues(range(60), lambda task: task // 10), {name: [] for name in "abcd"}
    while queues:
        for worker in (x for x in met if queues):
            met[worker].append(queues.take(worker))
    assert sorted(x for tasks in met.values() for x in tasks) == list(range(60))
    assert [len({x // 10 for x in tasks}) for tasks in met.values()] == [2] * 4


def test_a_cluster_that_loses_a_worker(reference, run, askance_command, tmp_path):
    out, log, elsewhere = tmp_path / "out", tmp_path / "log", tmp_path / "elsewhere"
    elsewhere.mkdir()

    with ExitStack() as stack:

        def start(*words):
            options = ["--scheduler-file", "address.json", "--host", "127.0.0.1", "--no-dashboard"]
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *options, "--dashboard-address=127.0.0.1:0"],
                cwd=elsewhere,
                env=os.environ | {"LINE_LOG": str(log), "TMPDIR": str(elsewhere)},
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        def lose_a_worker():
            wait_for(lambda: list(out.glob("trials/*.jsonl")))
            first.kill()
            start(*worker)

        worker = "worker", "--nthreads=1", "--no-nanny"
        start("scheduler", "--port=0")
        first, file = start(*worker), elsewhere / "address.json"
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        with ThreadPoolExecutor(1) as thread:
            loss = thread.submit(lose_a_worker)
            result = askance.coverage(run, 4, out=out, scheduler=address)
            loss.result()
        assert result.outcomes["honest"] == reference[0].outcomes["honest"][:4]
        loads = [line.split(maxsplit=1) for line in log.read_text().splitlines()]
        assert len({pid for pid, _ in loads}) == len({path for _, path in loads}) == 2
        assert all(path.startswith(str(elsewhere)) for _, path in loads)

        good, bad = run.with_name("good.yaml"), run.with_name("bad.yaml")
        good.write_text(run.read_text().replace(", noise: 0.05", "").replace("0.1\n", "0\n"))
        bad.write_text(good.read_text().replace("fading:", "fadng:"))
        done = askance_command("fit", bad, good, "--out", tmp_path / "fits", "--scheduler", address)
    assert done.exit_code == 2 and "1 of 2 fits failed" in done.output
    assert (tmp_path / "fits/good/report.html").exists()
    assert str(elsewhere) not in json.dumps(askance.load_result(tmp_path / "fits/good").record)
    # The same fit here finds that it is done.
    stamp = (tmp_path / "fits/good/result.nc").stat().st_mtime_ns
    done = askance_command("fit", bad, good, "--out", tmp_path / "fits", "--workers", 0)
    assert "1 of 2 fits failed" in done.output and f"{good}: converged" in done.output
    assert (tmp_path / "fits/good/result.nc").stat().st_mtime_ns == stamp
