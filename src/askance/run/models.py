"""Finding a model of either messenger. A misspelt name is refused before JAX is imported."""

from pathlib import Path
from typing import Any

from askance.errors import InputError, suggest

# Each built-in model, and the package of its messenger.
_BUILT_IN = {x.stem: x.parts[-3] for x in sorted(Path(__file__).parents[1].glob("*/builtin/*.h5"))}


def load_model(model: Any, folder: Path = Path()) -> Any:
    """A built-in name, a surrogate file, `file.py:function`, a function, or named components.

    Paths are relative to `folder`.
    """
    if isinstance(model, str | Path):
        check_name(str(model), folder)
        if _gives_waveforms(str(model), folder):
            from askance.gw.waveform.catalogue import load_binary_model

            return load_binary_model(model, folder)
    from askance.lightcurve import catalogue

    return catalogue.load_model(model, folder)


def check_name(name: str, folder: Path, package: str | None = None) -> None:
    """Refuse a bare word that is no model and no file. The models of `package` are offered."""
    if name.isidentifier() and name not in _BUILT_IN and not (folder / name).is_file():
        offered = [x for x, home in _BUILT_IN.items() if package in (None, home)]
        raise InputError(
            f"{name!r} is not a built-in model, a surrogate file or `file.py:function`. "
            + suggest(name, offered)
        )


def _gives_waveforms(name: str, folder: Path) -> bool:
    from askance.surrogate.storage import WAVEFORMS, kind_of

    if name in _BUILT_IN:
        return _BUILT_IN[name] == "gw"
    path = folder / name
    return path.is_file() and path.suffix != ".py" and kind_of(path) == WAVEFORMS
