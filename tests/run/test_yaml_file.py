import contextlib
import math
import time

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.errors import InputError
from askance.run.yaml_file import line_of, read_yaml


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "run.yaml"

    def write(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(("1e-3", 0.001), ("1E3", 1000.0), ("2.", 2.0), ("-.5", -0.5), ("-.inf", -math.inf)),
        *(("010", 10), ("08", 8), ("+3", 3), ("1_000", 1000), ("0x10", "0x10")),
        *(("12:30", "12:30"), ("12:30:05.5", "12:30:05.5"), ("2massj", "2massj"), ("=", "=")),
        ("[g, y, Y, n, no, on, Off]", ["g", "y", "Y", "n", "no", "on", "Off"]),
        ("2017-08-17T12:41:04.123456789", "2017-08-17T12:41:04.123456789"),
        *(("true", True), ("False", False), ("null", None), ("", None)),
        *(("'1e-3'", "1e-3"), ("!!str 3", "3"), ("Uniform(0, 1)", "Uniform(0, 1)")),
        ("{1: a, 1.0: b, true: c, null: d}", {"1": "a", "1.0": "b", "true": "c", "null": "d"}),
        ("{ps1::g: 21, a: 'Uniform(0, 1)'}", {"ps1::g": 21, "a": "Uniform(0, 1)"}),
    ],
)
def test_values_are_what_was_typed(write, text, expected):
    value = read_yaml(write(f"key: {text}\n"))["key"]
    assert value == expected
    assert type(value) is type(expected)


def test_other_users_of_pyyaml_are_unaffected():
    assert yaml.safe_load("[no, 010]") == [False, 8]


def test_a_merge_may_be_overridden(write):
    path = write("a: &base\n  x: 1\n  y: 2\nb:\n  <<: *base\n  y: 3\n")
    assert read_yaml(path) == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}
    assert (line_of(path, ["b", "x"]), line_of(path, ["b", "y"])) == (2, 6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_windows(write, encoding):
    assert read_yaml(write("a:\r\n  b: é\r\n".encode(encoding))) == {"a": {"b": "é"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a:\n  b: 1\n  c: 2\n  'b': 3\n", "line 4: 'b' is already set on line 2"),
        ("a: [{b: 1, b: 2}]", "line 1: 'b' is already set"),
        ("a:\n\tb: 1\n", "line 2: .*tab"),
        ("a:\t1\n", "line 1: .*tab"),
        ("a: 1\n  b: 2\n", "line 2: .*indentation"),
        ("a: [1, 2\nb: 3\n", "line 2: .*on line 1"),
        ("a: {b: Uniform(0, 1)}", "line 1: .*in quotes"),
        ("a:\n- g\n - r\n", "line 2: .*Line up"),
        ("a: 1\nb:\xa02\nc: 3\n", "line 2: .*no-break space"),
        ("a:\n  b:\xa02\n  c: 3\n", "line 2: .*no-break space"),
        ("a:\n\xa0\xa0b: 2\n", "line 2: .*no-break space"),
        ("a: 1\n---\nb: 2\n", "line 2: .*another document"),
        ("a: !!python/tuple [1]", "line 1: the tag"),
        ("a: &x [*x]", "contains itself"),
        ("a: *nowhere", "undefined alias"),
        ("[a]: 1", "a key must be a name"),
        ("a: {<<: 1}", "line 1"),
        ('a: "\\UFFFFFFFF"', "not valid YAML"),
        ("a: é".encode("latin-1"), "UTF-8"),
        ("# empty\n", "holds nothing"),
        ("- a\n", "holds a list"),
        ("a:1\n", "holds a value"),
    ],
)
def test_faults_are_located(write, content, message):
    with pytest.raises(InputError, match=rf"run\.yaml.*{message}"):
        read_yaml(write(content))


def chain_of_aliases(form, length):
    links = (f"a{i + 1}: &a{i + 1} {form.replace('@', f'*a{i}')}" for i in range(length))
    return "\n".join(["a0: &a0 {x: 1}", *links])


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(chain_of_aliases("[@, @, @, @, @]", 30), id="aliases"),
        pytest.param(chain_of_aliases("{<<: [@, @]}", 30), id="merges"),
        pytest.param(chain_of_aliases("[@]", 2000), id="deep aliases"),
        pytest.param("a: " + "- " * 100_000, id="deep"),
        pytest.param("a: " + "9" * 10_000, id="long number"),
        pytest.param("a: 1\n" + "#" * 1_000_000, id="oversize"),
    ],
)
def test_monstrous_files_are_refused_quickly(write, content):
    start = time.process_time()
    with pytest.raises(InputError):
        read_yaml(write(content))
    assert time.process_time() - start < 2


def test_a_missing_file_or_a_folder(tmp_path):
    for path in tmp_path / "absent.yaml", tmp_path:
        with pytest.raises(InputError, match="cannot read the file"):
            read_yaml(path)
        assert line_of(path, ["a"]) is None


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        (["a"], 2),
        (["a", "b.c"], 4),
        (["a", "b.c", 1], 6),
        (["a", "b.c", 1, "e"], 7),
        (["a", "absent", "x"], 2),
        (["absent"], None),
        ([], None),
    ],
)
def test_line_of_a_key_or_its_nearest_parent(write, keys, line):
    assert line_of(write("# title\na:\n  x: 1\n  b.c:\n  - 1\n  - d: 2\n    e: 3\n"), keys) == line


PIECES = [*"[]{},-?|>'\"#\n\t\\!%1._e ", "a: ", "\n  ", "&x ", "*x", "<<: ", "!!str ", "---"]


@settings(max_examples=300)
@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(lambda bits: "a: " + "".join(bits)))
def test_any_file_is_read_or_refused(write, content):
    path = write(content)
    with contextlib.suppress(InputError):
        assert isinstance(read_yaml(path), dict)
    line_of(path, ["a", 0])


def test_ordinary_files_read_as_they_do_elsewhere(shared):
    paths = [*shared.glob("runs/*.yaml"), *shared.glob("data/systematics/*.yaml")]
    assert paths
    for path in paths:
        assert read_yaml(path) == yaml.safe_load(path.read_text())
