"""What a fit compiles: nothing twice, and nothing that would leave a GPU."""

import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import askance
from askance.compilation import compiled

MODELS = {
    "kasen2017": ((0.5, 3), ["ps1::g", "ps1::i"], 17.5, {"log10_Xlan": -4, "log10_vej": -0.8}),
    "gaussian_jet": ((20, 90), ["radio-3GHz", "radio-6GHz"], 19.5, {"p": 2.2}),
}


def candidate(folder, model, seed):
    """Each seed has its own times, magnitudes, errors, trigger, distance and redshift."""
    days, bands, magnitude, fixed = MODELS[model]
    random, trigger = np.random.default_rng(seed), 58000 + 10.3 * seed
    rows = [
        f"{trigger + day},{band},{magnitude + 0.5 * np.log(day) + random.normal(0, 0.1):.3f},"
        f"{random.uniform(0.05, 0.1):.3f}\n"
        for band in bands
        for day in random.uniform(*days, 5)
    ]
    (folder / "data.csv").write_text("mjd,band,mag,mag_error\n" + "".join(rows))
    priors = {"luminosity_distance": f"Uniform(38, {44 + seed})", "redshift": 0.01 + seed / 2000}
    priors |= {name: value * (1 + seed / 50) for name, value in fixed.items()}
    run = f"photometry: {{file: data.csv, trigger_time: {trigger}}}\nmodel: {model}\n"
    (folder / "run.yaml").write_text(f"{run}priors: {priors}\n")
    return askance.load_run(folder / "run.yaml")


def test_another_candidate_of_the_same_shape_compiles_nothing(tmp_path, programs):
    askance.fit(candidate(tmp_path, "kasen2017", 0), 0, progress=False)
    first = programs()
    loops, calls_the_host = zip(*first.values(), strict=True)
    assert any(loops) and not any(calls_the_host)

    result = askance.fit(candidate(tmp_path, "kasen2017", 3), 1, progress=False)
    assert programs() == first
    assert 46 < result.samples["luminosity_distance"].max() < 47


@pytest.mark.parametrize("model", MODELS)
def test_a_target_holds_its_numbers_as_arrays_and_stays_on_a_gpu(tmp_path, model, stays_on_a_gpu):
    first, second = (candidate(tmp_path, model, seed).target for seed in (0, 3))
    assert jax.tree.structure(first) == jax.tree.structure(second)
    assert [np.shape(x) for x in jax.tree.leaves(first)] == [
        np.shape(x) for x in jax.tree.leaves(second)
    ]
    assert stays_on_a_gpu(first)


def test_threads_that_ask_at_once_compile_once(programs, monkeypatch):
    # Slow to make, so that all the threads arrive meanwhile.
    jit = jax.jit
    monkeypatch.setattr(jax, "jit", lambda *x, **options: time.sleep(0.1) or jit(*x, **options))

    @compiled
    def wanted(x):
        return x + 1

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(wanted, np.arange(4).reshape(4, 1))) == [1, 2, 3, 4]
    assert sum("wanted" in name for name in programs()) == 1


def test_a_call_to_the_host_would_be_seen(programs):
    jax.jit(lambda x: jax.pure_callback(np.sin, x, x))(np.float32(1))
    assert (False, True) in programs().values()
