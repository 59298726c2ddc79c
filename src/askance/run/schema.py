"""The keys of a run file. Nothing here needs JAX, so a mistyped file is answered at once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from askance.errors import InputError, suggest
from askance.lightcurve.reading.keys import ReadingKeys
from askance.run.yaml_file import line_of, read_yaml

_Names = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]


def _unquoted(value: Any) -> Any:
    """A number in quotes is a number, and not the name of a file."""
    is_number = isinstance(value, str) and re.fullmatch(r"\s*-?\d*\.?\d+\s*", value)
    return float(value) if is_number else value


class Section(BaseModel):
    """Each field's description is what an error message says it must be."""

    model_config = ConfigDict(extra="forbid", strict=True)


S = TypeVar("S", bound=Section)


class PhotometryFile(Section, ReadingKeys):
    """An entry in a list of files."""

    file: str = Field(description="the path of a photometry table")
    band_names: dict[str, str] | None = Field(None, description="pairs, as in {g: ps1::g}")


class PhotometrySection(Section, ReadingKeys):
    file: str | Annotated[list[str | dict[str, Any]], Field(min_length=1)] | None = Field(
        None, description="the path of a photometry table, or a list of paths or of sections"
    )
    survey: dict[str, Any] | None = Field(None, description="a section with `days` and `depths`")
    noise: float | Literal["depths"] | None = Field(
        None, description="an error in magnitudes for every simulated point, or `depths`"
    )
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


class StrainSection(Section):
    files: dict[str, _Names] = Field({}, description="pairs, as in {H1: strain.hdf5}")
    channels: dict[str, str] = Field({}, description="pairs, as in {H1: H1:GDS-CALIB_STRAIN}")
    event: str | None = Field(None, description="the name of an event, as in GW150914")
    detectors: _Names | None = Field(None, min_length=1, description="a list, as in [H1, L1]")
    trigger_time: float | None = Field(None, description="a GPS time")
    duration: float | None = Field(None, description="the seconds to analyse")
    post_trigger: float = Field(1.0, description="the seconds to analyse after the trigger")
    frequency_range: list[float] = Field(
        min_length=2, max_length=2, description="two frequencies in Hz, as in [20, 1024]"
    )
    psd: dict[str, str] = Field({}, description="pairs, as in {H1: psd.txt}")
    asd: dict[str, str] = Field({}, description="pairs, as in {H1: asd.txt}")
    domain: Literal["frequency", "time"] = Field("frequency", description="frequency or time")
    window: list[float] | None = Field(
        None, min_length=2, max_length=2, description="seconds about the trigger, as in [-0.8, 0.2]"
    )
    sky: list[float] | None = Field(
        None, min_length=2, max_length=2, description="ra and dec in radians, as in [1.95, -1.27]"
    )
    calibration: dict[str, str] = Field({}, description="pairs, as in {H1: envelope.txt}")


_SECTIONS: dict[str, type[Section]] = {"photometry": PhotometrySection, "strain": StrainSection}


class RunFile(Section):
    photometry: PhotometrySection | None = Field(
        None, description="a section with `file` and `trigger_time`"
    )
    strain: StrainSection | None = Field(None, description="a section with `files` or `event`")
    model: str | dict[str, str] = Field(
        description="a built-in name, a surrogate file, `file.py:function`, or named components"
    )
    priors: dict[str, Any] = Field({}, description="lines of `parameter: prior`")
    model_error: str | dict[str, Any] = Field(
        "correlated", description="correlated, diagonal, none, or a section with `form`"
    )
    systematics: Annotated[float | str | dict[str, Any], BeforeValidator(_unquoted)] = Field(
        None,  # type: ignore[assignment]  # it may be left out, but not left blank
        description="a number of magnitudes, the path of a YAML file, or that YAML inline",
    )
    truth: dict[str, Any] = Field(
        {},
        min_length=1,
        description="lines of `parameter: value`, with a second `model` or a `file` if wanted",
    )
    coverage: dict[str, dict[str, Any]] = Field(
        {}, min_length=1, description="named settings, as in {plain: {model_error: none}}"
    )

    def data_files(self) -> Iterator[tuple[str, str]]:
        """Each file of photometry or strain that a fit reads, after its key."""
        if self.photometry and (given := self.photometry.file):
            for entry in given if isinstance(given, list) else [given]:
                if isinstance(name := entry.get("file") if isinstance(entry, dict) else entry, str):
                    yield "photometry.file", name
        if self.strain and not self.strain.event:
            for detector in self.strain.detectors or self.strain.files:
                for name in self.strain.files.get(detector, ()):
                    yield f"strain.files.{detector}", name


def read_run_file(path: Path) -> RunFile:
    wanted = "a run file. Give a YAML file that names the data, the model and the priors"
    run = validated(RunFile, read_yaml(path, wanted), path)
    if bool(run.photometry) == bool(run.strain):
        raise InputError(f"{path}: give one section of data, `photometry` or `strain`.")
    if run.photometry and run.photometry.file is None and run.photometry.survey is None:
        raise InputError(
            f"{place(path, ['photometry'])}: photometry.file: this key is missing. Give the path "
            "of a photometry table."
        )
    return run


def validated(kind: type[S], settings: Mapping[str, Any], path: Path | None) -> S:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the spelling is the cause.
        fault = min(error.errors(), key=lambda x: x["type"] != "extra_forbidden")
    keys, fields = [str(key) for key in fault["loc"]], kind.model_fields
    if keys[0] in fields and keys[0] in _SECTIONS and keys[1:]:
        keys, fields = keys[:2], _SECTIONS[keys[0]].model_fields
    else:
        keys = keys[:1]
    if keys[-1] not in fields:
        problem = f"unknown key. {suggest(keys[-1], fields)}"
    elif fault["type"] == "missing":
        problem = f"this key is missing. Give {fields[keys[-1]].description}."
    else:
        problem = f"this must be {fields[keys[-1]].description}."
    where = f"{place(path, keys)}: " if path else ""
    raise InputError(f"{where}{'.'.join(keys)}: {problem}")


def place(path: Path, keys: Sequence[str]) -> str:
    line = line_of(path, keys)
    return f"{path}, line {line}" if line else str(path)
