"""`askance show` on the files of gravitational-wave fits."""

import numpy as np
import pytest
from typer.testing import CliRunner

from askance.cli import app
from askance.gw.waveform.catalogue import BUILT_IN


def show(*arguments):
    return CliRunner().invoke(app, ["show", *map(str, arguments)], catch_exceptions=False)


def test_strain(tmp_path):
    rows = np.column_stack([1e9 + np.arange(1024) / 256, 1e-21 * np.sin(np.arange(1024))])
    path = tmp_path / "H-H1_TEST-1000000000-4.txt"
    np.savetxt(path, np.delete(rows, slice(256, 512), axis=0))
    text = show(path).stdout
    assert "Detector: H1" in text and "4 s at 256 Hz" in text
    assert "GPS 1000000001.0000 to 1000000002.0000" in text
    assert show(path, "--csv").exit_code == 2


@pytest.mark.parametrize("as_file", [False, True])
def test_a_waveform_surrogate(as_file):
    text = show(BUILT_IN["aligned_bbh"] if as_file else "aligned_bbh").stdout
    for words in ("0.125 to 1", "(2,2) (2,1)", "from 20 Hz", "simulations", "SEOBNRv5HM"):
        assert words in text


def test_a_misspelt_model():
    outcome = show("aligned_bhh")
    assert outcome.exit_code == 2 and "aligned_bbh" in outcome.stderr
