"""A run file becomes a Problem."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from askance.errors import InputError, located
from askance.files import checksum, named_path
from askance.run.models import check_name
from askance.run.placing import placed
from askance.run.schema import PhotometrySection, RunFile, read_run_file
from askance.run.yaml_file import read_yaml

if TYPE_CHECKING:
    from askance.inference.problem import Problem
    from askance.lightcurve.catalogue import ModelLike
    from askance.lightcurve.photometry import Photometry
    from askance.run.truth import Truth

Finder = Callable[[str], Path]
# Keys under `truth` that say how data are simulated, and are not parameters.
SIMULATION_KEYS = ("training", "simulations", "distortion", "systematics", "snr")


def load_run(path: str | Path) -> "Problem":
    """Read and check everything that a run file names. Its paths are relative to it."""
    path = Path(path)
    run = checked_run_file(path)
    with placed(path, run):
        return _build(run, path.parent, {path.name: path})


def checked_run_file(path: Path) -> RunFile:
    """With the slips refused that need no JAX to find: keys, missing data, a misspelt model."""
    run = read_run_file(path)
    models = run.model if isinstance(run.model, dict) else {"": run.model}
    with placed(path, run):
        for key, name in run.data_files():
            with located(key):
                existing_file(path.parent, name)
        for label, name in models.items():
            with located(f"model: {label}" if label else "model"):
                check_name(name, path.parent, "lightcurve" if run.photometry else "gw")
    return run


def existing_file(folder: Path, name: object) -> Path:
    path = folder / named_path(str(name))
    if not path.is_file():
        raise InputError(f"there is no file {path}. Paths are relative to the run file.")
    return path


def _build(run: RunFile, folder: Path, inputs: dict[str, Path]) -> "Problem":
    from askance.run.truth import KnownProblem

    def find(name: object) -> Path:
        path = inputs[str(name)] = existing_file(folder, name)
        return path

    settings, from_files = fit_settings(run, find)
    truth = _truth(run, folder, find) if run.truth else None
    if run.photometry:
        problem = _photometry_problem(run, folder, find, settings | {"file_priors": from_files})
    else:
        settings["priors"] = from_files | settings["priors"]
        problem = _strain_problem(run, folder, find, settings, truth)
    # Only now, so that a file which is too large is refused unread.
    problem = replace(problem, inputs={name: checksum(x) for name, x in inputs.items()})
    return KnownProblem.of(problem, truth) if truth else problem


def fit_settings(run: RunFile, find: Finder) -> tuple[dict[str, Any], dict[str, Any]]:
    """`priors`, `model_error` and `systematics`; and the entries of the `.prior` files."""
    priors, systematics = dict(run.priors), run.systematics
    with located("priors.file"):
        from_files = _file_priors(priors.pop("file"), priors, find) if "file" in priors else {}
    if isinstance(systematics, str):
        with located("systematics"):
            systematics = read_yaml(find(systematics))
    settings = {"priors": priors, "model_error": run.model_error, "systematics": systematics}
    return settings, from_files


def _file_priors(files: object, typed: dict[str, Any], find: Finder) -> dict[str, Any]:
    """The entries of one `.prior` file or several. Where files differ, the run must decide."""
    from askance.inference.prior_text import read_prior_file

    names = files if isinstance(files, list) else [files]
    if not names or any(name is None or isinstance(name, dict | list) for name in names):
        raise InputError("give the path of a .prior file, or a list of them.")
    entries: dict[str, Any] = {}
    disputed: list[str] = []
    for name in names:
        for key, entry in read_prior_file(find(str(name))).items():
            if entries.setdefault(key, entry) != entry and key not in (*typed, *disputed):
                disputed.append(key)
    if disputed:
        raise InputError(
            f"the files differ on {', '.join(disputed)}. Say which prior holds, under `priors`."
        )
    return entries


def _truth(run: RunFile, folder: Path, find: Finder) -> "Truth":
    from askance.gw.data.strain_file import read_strain
    from askance.gw.waveform.catalogue import load_binary_model
    from askance.lightcurve.catalogue import load_model
    from askance.lightcurve.photometry_file import read_photometry
    from askance.run.truth import Truth

    point = dict(run.truth)
    model: Any = None
    signal: Any = None
    for key in SIMULATION_KEYS:
        if key in point:
            raise _only_for_simulations(f"truth.{key}")
    if "model" in point:
        with located("truth.model"):
            model = (load_model if run.photometry else load_binary_model)(
                point.pop("model"), folder
            )
    if "file" in point:
        with located("truth.file"):
            files = point.pop("file")
            if run.photometry:
                signal = read_photometry(find(files), trigger_time=run.photometry.trigger_time)
            elif isinstance(files, dict):
                signal = {name: read_strain(find(file), name) for name, file in files.items()}
            else:
                raise InputError("give a file for each detector, as in {H1: signal.txt}.")
    return Truth(point, model, signal)


def _strain_problem(
    run: RunFile, folder: Path, find: Finder, settings: dict, truth: "Truth | None"
) -> "Problem":
    from askance.gw.problem import strain_problem
    from askance.gw.waveform.catalogue import load_binary_model
    from askance.run.design_run import injected_segment
    from askance.run.strain import load_calibration, load_segment

    assert run.strain
    with located("model"):
        model = load_binary_model(run.model, folder)
    settings = settings | {"calibration": load_calibration(run.strain, find)}
    if run.strain.files or run.strain.event or not (run.strain.psd or run.strain.asd):
        return strain_problem(load_segment(run.strain, find), model, **settings)
    if truth is None:
        raise InputError(
            "strain: give `files` for each detector, or an `event`; or, to simulate a signal under "
            "these noise curves, a `truth`."
        )
    given = settings["priors"], settings["calibration"]
    return strain_problem(
        injected_segment(run.strain, find, truth, model, *given), model, **settings
    )


def _photometry_problem(run: RunFile, folder: Path, find: Finder, settings: dict) -> "Problem":
    from askance.lightcurve.catalogue import load_model
    from askance.run.photometry_files import section_photometry

    section = run.photometry
    assert section
    for key in ("survey", "noise"):
        if getattr(section, key) is not None:
            raise _only_for_simulations(f"photometry.{key}")
    photometry = section_photometry(section, find)
    with located("model"):
        model = load_model(run.model, folder)
    return section_problem(section, photometry, model, find, settings)


def _only_for_simulations(key: str) -> InputError:
    return InputError(
        f"{key}: this says how to simulate data. `askance simulate` writes them, with a run file "
        "to fit."
    )


def section_problem(
    section: PhotometrySection,
    photometry: "Photometry",
    model: "ModelLike",
    find: Finder,
    settings: dict,
) -> "Problem":
    from askance.lightcurve.problem import photometry_problem
    from askance.run.photometry_files import section_curves

    return photometry_problem(
        photometry,
        model,
        trigger_time=section.trigger_time,
        time_range=tuple(section.time_range) if section.time_range else None,  # type: ignore[arg-type]
        bands=section.bands,
        band_names=section.band_names,
        band_curves=section_curves(section, find),
        detection_limit=section.detection_limit,
        **settings,
    )
