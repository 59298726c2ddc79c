"""The keys of a spec for spectra or per-band light curves."""

from typing import Literal

from pydantic import Field

from askance.run.train.spec import Paths, Transient


class LightCurveSpec(Transient):
    kind: Literal["light_curves"] = "light_curves"
    simulations: Paths | None = Field(None, description="a file, a folder or a pattern, or a list")
    saturating: Paths = Field([], description="a list of parameters")
