"""A forecast as a page and as text."""

from pathlib import Path

import yaml

from askance.inference.forecast import Forecast
from askance.report.study import Section, study_page, study_text
from askance.report.text import rounded

_WORDS = {"model_error": "model error", "systematics": "systematics"}


def forecast_page(forecast: Forecast) -> str:
    record = forecast.record
    name = Path(next(iter(record["input_checksums"]), "")).stem
    sections = [_widths(forecast), *_biases(forecast), *_ignored(forecast)]
    details = yaml.safe_dump(dict(record), sort_keys=False, default_flow_style=None)
    return study_page(f"Forecast: {name}" if name else "Forecast", forecast, sections, details)


def forecast_text(forecast: Forecast) -> str:
    return study_text(forecast, [_widths(forecast), *_biases(forecast)])


def _fits(forecast: Forecast) -> dict[str, str]:
    """The headings of the variants that differ from the run itself, by the ending of their keys."""
    fits = {f"_without_{error}": f"no {_WORDS[error]}" for error in forecast.errors}
    return fits | ({"_noise_only": "neither"} if len(fits) > 1 else {})


def _widths(forecast: Forecast) -> Section:
    fits = _fits(forecast)
    rows = [["parameter", "truth", "5%", "95%", "std", *fits.values()]]
    for name, x in forecast.parameters.items():
        places = [rounded(x[key], x) for key in ("truth", "lower", "upper")]
        rows.append([name, *places, *(f"{x[f'std{ending}']:.3g}" for ending in ("", *fits))])
    text = "The 90% interval and standard deviation of a fit, with its priors"
    return Section("Widths", text + ("; then that with errors left out." if fits else "."), rows)


def _biases(forecast: Forecast) -> list[Section]:
    if not forecast.has_true_signal:
        return []
    fits = _fits(forecast)
    rows = [["parameter", "bias", *fits.values()]]
    for name, x in forecast.parameters.items():
        pairs = [(x[f"bias{ending}"], x[f"std{ending}"]) for ending in ("", *fits)]
        rows.append([name, *(f"{bias:+.3g} ({bias / std:+.2f})" for bias, std in pairs)])
    text = "The fitted value less the truth; in brackets, in that fit's standard deviations."
    return [Section("Bias", text, rows)]


def _ignored(forecast: Forecast) -> list[Section]:
    if not forecast.errors:
        return []
    rows = [["parameter", *(f"bias from {_WORDS[error]}" for error in forecast.errors)]]
    rows[0] += [f"ratio for {_WORDS[error]}" for error in forecast.thresholds]
    for name, x in forecast.parameters.items():
        biases = [f"{x[f'typical_bias_from_{error}']:.3g}" for error in forecast.errors]
        ratios = [f"{by[name]:,.0f}" if name in by else "" for by in forecast.thresholds.values()]
        rows.append([name, *biases, *ratios])
    text = "The root-mean-square bias that each would cause in a fit that allows for noise alone"
    if forecast.thresholds:
        text += ", and the signal-to-noise ratio at which that is one standard deviation"
    return [Section("If the errors were ignored", f"{text}.", rows)]
