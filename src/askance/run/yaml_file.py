"""Strict YAML: what is read is what was typed, or else an error that gives the line."""

import re
from collections.abc import Sequence
from os.path import isfile
from pathlib import Path
from typing import Any, ClassVar

import yaml

from askance.errors import InputError
from askance.files import read_typed

_MOST_VALUES = 20_000
_DEEPEST_NESTING = 40
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_RETYPE_SPACE = "YAML does not take a no-break space (from pasted text) for a space. Retype it"
# No path or output file can hold these.
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_TAG = "tag:yaml.org,2002:"
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
# YAML 1.1 reads `no` as false, `12:30` as 750, `010` as 8 and `1e-3` as text. These rules do not.
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": rf"[-+]?{_DIGITS}",
    "float": rf"[-+]?(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)",
}


class _Refusal(yaml.MarkedYAMLError):
    def __init__(self, problem: str, where: Any) -> None:
        super().__init__(problem=problem, problem_mark=where.start_mark)


class _StrictLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + tag, re.compile(rf"(?:{form})\Z")) for tag, form in _PLAIN_VALUES.items()]
    }

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._depth = 0
        self._values = 0
        self._extent: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts values as if aliases were written out, since whoever reads the result must."""
        event = self.peek_event()
        if getattr(event, "tag", None) not in (None, _TAG + "str"):
            raise _Refusal(f"the tag {event.tag!r} is not supported. Remove it", event)
        if self._depth > _DEEPEST_NESTING:
            raise _Refusal("the settings are nested too deeply", event)
        values_before = self._values
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            if isinstance(node, yaml.MappingNode):
                _check_keys(node)
            elif isinstance(node, yaml.ScalarNode) and node.style is None:
                _check_unquoted(node, parent)
            elif isinstance(node, yaml.ScalarNode) and _UNWRITABLE.search(node.value):
                raise _Refusal("this escape gives no character. Use single quotes", node)
            height = 1 + max((self._extent[child][1] for child in _children(node)), default=0)
            self._extent[node] = self._values - values_before, height
        elif node in self._extent:
            self._values += self._extent[node][0]
        else:
            raise _Refusal(f"the alias *{event.anchor} contains itself", event)
        if self._values > _MOST_VALUES or self._extent[node][1] > _DEEPEST_NESTING:
            raise _Refusal("the settings are too many or too deep, with aliases written out", event)
        return node

    def construct_decimal(self, node: Any) -> int:
        if len(node.value) > 300:
            raise _Refusal("this number is too long", node)
        return int(node.value)


_StrictLoader.add_constructor(_TAG + "int", _StrictLoader.construct_decimal)


def read_yaml(path: str | Path, wanted: str = "") -> dict[str, Any]:
    """The mapping in a YAML file. Keys are text; dates, `yes` and `12:30` stay text too.

    `wanted` says what the file should be, to one who may have given their data in its place.
    """
    try:
        return _read_mapping(path)
    except InputError as error:
        exists = isfile(path)  # noqa: PTH113 (Path's raises for a name that is too long)
        if not (wanted and exists) or Path(path).suffix.lower() in (".yaml", ".yml"):
            raise
        # A slip in real YAML needs its line; a table or a binary file needs no repair.
        slip = f" If it is one: {error}" if str(error).startswith(f"{path}, line") else ""
        raise InputError(f"{path} is not {wanted}.{slip}") from None


def _read_mapping(path: str | Path) -> dict[str, Any]:
    content = _read_bytes(path)
    try:
        settings = yaml.load(content, _StrictLoader)  # noqa: S506 (a stricter SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_explain(error)}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except (ValueError, OverflowError) as error:  # PyYAML lets these out for "\UFFFFFFFF"
        raise InputError(f"{path}: not valid YAML ({error}).") from None
    if not isinstance(settings, dict):
        found = "nothing" if settings is None else "a list" if type(settings) is list else "a value"
        raise InputError(f"{path}: expected lines of `key: value`, but the file holds {found}.")
    return settings


def line_of(path: str | Path, keys: Sequence[str | int]) -> int | None:
    """The line of a nested key or list item, or of its nearest parent that the file has."""
    try:
        node = yaml.compose(_read_bytes(path), _StrictLoader)
    except (yaml.YAMLError, ValueError, OverflowError):
        return None
    line = None
    for key in keys:
        if (entry := _find(node, str(key))) is None:
            break
        line, node = entry[0].start_mark.line + 1, entry[1]
    return line


def _find(node: yaml.Node | None, key: str) -> tuple[yaml.Node, yaml.Node] | None:
    """The node that names `key` within `node`, and the node of its value."""
    if isinstance(node, yaml.SequenceNode):
        return {str(index): (item, item) for index, item in enumerate(node.value)}.get(key)
    if not isinstance(node, yaml.MappingNode):
        return None
    entries = {name.value: (name, value) for name, value in node.value}
    if key in entries or "<<" not in entries:
        return entries.get(key)
    merged = entries["<<"][1]
    sources = merged.value if isinstance(merged, yaml.SequenceNode) else [merged]
    return next(filter(None, (_find(source, key) for source in sources)), None)


def _read_bytes(path: str | Path) -> bytes:
    return read_typed(Path(path), "a settings file")


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [value for _, value in node.value]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _check_keys(node: yaml.MappingNode) -> None:
    """Refuse a repeated key, and mark each as text."""
    first_line: dict[str, int] = {}
    for index, (key, value) in enumerate(node.value):
        if not isinstance(key, yaml.ScalarNode):
            raise _Refusal("a key must be a name, not a list or a mapping", key)
        if key.value in first_line:
            earlier = first_line[key.value]
            raise _Refusal(f"{key.value!r} is already set on line {earlier}. Keep one", key)
        first_line[key.value] = key.start_mark.line + 1
        tag = _TAG + ("merge" if key.value == "<<" else "str")
        node.value[index] = yaml.ScalarNode(tag, key.value, key.start_mark, key.end_mark), value


def _check_unquoted(node: Any, parent: Any) -> None:
    """Refuse text that YAML has split or joined against its writer's intent."""
    if getattr(parent, "flow_style", False) and node.value.count("(") > node.value.count(")"):
        raise _Refusal(
            f"inside {{ }} or [ ] a comma ends the value, which leaves {node.value!r}. "
            "Put the whole value in quotes",
            node,
        )
    if re.search(f"(^-?|:){_NO_BREAK_SPACE}", node.value):
        raise _Refusal(_RETYPE_SPACE, node)
    is_folded = node.end_mark.line > node.start_mark.line
    if isinstance(parent, yaml.SequenceNode) and is_folded and " - " in node.value:
        raise _Refusal(f"list items run together as {node.value!r}. Line up their dashes", node)


def _explain(error: yaml.MarkedYAMLError) -> str:
    mark, start, problem = error.problem_mark, error.context_mark, str(error.problem)
    last_lines = (mark.buffer or "").splitlines()[: mark.line + 1] if mark else []
    for line in range(max(len(last_lines) - 2, 0), len(last_lines)):
        if re.search(f"(^ *-?|:){_NO_BREAK_SPACE}", last_lines[line]):
            return f"line {line + 1}: {_RETYPE_SPACE}."
    if "'\\t'" in problem:
        problem = "YAML does not allow a tab here. Use spaces"
    elif problem.startswith("mapping values are not allowed"):
        problem = (
            "unexpected `: `. Check the indentation and that the line above has its `: `; "
            "put text that contains a colon in quotes"
        )
    elif error.context:
        where = f" on line {start.line + 1}" if start else ""
        problem = f"{problem} ({error.context}{where}). Check the indentation, quotes and brackets"
    return f"line {mark.line + 1 if mark else 1}: {problem}."
