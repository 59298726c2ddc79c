"""How a model's own error enters a likelihood."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from askance.errors import InputError, suggest
from askance.inference.expressions import as_number, quoted
from askance.inference.findings import Finding

FORMS = ("correlated", "diagonal", "none")
CHANNELS = ("content", "clock")


@dataclass(frozen=True)
class ModelError:
    """`frozen` is True for the best fit, or a parameter point. `inflate` multiplies the error.

    `channels` names those of a waveform's errors that count; None is all of them. `directions`
    is the most of its error's leading directions to keep; None is as many as matter.
    """

    form: str = "correlated"
    frozen: bool | Mapping[str, float] = False
    inflate: float = 1.0
    channels: Sequence[str] | None = None
    directions: int | None = None

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise InputError(f"unknown form {quoted(self.form)}. {suggest(str(self.form), FORMS)}")
        if not isinstance(self.frozen, bool | Mapping):
            raise InputError("frozen must be true, false, or parameters with their values.")
        if not 0 < self.inflate < math.inf:
            raise InputError("inflate must be above 0. For no model error, use `form: none`.")
        if self.form == "none" and (self.frozen is not False or self.inflate != 1):
            raise InputError("with `form: none` there is no error to freeze or inflate.")
        if self.channels is not None:
            if self.form == "none":
                raise InputError("with `form: none` there are no channels to choose from.")
            object.__setattr__(self, "channels", known_channels(self.channels))
        if self.directions is not None:
            if self.form != "correlated":
                raise InputError("only `form: correlated` has directions.")
            if type(self.directions) is not int or self.directions < 1:
                raise InputError("directions must be a whole number from 1 up.")

    @classmethod
    def of(cls, setting: "ModelError | str | Mapping[str, Any]") -> "ModelError":
        """From what a run file's `model_error` may hold."""
        if isinstance(setting, ModelError):
            return setting
        if not isinstance(setting, Mapping):
            return cls(setting)
        keys = list(cls.__dataclass_fields__)
        for key in setting:
            if key not in keys:
                raise InputError(f"unknown key {quoted(key)}. {suggest(str(key), keys)}")
        return cls(**{**setting, "inflate": as_number(setting.get("inflate", 1), "inflate")})

    def describe(self) -> dict[str, Any]:
        return {key: x for key, x in asdict(self).items() if x is not None}

    def notes(self) -> list[Finding]:
        notes = []
        if self.inflate != 1:
            text = (
                f"NOT FOR QUOTATION: this is a stress test, with the model's error multiplied by "
                f"{self.inflate:g}."
            )
            notes.append(Finding("alarm", text))
        for channel in set(CHANNELS) - set(self.channels or CHANNELS):
            text = f"The error of the {channel} is ignored, so the intervals may be too narrow."
            notes.append(Finding("warning", text))
        return notes

    def warning(self) -> list[Finding]:
        """About a form that leaves some of a model's stated error out."""
        texts = {
            "none": "The model's error is ignored, so the intervals may be too narrow.",
            "diagonal": "The correlations of the model's error are ignored, so the intervals may "
            "be too narrow.",
        }
        return [Finding("warning", texts[self.form])] if self.form in texts else []


def known_channels(channels: Any) -> list[str]:
    listed = list(channels) if isinstance(channels, list | tuple) else [channels]
    if not listed or any(channel not in CHANNELS for channel in listed):
        raise InputError(f"channels must list one or both of {' and '.join(CHANNELS)}.")
    return [channel for channel in CHANNELS if channel in listed]
