"""The keys of a run file. Nothing here needs JAX, so a mistyped file is answered at once."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from askance.errors import InputError, suggest
from askance.run.yaml_file import line_of, read_yaml

_Names = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]


class _Section(BaseModel):
    """Each field's description is what an error message says it must be."""

    model_config = ConfigDict(extra="forbid", strict=True)


class PhotometrySection(_Section):
    file: str = Field(description="the path of a photometry table")
    trigger_time: float | str | datetime | date = Field(description="an MJD or an ISO time")
    time_range: list[float] | None = Field(
        None, min_length=2, max_length=2, description="two times in days, as in [0.3, 10]"
    )
    bands: _Names | None = Field(None, min_length=1, description="a list of band names")
    band_names: dict[str, str] | None = Field(None, description="pairs, as in {g: ps1::g}")
    band_curves: dict[str, str] | None = Field(None, description="pairs, as in {mine: curve.txt}")
    detection_limit: float | dict[str, float] | None = Field(
        None, description="one magnitude, or one for each band"
    )


class RunFile(_Section):
    photometry: PhotometrySection = Field(description="a section with `file` and `trigger_time`")
    model: str | dict[str, str] = Field(
        description="a built-in name, a surrogate file, `file.py:function`, or named components"
    )
    priors: dict[str, Any] = Field({}, description="lines of `parameter: prior`")
    model_error: str | dict[str, Any] = Field(
        "correlated", description="correlated, diagonal, none, or a section with `form`"
    )
    systematics: float | str | dict[str, Any] = Field(
        None,  # type: ignore[assignment]  # it may be left out, but not left blank
        description="a number of magnitudes, the path of a YAML file, or that YAML inline",
    )


def read_run_file(path: Path) -> RunFile:
    settings = read_yaml(path)
    if "strain" in settings:
        raise InputError(
            f"{place(path, ['strain'])}: this version of askance fits photometry only."
        )
    try:
        return RunFile.model_validate(settings)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the spelling is the cause.
        fault = min(error.errors(), key=lambda x: x["type"] != "extra_forbidden")
    keys, section = [str(key) for key in fault["loc"]], RunFile
    if keys[0] == "photometry" and keys[1:]:
        keys, section = keys[:2], PhotometrySection  # type: ignore[assignment]
    else:
        keys = keys[:1]
    fields = section.model_fields
    if keys[-1] not in fields:
        problem = f"unknown key. {suggest(keys[-1], fields)}"
    elif fault["type"] == "missing":
        problem = f"this key is missing. Give {fields[keys[-1]].description}."
    else:
        problem = f"this must be {fields[keys[-1]].description}."
    raise InputError(f"{place(path, keys)}: {'.'.join(keys)}: {problem}")


def place(path: Path, keys: Sequence[str]) -> str:
    line = line_of(path, keys)
    return f"{path}, line {line}" if line else str(path)
