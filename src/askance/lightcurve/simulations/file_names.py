"""Parameters that are written in a file's name."""

import re
from pathlib import Path

from askance.errors import InputError
from askance.lightcurve.simulations.grid import Options
from askance.lightcurve.simulations.library import VIEWING_ANGLE

_UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+(?:\.\d+)?)?"
_NUMBER = rf"[-+]?{_UNSIGNED}"
_WORD = r"(?:log(?:10)?_)?[A-Za-z]+"
# As in mej0.01, mej=0.01, mej_0.01 or T0_5000. POSSIS also writes dyn0.005-0.20-0.20.
_FIELD = re.compile(
    rf"(?:({_WORD}\d?)[=_]|({_WORD}))?({_NUMBER})((?:-{_UNSIGNED})*)(?:_|$)|[A-Za-z]+(?:_|$)"
)
_COUNTERS = ("id", "index", "lc", "model", "run", "sim", "simulation")
_COMPONENTS = {
    "dyn": ("mejdyn", "vej_dyn", "Yedyn"),
    "wind": ("mejwind", "vej_wind", "Yewind"),
}
# NMMA's names for what Kasen and POSSIS write.
_USUAL = {
    "m": ("log10_mej", "log10(m)"),
    "vk": ("log10_vej", "log10(vk)"),
    "Xlan": ("log10_Xlan", "log10(Xlan)"),
    "mej": ("log10_mej", "log10(mej)"),
    "mejdyn": ("log10_mej_dyn", "log10(mejdyn)"),
    "mejwind": ("log10_mej_wind", "log10(mejwind)"),
    "phi": ("KNphi", "phi"),
    "theta": (VIEWING_ANGLE, "radians(theta)"),
}


def usual_names(path: Path, options: Options) -> dict[str, tuple[str, str]]:
    """Only in the authors' own file names is it known what `m` or `theta` means."""
    return _USUAL if _is_published(path) and not options.file_names else {}


def named_values(path: Path, options: Options) -> dict[str, float]:
    if options.file_names:
        return _by_pattern(path.name, options.file_names)
    stem = re.sub(r"\.[A-Za-z]\w*$", "", path.name)
    pairs: list[tuple[str | None, str]] = []
    position = 0
    while position < len(stem):
        if not (field := _next_field(stem, position, _is_published(path))):
            raise _unreadable()
        position, name = field.end(), field[1] or field[2]
        if name in _COMPONENTS and 0 < field[4].count("-") < 3 and _is_published(path):
            pairs += zip(_COMPONENTS[name], [field[3], *field[4].split("-")[1:]], strict=False)
        elif field[4]:
            raise _unreadable()
        elif field[3]:
            # NMMA's older light curves end with a bare viewing angle.
            is_angle = not name and position == len(stem) and "nph" in dict(pairs)
            pairs.append(("theta" if is_angle else name, field[3]))
    values = {name: _number(text) for name, text in pairs if name}
    # The dash of mej-0.01 may be no sign, and the 17 of run17 is no parameter.
    is_doubtful = any(
        (value < 0 and not name.startswith("log")) or name.lower() in _COUNTERS
        for name, value in values.items()
    )
    if is_doubtful or len(values) < len(pairs):
        raise _unreadable()
    if _is_published(path):
        values.pop("nph", None)  # the number of Monte Carlo packets
    return values


def _next_field(stem: str, position: int, is_published: bool) -> re.Match[str] | None:
    """The authors put no separator after a name, so their phi0_45.6 is two numbers."""
    end = stem.find("_", position) if is_published else -1
    return _FIELD.match(stem, position, len(stem) if end < 0 else end + 1)


def _is_published(path: Path) -> bool:
    return re.search(r"^knova_|(^|_)nph\d", path.name) is not None


def _number(text: str) -> float:
    """Kasen writes exponents that are not whole, as in 1e-4.5."""
    mantissa, _, exponent = text.lower().partition("e")
    if "." not in exponent:
        return float(text)
    whole, _, fraction = exponent.partition(".")
    return float(f"{mantissa}e{whole}") * 10 ** float(f"{whole.rstrip('0123456789')}0.{fraction}")


def _by_pattern(name: str, pattern: str) -> dict[str, float]:
    parts = re.split(r"\{(\w+)\}", pattern)
    fixed = [".*?".join(map(re.escape, part.split("*"))) for part in parts[::2]]
    if len(set(parts[1::2])) < len(parts[1::2]) or "" in fixed[1:-1] or pattern.count("*") > 3:
        raise InputError("file_names: name each parameter once, with some text between them.")
    # A wildcard must not take the sign or the first digits of a number.
    fixed = [x + r"(?<![-+.\d])" * x.endswith(".*?") for x in fixed[:-1]] + fixed[-1:]
    if not (match := re.fullmatch(f"({_NUMBER})".join(fixed), name)):
        raise InputError(f"its name does not match `file_names`, which is {pattern}.")
    return dict(zip(parts[1::2], map(_number, match.groups()), strict=True))


def _unreadable() -> InputError:
    return InputError(
        "cannot tell the parameters from its name. Say where they are, as in "
        '`file_names: "lc_{mej}_{vej}.dat"`.'
    )
