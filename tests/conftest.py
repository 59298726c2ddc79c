import os
import re
import shutil
import tempfile
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings

import askance

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """All the suite's processes share one cache of compiled code, away from the user's own."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="askance-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
        jax.config.update("jax_compilation_cache_dir", folder)
    askance.cache_compiled_code()
    # A day's first import writes a stamp, and fails if two workers do that at once.
    if not hasattr(config, "workerinput"):
        with warnings.catch_warnings(action="ignore"):
            import arviz  # noqa: F401


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture(scope="module")
def float64():
    """For tests of inner functions, which leave it to the entry points to choose float64."""
    with jax.enable_x64():
        yield


@pytest.fixture
def stays_on_a_gpu():
    """Whether a sampler's target has code for CUDA with no call to the host. It needs no GPU."""

    def stays(target):
        with jax.enable_x64():
            traced = jax.jit(jax.vmap(lambda x: target(x))).trace(np.zeros((2, target.dimension)))
            return not calls_the_host(traced.lower(lowering_platforms=("cuda",)).as_text())

    return stays


@pytest.fixture
def programs(tmp_path):
    """Gives each program compiled so far in the test, as whether it loops and calls the host."""
    jax.config.update("jax_dump_ir_to", str(tmp_path / "programs"))
    (tmp_path / "programs").mkdir()
    yield lambda: {
        file.name: ("stablehlo.while" in (text := file.read_text()), calls_the_host(text))
        for file in (tmp_path / "programs").iterdir()
    }
    jax.config.update("jax_dump_ir_to", "")


def calls_the_host(program):
    return bool(re.search(r"@\w*callback\(|stablehlo.(send|recv|infeed|outfeed)", program))
