"""What both messengers read alike under a simulated run's `truth`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from askance.errors import InputError
from askance.run.loading import SIMULATION_KEYS
from askance.run.truth import Truth

_MESSENGER_OF = {"simulations": "photometry", "distortion": "photometry", "snr": "strain"}


class TruthKeys(NamedTuple):
    """`given` are the parameters' values. With `is_own`, the fitted model is the true one."""

    given: Mapping[str, float]
    is_own: bool
    has_systematics: bool

    @classmethod
    def of(cls, truth: Mapping[str, Any], messenger: str) -> "TruthKeys":
        if "file" in truth:
            raise InputError(
                "truth.file: this is for forecasts. Simulated data need the true parameters, so "
                "give `truth.model` or `truth.training`."
            )
        for key in truth:
            if _MESSENGER_OF.get(key, messenger) != messenger:
                raise InputError(f"truth.{key}: this key is for {_MESSENGER_OF[key]}.")
        if "model" in truth and "training" in truth:
            raise InputError("truth: give a second `model` or a `training` spec, but not both.")
        is_own = "model" not in truth and "training" not in truth
        if not isinstance(has_systematics := truth.get("systematics", is_own), bool):
            raise InputError("truth.systematics: give true or false. Their size is the run's.")
        values = {k: x for k, x in truth.items() if k not in ("model", *SIMULATION_KEYS)}
        return cls(Truth(values).point, is_own, has_systematics)
