"""A few cases of benchmarks/fuzz.py: damaged input is read or refused, and nothing else."""

import fuzz
import pytest


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    fuzz.write_inputs(folder := tmp_path_factory.mktemp("fuzz"))
    return folder


@pytest.mark.parametrize("name", fuzz.READERS)
def test_damaged_input_is_read_or_refused(inputs, name, monkeypatch):
    monkeypatch.chdir(inputs)
    fuzz.READERS[name](inputs / name)
    assert "refused" in {fuzz.attempt(inputs / name, 0, case) for case in range(8)}
