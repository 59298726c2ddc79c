"""Priors written as text, the way bilby and NMMA write them."""

import ast
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path

from askance.errors import InputError, located, suggest
from askance.files import read_typed
from askance.inference import distributions
from askance.inference.distributions import Constraint, Prior, TruncatedGaussian
from askance.inference.distributions.distances import COSMOLOGIES
from askance.inference.expressions import (
    as_number,
    constant_value,
    dotted_name,
    is_function,
    parse,
    quoted,
)

MOST_ENTRIES = 1000
LABELS = ("name", "latex_label", "unit", "boundary")
_FIESTA_ARGUMENTS = {"xmin": "minimum", "xmax": "maximum"}
# Other libraries give these names other meanings, so only these prefixes are dropped.
_MODULE_PREFIX = re.compile(r"^((bilby|askance|core|gw|priors?|analytical|interpolated|base)\.)+")


def _fixed_value(peak: object) -> float:
    number = as_number(peak, "a fixed value")
    if math.isinf(number):
        raise InputError("a fixed value must be finite.")
    return number


_KINDS: dict[str, Callable[..., Prior | Constraint | float]] = {
    name: getattr(distributions, name) for name in distributions.__all__ if name != "Prior"
} | {"DeltaFunction": _fixed_value}


def parse_prior(text_or_number: object) -> Prior | Constraint | float:
    """The prior, constraint or fixed value that text like `Sine(0, np.pi/2)` or `1e-3` names."""
    if isinstance(text_or_number, Prior | Constraint):
        return text_or_number
    if text_or_number is None or isinstance(text_or_number, Mapping | list | tuple):
        raise InputError(
            f"expected a number or a prior such as Uniform(0, 1), not {quoted(text_or_number)}."
        )
    if not isinstance(text_or_number, str):
        return _fixed_value(text_or_number)
    tree = parse(text_or_number)
    entry = _prior_or_number(tree)
    return _fixed_value(entry) if isinstance(entry, float) else entry


def make_prior(
    kind: str, positional: Sequence[object], named: Sequence[tuple[str, object]]
) -> Prior | Constraint | float:
    """The prior called `kind`, from arguments in bilby's order or by bilby's or fiesta's names."""
    constructor = _constructor(kind)
    parameters = inspect.signature(constructor).parameters
    shaping = {name: x for name, x in parameters.items() if x.kind is not x.KEYWORD_ONLY}
    usage = f"{kind}({', '.join(shaping)})"
    order = list(dict.fromkeys([*shaping, *LABELS, *parameters]))
    too_many = f"too many arguments for {usage}. Decimals are written with a point."
    if len(positional) > len(order):
        raise InputError(too_many)
    arguments = dict(zip(order, positional, strict=False))
    if any(isinstance(arguments.get(label), float) for label in LABELS):
        raise InputError(too_many)
    for spelling, value in named:
        name = _FIESTA_ARGUMENTS.get(spelling, spelling)
        if name not in order:
            raise InputError(f"{usage} has no argument {quoted(spelling)}. {suggest(name, order)}")
        if name in arguments:
            raise InputError(f"{kind} is given its {name} twice.")
        arguments[name] = value
    for name, parameter in shaping.items():
        if name not in arguments and parameter.default is parameter.empty:
            raise InputError(f"{usage} lacks its {name}.")
    return constructor(**{name: arguments[name] for name in parameters if name in arguments})


def read_prior_file(path: str | Path) -> dict[str, Prior | Constraint | float]:
    """The entries of a bilby or NMMA `.prior` file: one `key = prior` a line."""
    entries: dict[str, Prior | Constraint | float] = {}
    first_line: dict[str, int] = {}
    for number, line in enumerate(map(str.strip, _read_lines(Path(path))), start=1):
        if not line or line.startswith("#"):
            continue
        with located(f"{path}, line {number}"):
            key, equals, value = map(str.strip, line.partition("="))
            if not (key and equals) or key.count("(") != key.count(")") or "#" in key:
                raise InputError(f"expected `name = prior` on one line, not {quoted(line)}.")
            if len(entries) == MOST_ENTRIES:
                raise InputError(f"a prior file takes up to {MOST_ENTRIES:,} entries.")
            if key in entries:
                raise InputError(f"{key!r} is already set on line {first_line[key]}. Keep one.")
            with located(key):
                entries[key], first_line[key] = parse_prior(value), number
    if not entries:
        raise InputError(f"{path}: the file holds no priors.")
    return entries


def as_text(entry: Prior | float) -> str:
    """`entry` as briefly as `parse_prior` reads it back."""
    if not isinstance(entry, Prior):
        return repr(float(entry)).removesuffix(".0")
    values = [getattr(entry, name) for name in entry.argument_names()]
    if not all(isinstance(x, float) for x in values):
        return str(entry)
    return (
        f"{type(entry).__name__.replace('Gaussian', 'Normal')}({', '.join(map(as_text, values))})"
    )


def narrowed(entry: Prior | float, domain: tuple[float, float]) -> str | None:
    """The text of `entry` cut to `domain`, within its family; None where there is no such prior."""
    if not isinstance(entry, Prior):
        return None
    low = _rounded(max(entry.minimum, domain[0]), ROUND_CEILING)
    high = _rounded(min(entry.maximum, domain[1]), ROUND_FLOOR)
    try:
        if isinstance(entry, TruncatedGaussian):
            return as_text(TruncatedGaussian(entry.mu, entry.sigma, low, high))
        if "minimum" in entry.argument_names():
            return as_text(replace(entry, minimum=low, maximum=high))  # type: ignore[call-arg]
    except InputError:
        pass
    return None


def _rounded(value: float, direction: str) -> float:
    # The last digit or two of a computed end are noise, and must not round it a whole step.
    return float(Context(6, direction).create_decimal(f"{value:.15g}"))


def _read_lines(path: Path) -> list[str]:
    try:
        return [x.decode("utf-8-sig") for x in read_typed(path, "a prior file").splitlines()]
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text. Save it as UTF-8.") from None


def _constructor(kind: str) -> Callable[..., Prior | Constraint | float]:
    name = _MODULE_PREFIX.sub("", kind)
    if name not in _KINDS:
        raise InputError(f"unknown prior {quoted(kind)}. {suggest(name, _KINDS)}")
    return _KINDS[name]


def _prior_or_number(node: ast.expr) -> Prior | Constraint | float:
    if isinstance(node, ast.Call) and (kind := dotted_name(node.func)) and not is_function(kind):
        _constructor(kind)  # an unknown prior is worth saying before any fault in its arguments
        named = [(keyword.arg or "**", _argument(keyword.value)) for keyword in node.keywords]
        return make_prior(kind, [_argument(each) for each in node.args], named)
    if (kind := dotted_name(node)) in _KINDS:
        raise InputError(f"{kind} needs its arguments in brackets: {kind}(...).")
    return constant_value(node)


def _argument(node: ast.expr) -> object:
    if isinstance(node, ast.Constant) and isinstance(node.value, str | bool | None):
        return node.value
    if isinstance(node, ast.Name) and node.id in COSMOLOGIES:
        return node.id
    if isinstance(node, ast.Call) and (dotted_name(node.func) or "").endswith("CDM"):
        raise InputError(f"give a cosmology by its name: {', '.join(COSMOLOGIES)}.")
    if isinstance(node, ast.List | ast.Tuple):
        return [constant_value(element) for element in node.elts]
    return _prior_or_number(node)
