"""Full disks, failed figures, stale checkpoints, and other faults that docs/validation.md lists."""

import pickle
import shutil
import socket
import threading
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import askance
from askance.errors import InputError, ReportError
from askance.gw.waveform.training.run_files import read_run
from askance.inference import sampling
from askance.inference.result_file import write_result
from askance.inference.smc import Run
from askance.parallel import Pool
from askance.report import page
from askance.report.text import problem_text
from askance.run import batch, fitting, training
from askance.run.checkpoints import Checkpoints
from askance.run.parcel import Parcel
from askance.worker_process import on_cores

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUN = Run(np.zeros((4, 2)), np.zeros(4), 0.0, 0.0, 4, True)
SURROGATE_RUN = """\
photometry: {file: data.csv, trigger_time: 60000}
model: model.h5
priors: {luminosity_distance: 40, redshift: 0, timeshift: "Uniform(-1, 2)"}
systematics: 0.1
"""


def fail(*_):
    raise ZeroDivisionError("no figures")


@pytest.fixture
def solved(monkeypatch):
    """A stand-in for sampling, which notes the checkpoints that it is offered and adds one."""

    def solve(problem, seed, finished, *_):
        solve.offered.append(list(finished))
        finished["first"] = RUN
        if solve.is_interrupted:
            raise KeyboardInterrupt
        return askance.load_result(FIXTURES / "result-v1.nc")

    solve.offered, solve.is_interrupted = [], False
    monkeypatch.setattr(fitting, "solve", solve)
    monkeypatch.setattr(page, "write_report", lambda *given: given[-1].write_text("page"))
    return solve


@pytest.fixture
def one_identity(monkeypatch):
    """Saves a compilation."""
    monkeypatch.setattr(fitting, "fingerprint", lambda *_: "same")


@pytest.mark.usefixtures("one_identity")
def test_a_full_disk_is_named_and_costs_no_checkpoint(line_run, solved, askance_command):
    resource, out = pytest.importorskip("resource"), line_run.with_name("out")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, before[1]))
    try:
        full = askance_command("fit", line_run, "--out", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert full.exit_code == 2 and "result.nc: File too large. Make room" in full.stderr
    assert not list(out.glob("[!.]*"))
    (out / ".result.nc.123.part").write_text("left by a kill")
    askance.fit(askance.load_run(line_run), out=out)
    assert solved.offered == [[], ["first"]] and not list(out.glob(".*.part"))


def test_a_checkpoint_serves_only_its_own_problem(line_run, solved, capsys):
    def offered():
        with pytest.raises(KeyboardInterrupt):
            askance.fit(askance.load_run(line_run), out=line_run.with_name("out"))
        return solved.offered[-1]

    solved.is_interrupted = True
    start, fading = "  start: Normal(18, 1)\n", "  fading: Normal(0.5, 0.5)\n"
    line_run.with_name("slope.py").write_text("K = 1\n")
    model = line_run.with_name("line.py")
    model.write_text(f"import slope\n{model.read_text()}")
    assert offered() == []
    for name, old, new in (
        ("data.csv", "0.05", "0.0500001"),
        ("run.yaml", start + fading, fading + start),
        ("slope.py", "1", "2"),
    ):
        (path := line_run.with_name(name)).write_text(path.read_text().replace(old, new))
        assert offered() == [] and "starts again" in capsys.readouterr().err
    assert offered() == ["first"]


@pytest.mark.usefixtures("one_identity")
def test_failed_figures_leave_the_samples_even_on_a_cluster(
    line_run, solved, askance_command, monkeypatch
):
    monkeypatch.setattr(page, "write_report", fail)
    done = askance_command("fit", line_run, "--out", line_run.with_name("here"))
    assert done.exit_code == 1 and "results are saved" in done.stderr
    parcel, out = Parcel.of(line_run.parent.glob("*.*")), line_run.with_name("there")
    job = batch.Job(line_run, out, 0, False, Path.home(), parcel)
    fitted = batch._attempt(job, *(path.read_bytes() for path in parcel.paths))
    batch._bring_back(job, fitted.files)
    assert fitted.failed and f"saved in {out}," in fitted.text
    assert askance.load_result(out).summary() == askance.load_result(out.parent / "here").summary()


def test_a_surrogate_is_written_last_and_whatever_becomes_of_its_figures(tmp_path, monkeypatch):
    out, report = tmp_path / "model.h5", tmp_path / "model.report.html"
    result = SimpleNamespace(path=out, report=report, summary=dict, page=fail)
    with pytest.raises(ReportError, match="no figures"):
        training._write(result, lambda file: file.write_text("old"))
    assert out.read_text() == "old"
    result.page, rename, order = lambda: "page", Path.replace, []
    monkeypatch.setattr(Path, "replace", lambda x, path: order.append(rename(x, path)))
    with pytest.raises(ZeroDivisionError):
        training._write(result, fail)
    assert out.read_text() == "old"
    training._write(result, lambda file: file.write_text("new"))
    assert len(order) == 3 and order[-1] == out and out.read_text() == "new"


def test_a_pickle_is_never_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (checkpoints := Checkpoints(tmp_path, "a"))["run"] = RUN
    np.savez(path := next(tmp_path.rglob("run.npz")), positions=np.array([Trap()]))
    assert checkpoints.get("run") is None
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(Trap()))
    for read in (read_run, askance.load_model, askance.load_result, askance.read_strain):
        for file in (path, tmp_path / "model.pkl"):
            with pytest.raises(InputError):
                read(file)
    assert not (tmp_path / "ran").exists()


