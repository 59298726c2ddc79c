"""The keys of a spec for spectra or per-band light curves."""

from typing import Annotated, Any, Literal

from pydantic import Field

from askance.run.train.spec import Ends, Paths, Transient

_Axis = Annotated[int, Field(ge=2, le=10_000)] | Annotated[list[float], Field(min_length=2)]


class LightCurveSpec(Transient):
    kind: Literal["light_curves"] = "light_curves"
    simulations: Paths | dict[str, Any] | None = Field(
        None, description="a file, a folder or a pattern, or a list"
    )
    saturating: Paths = Field([], description="a list of parameters")
    units: dict[Literal["times", "wavelengths", "flux"], str] = Field(
        {}, description="pairs, as in {times: day, wavelengths: Angstrom, flux: mJy at 10 pc}"
    )
    file_names: str | None = Field(None, description='a pattern, as in "lc_{mej}_{vej}.dat"')
    viewing_angle: str | None = Field(None, description="the name of a parameter")
    drop_invalid: bool = Field(False, description="true or false")
    time_spacing: Literal["linear", "log"] | None = Field(None, description="linear or log")
    wavelength_range: Ends | None = Field(
        None, description="two wavelengths in Angstrom, as in [1400, 56000]"
    )
    bands: Paths | None = Field(None, min_length=1, description="a list of band names")
    band_names: dict[str, str] = Field({}, description="pairs, as in {g: ps1::g}")
    times: _Axis | None = Field(
        None, description="a list of days, or how many to spread over `time_range`"
    )
    wavelengths: _Axis | None = Field(
        None, description="a list in Angstrom, or how many to spread over `wavelength_range`"
    )
