"""Finding a waveform model by name."""

from functools import cache
from pathlib import Path
from typing import Any

from askance.errors import InputError, suggest
from askance.gw.waveform.model import BinaryModel
from askance.inference.user_function import UserFunction

BUILT_IN = {path.stem: path for path in (Path(__file__).parents[1] / "builtin").glob("*.h5")}


def load_binary_model(model: Any, folder: Path = Path()) -> BinaryModel | UserFunction:
    """A built-in name, a surrogate file, `file.py:function` or a function.

    Paths are relative to `folder`.
    """
    if isinstance(model, BinaryModel | UserFunction):
        return model
    if isinstance(model, str) and model in BUILT_IN:
        return built_in(model)
    if function := UserFunction.of(model, folder):
        return function
    if isinstance(model, str | Path) and (folder / model).is_file():
        return BinaryModel.read(folder / model)
    raise InputError(
        f"strain needs a built-in waveform, the file of one or `file.py:function`, not {model!r}. "
        + suggest(str(model), BUILT_IN)
    )


@cache
def built_in(name: str) -> BinaryModel:
    return BinaryModel.read(BUILT_IN[name])
