"""From a spec to the library of simulations that it names, or that its simulator makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np

from askance.errors import InputError, located
from askance.inference.findings import Finding
from askance.lightcurve.simulations import layout, units
from askance.lightcurve.simulations.axes import tidied
from askance.lightcurve.simulations.columns import check_angle, check_names
from askance.lightcurve.simulations.formats import read_files
from askance.lightcurve.simulations.grid import Grid, Options, check_size, joined
from askance.lightcurve.simulations.library import VIEWING_ANGLE, Library
from askance.lightcurve.simulations.screening import check_count, screened
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.simulator import Job, Simulator
from askance.surrogate.assessment import describe_point
from askance.surrogate.simulator_runs import Fields

_DEFAULT_TIMES, _DEFAULT_WAVELENGTHS = 60, 100
_FOR_FILES = ("units", "file_names", "time_spacing", "viewing_angle")
_FOR_SIMULATORS = ("count", "times", "wavelengths")


def library_of(spec: LightCurveSpec, job: Job) -> tuple[Library, list[Finding]]:
    """The findings name what was left out. The library's notes say what was assumed."""
    if bool(spec.simulations) == (spec.simulator is not None):
        raise InputError("give either `simulations`, as files, or a `simulator` to run.")
    if spec.wavelength_range and not 0 < spec.wavelength_range[0] < spec.wavelength_range[1]:
        raise InputError("wavelength_range: give two wavelengths above zero, the shorter first.")
    for key in _FOR_SIMULATORS if spec.simulations else _FOR_FILES:
        if getattr(spec, key):
            other = "a `simulator`" if spec.simulations else "`simulations`"
            raise InputError(f"{key}: this key is only for {other}. Remove it.")
    options = Options(**{field.name: getattr(spec, field.name) for field in fields(Options)})
    if not spec.simulations:
        return _simulated(spec, job, options)
    if not isinstance(spec.simulations, Mapping):
        return screened(read_files(spec.simulations, job.folder, options), options)
    with located("simulations"):
        grid = layout.from_arrays(spec.simulations, options)
    unwanted = [name for name, formula in spec.parameters.items() if formula is None]
    return screened(joined(grid.source, [grid], unwanted), options)


def _simulated(spec: LightCurveSpec, job: Job, options: Options) -> tuple[Library, list[Finding]]:
    simulator = Simulator.of(spec, job)
    times, bands, wavelengths = simulator_axes(spec)
    source = spec.simulator if isinstance(spec.simulator, str) else "simulator"
    options = replace(options, parameters={})
    grid = Grid(source, {}, np.empty(0), times, np.asarray, wavelengths=wavelengths, bands=bands)
    # Whatever would be refused afterwards is refused before the first run.
    with located(source):
        check_names(simulator.box)
        check_angle(np.array(simulator.domain.get(VIEWING_ANGLE, ())))
        check_count(simulator.count, "Raise `count`.")
        check_size(simulator.count, len(times), grid.channels)
        tidied(grid, options)
    channels = list(bands or ()) if wavelengths is None else wavelengths
    settings = [times.tolist(), np.asarray(channels).tolist()]
    points, runs, failures = simulator.run(partial(_call, times, channels), settings, job)
    worked, magnitudes = runs.outcomes()[0], runs.reader("magnitudes")
    convert = units.to_flux("magnitudes", "absolute AB")
    labels = [f"run {run} ({describe_point(simulator.box, points[run])})" for run in worked]
    square = "There are as many times as channels: the simulator's first axis is read as time."
    grid = replace(
        grid,
        columns=dict(zip(simulator.box, points[worked].T, strict=True)),
        labels=np.array(labels, object),
        read=lambda rows: convert(magnitudes(worked[rows])),
        usual={name: (name, name) for name in simulator.box},
        notes=(square,) * (len(times) == grid.channels),
    )
    with located(source):
        check_count(len(worked), " ".join(finding.text for finding in failures))
    library, findings = screened(grid, options)
    return replace(library, domain=simulator.domain), failures + findings


def simulator_axes(
    spec: LightCurveSpec,
) -> tuple[np.ndarray, tuple[str, ...] | None, np.ndarray | None]:
    """The times that a simulator is run at, and either its bands or its wavelengths."""
    times = _axis("times", spec.times or _DEFAULT_TIMES, "time_range", spec.time_range)
    if bool(spec.bands) == bool(spec.wavelengths or spec.wavelength_range):
        raise InputError("give the simulator either `bands`, or `wavelengths` in Angstrom.")
    bands, wavelengths = tuple(spec.bands) if spec.bands else None, None
    if not bands:
        given = spec.wavelengths or _DEFAULT_WAVELENGTHS
        wavelengths = _axis("wavelengths", given, "wavelength_range", spec.wavelength_range)
    return times, bands, wavelengths


def _axis(
    key: str, given: int | list[float], ends_key: str, ends: list[float] | None
) -> np.ndarray:
    if isinstance(given, int):
        if not (ends and 0 < ends[0] < ends[1] < np.inf):
            raise InputError(
                f"give the simulator a list of `{key}`, or a `{ends_key}` of two increasing "
                "values above zero."
            )
        return np.geomspace(ends[0], ends[1], given)
    if not (np.isfinite(given).all() and (np.diff([0, *given]) > 0).all()):
        raise InputError(f"{key}: give numbers above zero, in increasing order.")
    return np.array(given, float)


def _call(
    times: np.ndarray,
    channels: np.ndarray | Sequence[str],
    function: Callable,
    run: int,
    parameters: dict[str, float],
) -> Fields:
    is_spectrum = isinstance(channels, np.ndarray)
    result = function(parameters, times.copy(), np.array(channels) if is_spectrum else [*channels])
    shape, word = (len(times), len(channels)), "wavelength" if is_spectrum else "band"
    advice = f"Return absolute AB magnitudes of shape {shape}: a row a time, a column a {word}."
    if str(getattr(result, "unit", "mag")) not in ("mag", "mag(AB)"):
        raise InputError(f"it returned values in {result.unit}. {advice}")
    try:
        magnitudes = np.array(result, float)
    except (ValueError, TypeError):
        raise InputError(f"it returned something other than an array. {advice}") from None
    # A lone NaN, or None, is a way to give up on a point.
    if magnitudes.shape != shape and not (magnitudes.ndim == 0 and np.isnan(magnitudes)):
        raise InputError(f"it returned shape {magnitudes.shape}. {advice}")
    if not (magnitudes > -90).all():
        raise ValueError("a magnitude is NaN, or impossibly bright")
    with np.errstate(over="ignore"):
        return {"magnitudes": magnitudes.astype(np.float32)}
