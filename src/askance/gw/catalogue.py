"""Finding a waveform model by name."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from askance.errors import InputError, suggest

if TYPE_CHECKING:
    from askance.gw.model import BinaryModel

BUILT_IN = {path.stem: path for path in (Path(__file__).parent / "builtin").glob("*.h5")}


def load_binary_model(model: Any, folder: Path = Path()) -> "BinaryModel":
    """A built-in name, or a surrogate file whose path is relative to `folder`."""
    from askance.gw.model import BinaryModel

    if isinstance(model, BinaryModel):
        return model
    if isinstance(model, str) and model in BUILT_IN:
        return _built_in(model)
    if isinstance(model, str | Path) and (folder / model).is_file():
        return BinaryModel.read(folder / model)
    raise InputError(
        f"strain needs a built-in waveform or the file of one, not {model!r}. "
        + suggest(str(model), BUILT_IN)
    )


@cache
def _built_in(name: str) -> "BinaryModel":
    return load_binary_model(BUILT_IN[name])
