"""Putting photometry, a model, priors and errors together into a Problem."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from askance.errors import InputError, located
from askance.files import checksum_of
from askance.inference.expressions import as_number
from askance.inference.findings import Finding
from askance.inference.log_spacing import LogSpacing
from askance.inference.model_error import ModelError
from askance.inference.priors import Priors
from askance.inference.problem import Problem
from askance.inference.sampling import best_fit
from askance.lightcurve.bands import Band
from askance.lightcurve.catalogue import ModelLike, load_model
from askance.lightcurve.correlation import bind_correlation
from askance.lightcurve.likelihood import PhotometryLikelihood, by_kind
from askance.lightcurve.model import Rows
from askance.lightcurve.parameters import resolve_parameters, split_priors
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.photometry_file import read_tables
from askance.lightcurve.photometry_times import to_mjd
from askance.lightcurve.prior_files import merge_priors
from askance.lightcurve.reach import check_bands, check_reach
from askance.lightcurve.reading.band_column import BandMeanings
from askance.lightcurve.selection import Spellings, detection_limits, open_systems, select
from askance.lightcurve.systematics import Systematics, bind_systematics
from askance.lightcurve.term import PhotometryTerm
from askance.precision import in_float64

MOST_ROWS = 20_000


@in_float64
def photometry_problem(
    photometry: Any,
    model: ModelLike,
    priors: Mapping[str, Any],
    *,
    trigger_time: float | str | date,
    time_range: tuple[float, float] | None = None,
    bands: Sequence[str] | None = None,
    band_names: Mapping[str, str] | None = None,
    band_curves: Mapping[str, Band] | None = None,
    detection_limit: float | Mapping[str, float] | None = None,
    model_error: ModelError | str | Mapping[str, Any] = "correlated",
    systematics: float | Mapping[str, Any] | None = None,
    file_priors: Mapping[str, Any] | None = None,
) -> Problem:
    """The arguments mean what the run file's keys of the same names do.

    `photometry` is a `Photometry`, or whatever `read_photometry` reads with no other keys.
    `file_priors` are the entries of a `.prior` file, which `priors` override.
    """
    with located("model_error"):
        error = ModelError.of(model_error)
        if error.channels:
            raise InputError("`channels` is for waveforms; a light curve's error has none.")
        if error.directions:
            raise InputError("`directions` is for waveforms; a light curve keeps all of its error.")
    with located("model"):
        model = load_model(model)
    with located("photometry.trigger_time"):
        trigger = to_mjd(trigger_time)
    if time_range is not None:
        with located("photometry.time_range"):
            if np.shape(time_range) != (2,):
                raise InputError("give two times in days, as in [0.3, 10].")
            time_range = as_number(time_range[0], "a time"), as_number(time_range[1], "a time")
    if not isinstance(photometry, Photometry):
        photometry = read_tables(
            photometry, trigger, BandMeanings(band_names or {}, band_curves or {})
        )
    spelling = Spellings(photometry.band.tolist(), band_names or {})
    with located("photometry.bands"):
        bands = None if bands is None else [spelling(name) for name in bands]
    with located("photometry.band_curves"):
        curves = {
            spelling(name): replace(curve, name=spelling(name))
            for name, curve in (band_curves or {}).items()
        }
    data, left_out, notes = select(spelling.apply(photometry), trigger, time_range, bands)
    if len(data) > MOST_ROWS:
        raise InputError(
            f"photometry: a fit takes up to {MOST_ROWS} points, not {len(data)}. Bin them in time, "
            "or cut them with `time_range` and `bands`."
        )
    data = by_kind(data)
    rows = Rows.of(data.mjd - trigger, [curves.get(name, name) for name in data.band.tolist()])
    check_bands(model, rows, data)
    with located("photometry.detection_limit"):
        if isinstance(detection_limit, Mapping):
            detection_limit = {
                str(spelling(name)): as_number(x, "a limit") for name, x in detection_limit.items()
            }
        elif detection_limit is not None:
            detection_limit = as_number(detection_limit, "the limit")
        limits = detection_limits(data, detection_limit)

    if file_priors:
        typed = priors.describe() if isinstance(priors, Priors) else priors
        priors, file_notes = merge_priors(file_priors, typed, model, rows)
        notes += file_notes
    stated, ties_redshift = split_priors(priors)
    with located("systematics"):
        bound_systematics = bind_systematics(
            systematics, stated, rows.time, rows.names, time_range, rows.band
        )
    parameters = resolve_parameters(stated, ties_redshift, model, rows, bound_systematics)
    if doubt := open_systems(data):
        # A user's function may be written for the magnitudes as they are.
        if model.is_physical:
            raise InputError(doubt)
        notes.append(Finding("warning", doubt))
    with located("model"):
        bound = model.bind(rows, parameters.model_ranges)
    check_reach(model, rows, data, parameters.ranges)

    with located("systematics"):
        correlations = tuple(
            bind_correlation(group, rows, parameters.ranges)
            for group in bound_systematics.correlated
        )

    example = dict.fromkeys(parameters.ranges, np.float64(1))
    likelihood = PhotometryLikelihood.of(
        data,
        bound,
        bound_systematics.sigma,
        correlations,
        limits,
        error.form,
        error.inflate,
        example,
    )
    term = PhotometryTerm(
        data, left_out, trigger, rows, model, parameters.model_ranges, bound_systematics, likelihood
    )
    term.check_errors()
    notes += [Finding("note", text) for text in photometry.notes]
    if (np.isfinite(limits) & data.is_flux).any():
        text = (
            "The detection limit does not apply to rows given as fluxes, which it did not select."
        )
        notes.append(Finding("note", text))
    if re.fullmatch(r"\d{4}-\d\d-\d\d", str(trigger_time).strip()):
        text = f"The trigger, {trigger_time}, has no time of day, and is taken as midnight UTC."
        notes.append(Finding("warning", text))
    notes += parameters.notes + term.notes(error)
    record = {
        "photometry": {
            "source": photometry.source,
            "trigger_time": trigger,
            "time_range": time_range and list(time_range),
            "bands": list(dict.fromkeys(rows.names)),
            "band_names": {str(name): str(x) for name, x in (band_names or {}).items()},
            "band_curves": {str(name): _describe(curve) for name, curve in curves.items()},
            "detection_limit": detection_limit,
            "points": len(data),
            "points_left_out": len(left_out),
            "checksum_of_points": checksum_of(data.to_csv().encode()),
        },
        "model": model.describe(),
        "priors": parameters.describe(),
        "model_error": error.describe(),
        "systematics": {
            "description": bound_systematics.description,
            "fixed": bound_systematics.fixed_sigma,
            "groups": {
                group.name: {"bands": list(group.bands), "node_times": group.times.tolist()}
                for group in bound_systematics.groups
            },
        },
    }
    problem = Problem(
        parameters.priors,
        [term],
        parameters.derivations,
        parameters.domain,
        notes,
        record,
        coordinates=LogSpacing.of(parameters.priors, model.log_spaced()),
        natural_edges=_floors(bound_systematics, parameters.priors),
    )
    return problem if error.frozen is False else _frozen(problem, term, error)


def _floors(systematics: Systematics, priors: Priors) -> dict[str, list[float]]:
    """A smooth error's least size is a belief that data cannot refute; it must not be lowered."""
    smooth = {bands for group in systematics.correlated for bands in group.blocks}
    sizes = (x for group in systematics.groups if group.bands in smooth for x in group.parameters)
    return {name: [priors.sampled[name].minimum] for name in sizes if name in priors.sampled}


def _frozen(problem: Problem, term: PhotometryTerm, error: ModelError) -> Problem:
    if isinstance(error.frozen, Mapping):
        # The systematics play no part in the model's error, so the point need not give them.
        sampled = [x for x in problem.priors.sampled if x in term.systematics.parameters]
        spare = {name: problem.priors.support(name)[0] for name in sampled}
        point = problem.frozen_point(spare | dict(error.frozen))
        point = {name: value for name, value in point.items() if name not in spare}
    else:
        point = best_fit(problem)
    frozen = {**error.describe(), "frozen": {name: float(x) for name, x in point.items()}}
    record = {**problem.record, "model_error": frozen}
    return replace(problem, terms=[term.frozen_at(point)], record=record)


def _describe(curve: Band) -> dict[str, str]:
    content = curve.wavelength.tobytes() + curve.weight.tobytes()
    return {"source": curve.source, "checksum": checksum_of(content)}
