"""Saying how a file is understood."""

import csv
import io
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from askance.code_cache import cache_compiled_code
from askance.errors import InputError, located
from askance.run.yaml_file import read_yaml

if TYPE_CHECKING:
    from askance.gw.waveform.model import BinaryModel
    from askance.lightcurve.surrogate_model import SurrogateModel

_FOR_SIMULATIONS = "To see how simulations are read, show a spec with the line `simulations: {}`."


def describe_file(path: Path, as_csv: bool) -> str:
    if path.is_dir() and not any((path / x).exists() for x in ("result.nc", ".checkpoints")):
        raise InputError(f"{path} holds no result.nc. {_FOR_SIMULATIONS.format(path)}")
    if path.is_dir() or (path.suffix == ".nc" and path.is_file()):
        return _result(path, as_csv)
    if path.suffix.lower() in (".yaml", ".yml"):
        return _run_file(path, as_csv)
    import h5py

    from askance.gw.data.strain_file import describe_strain, is_strain_file

    if is_strain_file(path):
        if as_csv:
            raise InputError("--csv is for photometry and results, not for strain.")
        return describe_strain(path)
    is_name = not path.exists() and str(path).isidentifier()
    if is_name or h5py.is_hdf5(path):
        if as_csv:
            raise InputError("--csv is for photometry and results, not for a surrogate.")
        from askance.surrogate.storage import NotSurrogate

        try:
            return _surrogate(path)
        except NotSurrogate as error:
            raise InputError(f"{error} {_FOR_SIMULATIONS.format(path)}") from None
    from askance.run.showing_photometry import describe_photometry

    return describe_photometry(path, as_csv)


def _run_file(path: Path, as_csv: bool) -> str:
    """Its photometry needs no model, so that the keys for reading can be settled first."""
    from askance.report.text import problem_text
    from askance.run.loading import checked_run_file, load_run

    settings = read_yaml(path)
    has_files = isinstance(section := settings.get("photometry"), dict) and "file" in section
    if as_csv and not has_files:
        raise InputError("--csv is for photometry and results, and this file names no photometry.")
    if not as_csv and settings.keys() & {"simulations", "simulator"}:
        return _training_spec(path)
    has_model = not as_csv and not (has_files and settings.keys() == {"photometry"})
    if has_model:
        checked_run_file(path)
        cache_compiled_code()
    if not has_files:
        return problem_text(load_run(path))
    from askance.run.showing_photometry import describe_section

    text = describe_section(path, settings, as_csv)
    if not has_model:
        return text
    problem = load_run(path)
    # The notes on reading are already above.
    said = tuple(line for line in text.split("\n") if line.endswith("."))
    notes = [x for x in problem.notes if x.level != "note" or not x.text.endswith(said)]
    return f"{text}\n\n{problem_text(replace(problem, notes=notes))}"


def _training_spec(path: Path) -> str:
    from askance.run.train.light_curves.spec import LightCurveSpec
    from askance.run.training import read_spec

    kind, spec = read_spec(path, path.stem)
    if not (isinstance(spec, LightCurveSpec) and spec.simulations):
        return f"{path}: a spec for training {kind}, whose keys are in order. Nothing was run."
    from askance.lightcurve.spectral.colours import colours_of
    from askance.report.text import finding_lines, table
    from askance.run.train.light_curves.sources import library_of
    from askance.run.train.simulator import Job

    with located(path):
        library, findings = library_of(spec, Job(path.parent))
    axes = {**dict(zip(library.names, library.parameters.T, strict=True)), "days": library.times}
    rows = [(k, f"{len(set(x))} values, {x.min():.6g} to {x.max():.6g}") for k, x in axes.items()]
    rows.append(("spectrum", colours_of(library).describe()))
    heading = f"{path}: {len(set(library.simulation))} simulations in {len(library)} rows"
    return "\n".join([heading, "", table(rows), "", *finding_lines(findings), *library.notes])


def _surrogate(path: Path) -> str:
    from askance.gw.waveform.model import BinaryModel
    from askance.run.models import load_model

    model = load_model(path if path.exists() else str(path))
    return _waveforms(model) if isinstance(model, BinaryModel) else _light_curves(model)


def _waveforms(model: "BinaryModel") -> str:
    from askance.gw.waveform.axes import LOWEST_ORBITAL_FREQUENCY, MODES, SOLAR_MASS, TIMES
    from askance.report.text import table

    lowest = LOWEST_ORBITAL_FREQUENCY / (math.pi * SOLAR_MASS)  # Hz at one solar mass
    rows = [(name, f"{low:.6g} to {high:.6g}") for name, (low, high) in model.domain.items()]
    rows += [
        ("modes", " ".join(f"({ell},{m})" for ell, m in MODES)),
        ("times", "{:,.0f} to {:,.0f} M from the peak".format(*TIMES)),
        (
            "frequencies",
            f"(2,2) from 20 Hz for a total mass of {math.ceil(lowest / 2) / 10:g} solar masses or "
            "more, in the detector's frame",
        ),
        ("simulations", str(model.about["simulations"])),
        *_credentials(model.about),
    ]
    return f"{model.name}: a surrogate of waveforms from aligned-spin binaries\n\n{table(rows)}"


def _light_curves(model: "SurrogateModel") -> str:
    from askance.report.text import table

    about = model.about
    rows = [
        (name, f"{low:.6g} to {high:.6g}") for name, (low, high) in model.parameter_domain.items()
    ]
    rows += [
        (name, "has no effect" if x is None else f"{x:g}") for name, x in model.constants().items()
    ]
    rows += [
        ("times", "{:g} to {:g} days, in the source's frame".format(*about["time_range"])),
        ("earlier", "flux goes as t^({:g} +- {:g})".format(*about["rise"])),
        ("later", "flux goes as t^({:g} +- {:g})".format(*about["decline"])),
        ("spectrum", model.spectral_range()),
        *_credentials(about),
    ]
    return f"{model.name}: a surrogate of light curves\n\n{table(rows)}"


def _credentials(about: Mapping[str, Any]) -> list[tuple[str, str]]:
    """What training recorded."""
    rows = [("method", about["method"])] if "method" in about else []
    rows += [(level, text) for level, text in about.get("findings", [])]
    return [*rows, ("cite", about["cite"] or "not stated")]


def _result(path: Path, as_csv: bool) -> str:
    from askance.inference.result_file import load_result
    from askance.lightcurve.photometry import FORMULA
    from askance.report.text import result_text

    result = load_result(path)
    if not as_csv:
        return result_text(result)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(FORMULA.sub("'", name) for name in result.samples)
    writer.writerows(zip(*(x.tolist() for x in result.samples.values()), strict=True))
    return text.getvalue()