def test_a_workers_fit_keeps_to_its_share_of_the_cores(monkeypatch):
    def run_smc(*_):
        time.sleep(0.02)
        return threading.get_ident()

    monkeypatch.setattr(sampling, "run_smc", run_smc)
    monkeypatch.setenv("PJRT_NPROC", "1")
    jobs = [sampling.Job(name, None, (0,), 1, 1) for name in "abcd"]
    for cores in (1, 2):
        assert len(set(on_cores(cores, sampling.run_jobs, jobs, {}, lambda _: None))) == cores
    monkeypatch.setattr("dask.system.CPU_COUNT", 8)
    assert [Pool().at_most(tasks) for tasks in (2, 20)] == [Pool(2, None, 4), Pool(8, None, 1)]
    assert Pool(3).at_most(2) == Pool(2, None, 1)


def test_a_files_text_drives_neither_a_terminal_nor_a_spreadsheet(tmp_path, askance_command):
    result = askance.load_result(FIXTURES / "result-v1.nc")
    samples = dict.fromkeys(["=cmd()", "a\x1b[2J"], result.samples["size"]) | dict(result.samples)
    write_result(replace(result, samples=samples), tmp_path / "result.nc")
    assert askance_command("show", tmp_path, "--csv").stdout.startswith("'=cmd(),a\\x1b[2J,")
    (tmp_path / "run.yaml").write_text('"\\e[2J": 1\n')
    assert "\\x1b[2J: unknown key" in askance_command("show", tmp_path / "run.yaml").stderr


@pytest.fixture
def surrogate_run(tmp_path):
    """Gives the problem, after some replacements in its run file."""
    shutil.copyfile(FIXTURES / "lattice-v2.h5", tmp_path / "model.h5")
    rows = "".join(f"{mjd},sdssg,18.5,0.05\n" for mjd in (60001.5, 60001.50001, 60003))
    (tmp_path / "data.csv").write_text(f"mjd,band,mag,mag_error\n{rows}")

    def load(old="", new=""):
        (tmp_path / "run.yaml").write_text(SURROGATE_RUN.replace(old, new, 1))
        return askance.load_run(tmp_path / "run.yaml")

    return load


def test_no_setting_is_ignored(surrogate_run):
    changes = [
        ("", ""),
        ("0.1", "0.2"),
        ("systematics: 0.1", "systematics: 0.1\nmodel_error: none"),
        ("60000", "60000, detection_limit: 18.6"),
        ("redshift: 0", "redshift: 0, sys_err: 0.25"),
    ]
    point = {"a": 0.4, "b": 0.7, "timeshift": 0}
    assert len({float(surrogate_run(*x).log_likelihood(point)) for x in changes}) == len(changes)


def test_no_point_is_dropped_no_second_lost_and_nothing_hidden(surrogate_run, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", fail)
    problem = surrogate_run()
    # Two detections now precede the explosion. Dropping them would raise the likelihood.
    assert problem.log_likelihood({"a": 0.4, "b": 0.7, "timeshift": 1.9}) < -1e4
    days = problem.terms[0].rows.time
    assert days[1] - days[0] == pytest.approx(1e-5, rel=1e-5)
    names = {*problem.priors.sampled, *problem.priors.fixed}
    assert names > {"a", "b", "timeshift"} and names == set(problem.record["priors"])
    assert all(f"\n  {name} " in problem_text(problem) for name in names)
