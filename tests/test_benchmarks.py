"""benchmarks/speed.py counts, keeps and prints what it says that it does."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import speed
from timings import bench as benches
from timings import tables
from timings.probes import flops, measuring, photometry

import askance


@pytest.fixture
def bench(tmp_path):
    def fresh(code="a", clock="cpu", **options):
        made = benches.Bench(tmp_path / "speed.json", tmp_path, **options)
        made._about = {"machine": {"clock": clock}, "code": code}
        return made

    return fresh


def giving(**figures):
    return lambda folder: [figures]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x @ x, 2 * 12**3),
        (lambda x: (jnp.exp(x), x.T.reshape(-1)[::2])[1], 0),
        (lambda x: jax.jit(lambda y: (y * y).sum())(x), 2 * 12**2),
        (lambda x: jax.lax.scan(lambda y, _: (y @ x, None), x, length=7)[0], 7 * 2 * 12**3),
        (lambda x: jax.lax.linalg.cholesky(x, symmetrize_input=False), 12**3 / 3),
        (lambda x: jax.lax.linalg.triangular_solve(x, x[:, :5], left_side=True), 5 * 12**2),
        (lambda x: jnp.fft.fft(x[:, :8]), 12 * 5 * 8 * 3),
    ],
)
def test_operations_are_the_textbooks(function, expected):
    assert flops.operations(function, np.eye(12))["flops"] == pytest.approx(expected)


def test_a_loop_of_unknown_length_is_declared():
    found = flops.operations(lambda x: jax.lax.while_loop(lambda y: y < 9, jnp.exp, x), 1.0)
    assert found == {"flops": 1, "transcendentals": 1, "open_loops": 1}


def test_rows_are_kept_and_failed_ones_tried_again(bench):
    def failing(folder):
        yield {"early": 1}
        first.run([sys.executable, "-c", "exit(5)"], folder / "log").checked()

    first = bench()
    broken = first.measured("broken", failing)
    assert broken["early"] == 1 and broken["missing"].startswith("failed: status 5")
    assert first.measured("good", giving(x=1)) == {"x": 1} and first.has_failed
    assert "not run" in first.measured("dependent", giving(x=1), broken)["missing"]

    second = bench(code="b")
    assert second.measured("good", giving(x=2)) == {"x": 1}
    assert second.measured("broken", giving(x=2)) == {"x": 2} and not second.has_failed
    assert second.provenance().endswith("since these were measured:** good.")
    assert bench(again=True).measured("good", giving(x=3)) == {"x": 3}
    with pytest.raises(SystemExit, match="another --out"):
        bench(clock="wall").measured("good", giving(x=4))


def test_an_absent_peer_shows_no_kept_figure(bench, tmp_path):
    assert bench(fiesta=sys.executable).measured("peer", giving(x=1), "fiesta") == {"x": 1}
    for absent in (None, str(tmp_path / "python")):
        figures = bench(fiesta=absent).measured("peer", giving(x=1), "fiesta")
        assert list(figures) == ["missing"] and "--fiesta" in figures["missing"]


def test_a_process_over_the_limit_is_killed(bench, tmp_path):
    endless = [sys.executable, "-c", "import signal; signal.pause()"]
    assert bench(limit=0.1).run(endless, tmp_path / "log").status == -9


def test_a_table_gives_ratios_growth_and_reasons():
    rows = {"small": {"t": 2, "peer": 5000.0}, "large": {"t": 200, "missing peer": "not run: slow"}}
    columns = {"Time, s": tables.figure("t"), "Ratio": tables.ratio("peer", "t")}
    assert tables.table("T", rows, columns, sizes={"small": 1, "large": 10}).splitlines()[4:] == [
        "| small | 2 | 2,500 |",
        "| large | 200 | - |",
        "| Growth exponent, 1 to 10 | 2.00 |  |",
        "",
        "- large, peer: not run: slow",
    ]


@pytest.mark.parametrize("group", speed.GROUPS)
def test_a_group_with_nothing_measured_says_so(bench, group):
    idle = bench(rows="^$")
    assert "not run" in "".join(speed.GROUPS[group](idle))
    assert idle.provenance() == "Nothing was measured."


def test_a_gpu_is_timed_by_the_wall(monkeypatch):
    monkeypatch.setattr(measuring.time, "perf_counter", lambda: -1.0)
    for backend in ("cpu", "gpu"):
        monkeypatch.setattr(jax, "default_backend", lambda backend=backend: backend)
        assert (measuring.now() == -1) == (backend == "gpu")


def test_invented_photometry_is_as_large_as_it_says():
    assert len(set(photometry.BANDS)) == 30
    problem = photometry.kilonova(points=200, bands=9, nodes=80)()
    assert sum(name.startswith("syserr") for name in problem.priors.sampled) == 80
    bands = problem.terms[0].observed()["band"]
    assert (len(bands), len(set(bands))) == (200, 9)


def test_the_mistyped_run_file_is_refused_for_its_typo():
    with pytest.raises(askance.InputError, match="triger_time"):
        askance.load_run(speed.commands.INPUTS / "mistyped.yaml")
