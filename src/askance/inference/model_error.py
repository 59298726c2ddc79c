"""How a model's own error enters a likelihood."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from askance.errors import InputError, suggest
from askance.inference.expressions import as_number, quoted

FORMS = ("correlated", "diagonal", "none")


@dataclass(frozen=True)
class ModelError:
    """`frozen` is True for the best fit, or a parameter point. `inflate` multiplies the error."""

    form: str = "correlated"
    frozen: bool | Mapping[str, float] = False
    inflate: float = 1.0

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise InputError(f"unknown form {quoted(self.form)}. {suggest(str(self.form), FORMS)}")
        if not isinstance(self.frozen, bool | Mapping):
            raise InputError("frozen must be true, false, or parameters with their values.")
        if not 0 < self.inflate < math.inf:
            raise InputError("inflate must be above 0. For no model error, use `form: none`.")
        if self.form == "none" and (self.frozen is not False or self.inflate != 1):
            raise InputError("with `form: none` there is no error to freeze or inflate.")

    @classmethod
    def of(cls, setting: "ModelError | str | Mapping[str, Any]") -> "ModelError":
        """From what a run file's `model_error` may hold."""
        if isinstance(setting, ModelError):
            return setting
        if not isinstance(setting, Mapping):
            return cls(setting)
        keys = list(cls.__dataclass_fields__)
        for key in setting:
            if key == "channels":
                raise InputError("`channels` is for waveforms; a light curve's error has none.")
            if key not in keys:
                raise InputError(f"unknown key {quoted(key)}. {suggest(str(key), keys)}")
        return cls(**{**setting, "inflate": as_number(setting.get("inflate", 1), "inflate")})

    def describe(self) -> dict[str, Any]:
        return asdict(self)
