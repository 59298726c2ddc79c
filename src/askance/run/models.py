"""Finding a model of either messenger."""

from pathlib import Path
from typing import Any

from askance.errors import InputError, suggest
from askance.gw.waveform import catalogue as waveforms
from askance.lightcurve import catalogue as light_curves
from askance.surrogate.storage import WAVEFORMS, kind_of


def load_model(model: Any, folder: Path = Path()) -> Any:
    """A built-in name, a surrogate file, `file.py:function`, a function, or named components.

    Paths are relative to `folder`.
    """
    if isinstance(model, str | Path) and str(model) not in light_curves.BUILT_IN:
        is_file = (folder / model).is_file() and Path(model).suffix != ".py"
        if model in waveforms.BUILT_IN or (is_file and kind_of(folder / model) == WAVEFORMS):
            return waveforms.load_binary_model(model, folder)
        if not is_file and str(model).isidentifier():
            known = [*light_curves.BUILT_IN, *waveforms.BUILT_IN]
            raise InputError(
                f"{str(model)!r} is not a built-in model. {suggest(str(model), known)}"
            )
    return light_curves.load_model(model, folder)
