"""Arithmetic written as text. It is parsed and walked, and never run as code."""

import ast
import hashlib
import math
import re
import reprlib
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from askance.errors import InputError, suggest

_LONGEST_TEXT, _LONGEST_FORMULA = 100_000, 10_000
_DEEPEST_NESTING = 200
_MODULE_PREFIX = re.compile(r"^(np|numpy|jnp|math)\.")
_CONSTANTS = {"pi": math.pi, "inf": math.inf}
_PREFIXED_CONSTANTS = {"e": math.e}  # a bare `e` is more likely a forgotten parameter
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.UAdd: "positive",
}
_FUNCTIONS = (
    *("abs", "sqrt", "exp", "log", "log2", "log10", "deg2rad", "rad2deg", "radians", "degrees"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "asin", "acos", "atan"),
)
# The minus sign and the space that arrive with text pasted from a paper.
_TYPESET = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " "})


def quoted(value: object) -> str:
    """`value` as a message shows it, cut short if it is long."""
    shortener = reprlib.Repr()
    shortener.maxstring = 100
    return shortener.repr(value)


def as_number(value: Any, name: str) -> float:
    """`value` as a float. Infinity passes; NaN, booleans and text do not."""
    is_scalar = getattr(value, "shape", None) == () and value.dtype.kind in "fiu"
    if not is_scalar and (isinstance(value, bool) or not isinstance(value, int | float)):
        raise InputError(f"{name} must be a number, not {quoted(value)}.")
    try:
        number = float(value)
    except OverflowError:
        raise InputError(f"{name} is too large.") from None
    except TypeError:
        raise InputError(f"{name} must be a number with no unit, not {value}.") from None
    if math.isnan(number):
        raise InputError(f"{name} must be a number, not NaN.")
    return number


def parse(text: str) -> ast.expr:
    """The syntax tree of one expression, of a size that is safe to walk."""
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"{quoted(text)} is longer than {_LONGEST_TEXT} characters.")
    # Backslashes belong to LaTeX labels, which are unused; to Python `\xi` is a broken escape.
    source = re.sub(r"\\.", "??", text.translate(_TYPESET).strip())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise InputError(f"cannot read {quoted(text)}: {error.msg.rstrip('.')}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"cannot read {quoted(text)} as an expression.") from None
    level: list[ast.AST] = [tree]
    for _ in range(_DEEPEST_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise InputError(f"{quoted(text)} is nested too deeply.")
    return tree


def dotted_name(node: ast.expr) -> str | None:
    """`a.b.c` if that is what `node` is."""
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def is_function(name: str) -> bool:
    return _MODULE_PREFIX.sub("", name) in _FUNCTIONS


def constant_value(node: ast.expr) -> float:
    """The value of arithmetic on numbers alone."""
    try:
        with np.errstate(all="raise", under="ignore"):
            return float(_evaluate(node, {}, np, ()))
    except FloatingPointError as error:
        raise InputError(f"the arithmetic has no finite result ({error}).") from None


class Formula:
    """Arithmetic on named parameters, such as `10**blue.log10_mej + 10**red.log10_mej`.

    Any of the `known` names may appear, even one like `radio-3GHz` that reads as arithmetic.
    """

    def __init__(self, text: str, known: Iterable[str]) -> None:
        if len(text) > _LONGEST_FORMULA:
            raise InputError(f"a formula takes up to {_LONGEST_FORMULA:,} characters.")
        self._known = sorted(filter(None, known), key=len, reverse=True)
        self._name_of: dict[str, str] = {}
        prefix = f"_{hashlib.sha256(ascii(text).encode()).hexdigest()[:12]}_"  # not in the text

        def stand_in(match: re.Match[str]) -> str:
            token = f"{prefix}{len(self._name_of)}"
            self._name_of[token] = match[0]
            return token

        any_name = "|".join(map(re.escape, self._known)) or "(?!)"
        source = re.sub(rf"(?<![\w.])(?:{any_name})(?![\w.:]|\s*\()", stand_in, text)
        try:
            self._tree = parse(source)
        except InputError:
            raise InputError(
                "this is neither a parameter nor arithmetic on parameters. "
                + suggest(text[:200], self._known)
            ) from None
        with np.errstate(all="ignore"):
            self(dict.fromkeys(self._known, 1.0), np)
        if not self._name_of:
            raise InputError("this names no parameter.")

    @property
    def names(self) -> frozenset[str]:
        """The parameters that it reads."""
        return frozenset(self._name_of.values())

    def __call__(self, values: Mapping[str, Any], xp: Any) -> Any:
        """The formula's value, computed with the array library `xp`."""
        variables = {
            token: xp.asarray(values[name], float) for token, name in self._name_of.items()
        }
        return _evaluate(self._tree, variables, xp, self._known)


def _evaluate(node: ast.expr, variables: Mapping[str, Any], xp: Any, known: Iterable[str]) -> Any:
    def apply(function: str, *operands: ast.expr) -> Any:
        return getattr(xp, function)(*[_evaluate(x, variables, xp, known) for x in operands])

    match node:
        case ast.Constant(value):
            # Floats overflow at once, where Python's integers would take for ever over 9**9**9.
            return as_number(value, "the value")
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return apply(_OPERATORS[type(operator)], left, right)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return apply(_OPERATORS[type(sign)], operand)
        case ast.BinOp(op=ast.BitXor()):
            raise InputError("write a power with **, not ^.")
        case ast.Tuple():
            raise InputError(
                "expected one number but found a comma. "
                "Write decimals with a point, and a range as Uniform(minimum, maximum)."
            )
        case ast.Call(callee, operands, keywords) if name := dotted_name(callee):
            if not is_function(name):
                raise InputError(f"unknown function {quoted(name)}. {suggest(name, _FUNCTIONS)}")
            if len(operands) != 1 or keywords:
                raise InputError(f"{name} takes one number.")
            return apply(_MODULE_PREFIX.sub("", name), *operands)
        case _ if name := dotted_name(node):
            return variables[name] if name in variables else _named_constant(name, known)
    raise InputError("only numbers, + - * / **, and functions such as np.log10 are allowed.")


def _named_constant(name: str, known: Iterable[str]) -> float:
    bare = _MODULE_PREFIX.sub("", name)
    constants = _CONSTANTS if bare == name else _CONSTANTS | _PREFIXED_CONSTANTS
    if bare not in constants:
        advice = suggest(name, known or ["np.pi", "np.e", "inf"])
        raise InputError(f"unknown name {quoted(name)}. {advice}")
    return constants[bare]
