import os
import shutil
import tempfile
from pathlib import Path

import jax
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
