"""The keys of a training spec for waveforms."""

from typing import Literal

from pydantic import Field

from askance.run.train.spec import Paths, Spec


class WaveformSpec(Spec):
    kind: Literal["waveforms"]
    simulations: Paths | None = Field(
        None, min_length=1, description="a file, a folder or a glob, or a list of them"
    )
    leave_out: Paths = Field(
        [], description="a list of names or globs of files, as in [*_Lev2.npz]"
    )
    base: str | None = Field(
        "aligned_bbh", description="a built-in waveform, the file of a surrogate, or none"
    )
    remnant: str | None = Field(None, description="the path of an SXS catalogue, as CSV")
    junk: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="the time to drop from each start, in M"
    )
    max_eccentricity: float = Field(0.005, gt=0, le=0.1, description="a number up to 0.1")
