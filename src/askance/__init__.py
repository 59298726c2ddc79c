"""Bayesian fits of astrophysical transients, with the model's own error in the likelihood."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `askance --help` need not wait for JAX.
_HOMES = {
    "Band": "askance.lightcurve.bands",
    "Calibration": "askance.gw.distortions.calibration",
    "Comparison": "askance.inference.comparison",
    "Forecast": "askance.inference.forecast",
    "GravitationalWaveTransient": "askance.run.bilby_strain",
    "InputError": "askance.errors",
    "Photometry": "askance.lightcurve.photometry",
    "Prediction": "askance.gaussian",
    "Priors": "askance.inference.priors",
    "Problem": "askance.inference.problem",
    "Result": "askance.inference.result",
    "Segment": "askance.gw.data.segment",
    "Spectrum": "askance.gw.data.spectrum",
    "Strain": "askance.gw.data.strain",
    "bilby_likelihood": "askance.run.bilby_likelihood",
    "bilby_priors": "askance.run.bilby_likelihood",
    "cache_compiled_code": "askance.code_cache",
    "compare": "askance.run.comparing",
    "condition": "askance.gw.data.segment",
    "condition_window": "askance.gw.data.window",
    "coverage": "askance.run.trials.campaign",
    "design_segment": "askance.run.injection",
    "design_spectrum": "askance.gw.data.design",
    "fetch_event": "askance.gw.data.open_data",
    "figures": "askance.report.page",
    "fit": "askance.run.fitting",
    "forecast": "askance.run.forecasting",
    "inject": "askance.run.injection",
    "jit": "askance.compilation",
    "load_model": "askance.run.models",
    "load_result": "askance.inference.result_file",
    "load_run": "askance.run.loading",
    "photometry_problem": "askance.lightcurve.problem",
    "read_calibration": "askance.gw.distortions.calibration",
    "read_photometry": "askance.lightcurve.photometry_file",
    "read_spectrum": "askance.gw.data.spectrum",
    "read_strain": "askance.gw.data.strain_file",
    "simulate": "askance.run.trials.simulating",
    "simulate_noise": "askance.gw.data.design",
    "strain_problem": "askance.gw.problem",
    "train": "askance.run.training",
    "write_report": "askance.report.page",
}
# bilby is optional, so `from askance import *` must not need it.
__all__ = [name for name, home in _HOMES.items() if "bilby" not in home]
__version__ = "0.4.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'askance' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
