"""The error settings that a campaign fits side by side."""

from pathlib import Path
from typing import Any

from askance.errors import InputError, located, suggest
from askance.files import named_path
from askance.run.schema import RunFile, place, validated
from askance.run.yaml_file import read_yaml

SETTING_KEYS = ("model_error", "systematics", "priors")


def settings_of(run: RunFile, path: Path) -> dict[str, dict[str, Any]]:
    """By label. A file of systematics is read here, so that each setting is complete in itself."""
    settings = {}
    for label, given in (run.coverage or {"the run's own": {}}).items():
        with located(f"{place(path, ['coverage', label])}: coverage.{label}"):
            if unknown := [key for key in given if key not in SETTING_KEYS]:
                raise InputError(f"unknown key {unknown[0]!r}. {suggest(unknown[0], SETTING_KEYS)}")
            checked = validated(RunFile, {"model": run.model, **given}, None)
            if "file" in given.get("priors", {}):
                raise InputError("priors: only the run's own priors can name a file.")
            settings[label] = setting = {x: getattr(checked, x) for x in SETTING_KEYS if x in given}
            if isinstance(file := setting.get("systematics"), str):
                setting["systematics"] = read_yaml(path.parent / named_path(file))
    return settings
