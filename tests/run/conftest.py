import numpy as np
import pytest
from typer.testing import CliRunner

from askance.cli import app

LINE = """\
import jax.numpy as jnp

def line(parameters, time, band):
    return parameters["start"] + parameters["fading"] * jnp.asarray(time)
"""
LINE_RUN = """\
photometry:
  file: data.csv
  trigger_time: 60000
model: line.py:line
priors:
  start: Normal(18, 1)
  fading: Normal(0.5, 0.5)
systematics: 0.1
"""


@pytest.fixture
def askance_command():
    return lambda *arguments: CliRunner().invoke(
        app, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.fixture
def line_run(tmp_path):
    """A straight line with normal priors, whose posterior is known in closed form."""
    days = np.arange(1, 25) / 4
    magnitudes = 18.2 + 0.4 * days + np.random.default_rng(3).normal(0, 0.11, len(days))
    rows = [f"{60000 + t},ps1::g,{m:.3f},0.05\n" for t, m in zip(days, magnitudes, strict=True)]
    (tmp_path / "data.csv").write_text("mjd,band,mag,mag_error\n" + "".join(rows))
    (tmp_path / "line.py").write_text(LINE)
    (tmp_path / "run.yaml").write_text(LINE_RUN)
    return tmp_path / "run.yaml"
