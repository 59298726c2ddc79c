"""The run file's keys that say what a table of photometry leaves unsaid."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_SYSTEMS = {"ab": "AB", "vega": "Vega"}


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


_System = Annotated[Literal["AB", "Vega"], BeforeValidator(lambda x: _SYSTEMS.get(str(x).lower()))]
_Headings = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
_Cells = Annotated[list[str | float | bool], BeforeValidator(_listed), Field(min_length=1)]
_Unit = Annotated[str, BeforeValidator(str)]


class ReadingKeys(BaseModel):
    """Each field's description is what an error message says it must be."""

    model_config = ConfigDict(extra="forbid", strict=True)

    sheet: str | None = Field(None, description="the name of a workbook's sheet, in quotes")
    columns: dict[str, _Headings] | None = Field(
        None, description="pairs, as in {time: Epoch, ignore: [remark]}"
    )
    keep_rows: dict[str, _Cells] | None = Field(
        None, description="pairs, as in {procstatus: [0, 56]}"
    )
    time_format: Literal["mjd", "jd", "days", "hours", "minutes", "seconds"] | None = Field(
        None, description="mjd, jd, or days, hours, minutes or seconds since the trigger"
    )
    single_band: str | None = Field(None, description="a band's name, as in X-ray-0.3-10keV")
    frequency_unit: _Unit | None = Field(None, description="a unit, such as GHz or keV")
    flux_unit: _Unit | None = Field(None, description="a unit, such as mJy or erg/s/cm2")
    magnitude_system: _System | dict[str, _System] | None = Field(
        None, description="AB, Vega, or pairs, as in {J: Vega, remaining: AB}"
    )
    limit_error: float | Literal["blank"] | None = Field(
        None, description="the error that marks an upper limit, such as -9, 9999 or blank"
    )
    limit_sigma: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="a significance, such as 3 or 5"
    )
    repeats: Literal["keep", "drop"] | None = Field(None, description="keep or drop")

    def given(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in ReadingKeys.model_fields}
        return {name: value for name, value in values.items() if value is not None}
