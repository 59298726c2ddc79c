"""Simulated photometry as files that `askance fit` reads."""

import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml

from askance.errors import InputError
from askance.files import named_path, replacing
from askance.lightcurve.catalogue import BUILT_IN
from askance.lightcurve.model import LightCurveModel
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.spectral.model import SpectralModel
from askance.run.schema import RunFile

DATA, MODEL = "photometry.csv", "model.h5"


def write_run(
    out: Path,
    run: RunFile,
    folder: Path,
    data: Photometry,
    trigger_mjd: float,
    curves: Mapping[str, str],
    held_out: LightCurveModel | None,
    truth: Mapping[str, float],
    comment: str,
) -> None:
    """`data` are already cut and renamed. Files that `run` names, from `folder`, stay in place."""

    def located(name: object) -> str:
        return str((folder / named_path(str(name))).resolve())

    def model(entry: str) -> str:
        return entry if entry in BUILT_IN else located(entry)

    assert run.photometry
    if (data.mag <= 0).any():
        raise InputError("truth: the source is brighter than magnitude 0. Check its distance.")
    photometry: dict[str, Any] = {"file": DATA, "trigger_time": float(trigger_mjd)}
    if run.photometry.time_range:
        photometry["time_range"] = run.photometry.time_range
    if curves:
        photometry["band_curves"] = _each(curves, located)
    settings: dict[str, Any] = {"photometry": photometry} | run.model_dump(
        include={"model", "priors", "model_error", "systematics"}, exclude_unset=True
    )
    settings |= {"model": _each(run.model, model)}
    if "file" in run.priors:
        settings["priors"]["file"] = _each(run.priors["file"], located)
    if isinstance(run.systematics, str) and Path(located(run.systematics)).is_file():
        settings |= {"systematics": located(run.systematics)}
    if truth:
        settings["truth"] = dict(truth)

    out.mkdir(parents=True, exist_ok=True)
    if isinstance(held_out, SpectralModel):
        held_out.surrogate.save(out / MODEL, {})
        settings |= {"model": MODEL}
    heading = textwrap.fill(comment, 100, initial_indent="# ", subsequent_indent="# ")
    text = f"{heading}\n{yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)}"
    for name, content in ((DATA, data.to_csv()), ("run.yaml", text)):
        with replacing(out / name) as draft:
            draft.write_text(content, encoding="utf-8")


def _each(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: change(x) for key, x in value.items()}
    return [change(x) for x in value] if isinstance(value, list) else change(value)
