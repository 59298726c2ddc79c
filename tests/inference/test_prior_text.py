import contextlib
import math
import time
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.errors import InputError
from askance.inference import distributions as d
from askance.inference.prior_text import parse_prior, read_prior_file

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (3, 3.0),
        (np.float32(0.5), 0.5),
        ("1e-3", 0.001),
        (" -2**2 + 1/2  # a comment", -3.5),
        ("10**-2", 0.01),
        ("np.log10(1000)", 3.0),
        ("\N{MINUS SIGN}1.5", -1.5),
        ("DeltaFunction(peak=np.e, name='x')", math.e),
        ("Sine(maximum=np.pi/2.)", d.Sine(0, math.pi / 2)),
        ("Sine(0, numpy.deg2rad(30))", d.Sine(0, math.radians(30))),
        ("bilby.core.prior.analytical.Uniform(0, 1, 'x', None)", d.Uniform(0, 1)),
        (r"Uniform(0, 1, latex_label='$\xi \upsilon \N \epsilon \\$')", d.Uniform(0, 1)),
        ("Uniform(xmin=0, xmax=1, boundary='periodic')", d.Uniform(0, 1)),
        ("Constraint(-np.inf, inf)", d.Constraint(-math.inf, math.inf)),
    ],
)
def test_text_is_understood(text, expected):
    assert parse_prior(text) == expected
    assert type(parse_prior(text)) is type(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (True, "must be a number"),
        ("True", "must be a number"),
        ("Uniform(False, 1)", "must be a number"),
        (None, "expected a number or a prior"),
        ([0, 1], "expected a number or a prior"),
        (math.nan, "NaN"),
        ("inf", "finite"),
        ("inf - inf", "no finite result"),
        ("Constraint(0, 1/0)", "no finite result"),
        ("np.log10(-1)", "no finite result"),
        ("(-8)**0.5", "no finite result"),
        ("10^3", r"\*\*"),
        ("0,3", "decimals with a point"),
        ("Uniform(0,1, 2,5)", "too many arguments"),
        ("Uniform(0, 1, 'x', 'y', 'z', 'w', 'v')", "too many arguments"),
        ("Uniform", "in brackets"),
        ("Uniform(0, 1", "never closed"),
        ("Unifrom(0, 1)", "Did you mean 'Uniform'"),
        ("ConditionalUniform(f, minimum=0)", "unknown prior 'ConditionalUniform'"),
        ("torch.distributions.Exponential(2)", "unknown prior"),
        ("Uniform(minimun=0, maximum=1)", "Did you mean 'minimum'"),
        ("Uniform(0)", "lacks its maximum"),
        ("Uniform(0, 1, minimum=0.5)", "twice"),
        ("Uniform(minimum=0, minimum=0.5, maximum=1)", "twice|repeated"),
        ("Gaussian(0, 1, minimum=0)", "no argument 'minimum'"),
        ("Uniform(0, other)", "unknown name 'other'"),
        ("2 * Uniform(0, 1)", "unknown function"),
        ("np.log(8, 2)", "one number"),
        ("[x for x in (1, 2)]", "only numbers"),
        ("", "cannot read"),
    ],
)
def test_bad_text_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_prior(text)


def test_text_is_never_run(tmp_path):
    with pytest.raises(InputError):
        parse_prior(f"Uniform(0, 1, name=open({str(tmp_path / 'made')!r}, 'w'))")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        *("9**9**9", "9" * 400, "9" * 9000, "0x" + "f" * 9000, "1" + " " * 10**6, "1\0", "\ud800"),
        *("(" * 9000 + "1", "-" * 9000 + "1", "1+" * 900 + "1", "1+" * 40_000 + "1"),
        "a." * 2000 + "a",
    ],
    ids=lambda text: f"{text[:7]!a}x{len(text)}",
)
def test_monstrous_text_is_refused_quickly_and_briefly(text):
    start = time.process_time()
    with pytest.raises(InputError) as error:
        parse_prior(text)
    assert time.process_time() - start < 1
    assert len(str(error.value)) < 400


KINDS = "Uniform LogUniform PowerLaw Sine Cosine Normal TruncatedNormal HalfNormal LogNormal"
KINDS += " Exponential Triangular Interped Constraint DeltaFunction np.log"
PIECES = [*"()[]{},=*/-+.'\\#:j \n", "**", "1", "0", "1e308", "inf", "minimum", "None", "if", "..."]
numbers = st.floats(allow_nan=False) | st.integers(-3, 3)
calls = st.builds(
    lambda kind, arguments: f"{kind}({', '.join(map(str, arguments))})",
    st.sampled_from(KINDS.split()),
    st.lists(numbers | st.lists(numbers, max_size=3), max_size=4),
)


@settings(max_examples=400)
@given(st.text() | st.lists(st.sampled_from(PIECES + KINDS.split())).map("".join) | calls)
def test_any_text_is_refused_or_survives_a_round_trip(text):
    parsed = 0.0
    with contextlib.suppress(InputError):
        parsed = parse_prior(text)
    assert parse_prior(str(parsed)) == parsed


def test_a_file_from_windows(tmp_path):
    lines = ["# ejecta", "", "\tb=Uniform(0, 1, name='a', unit='#')  # why", "a = 2", "a - b = "]
    path = tmp_path / "run.prior"
    path.write_bytes(("\r\n".join(lines) + "Constraint(minimum=0, maximum=3)").encode("utf-8-sig"))
    expected = [("b", d.Uniform(0, 1)), ("a", 2.0), ("a - b", d.Constraint(0, 3))]
    assert list(read_prior_file(path).items()) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a = 1\n\na = 2", "line 3: 'a' is already set on line 1"),
        (b"a = 1\nb = Uniform(2, 1)", "line 2: b: Uniform needs minimum < maximum"),
        (b"a: Uniform(minimum=0, maximum=1)", "line 1: expected `name = prior`"),
        (b"a = 1\nb", "line 2: expected `name = prior`"),
        (b"a = 1; b = 2", "line 1: a: cannot read"),
        (b"# nothing", "no priors"),
        ("a = 1".encode("utf-16"), "UTF-8"),
        pytest.param(b"#" * 2_000_000, "1 MB", id="oversize"),
        (None, "cannot read the file"),
    ],
)
def test_bad_files_are_located(tmp_path, content, message):
    path = tmp_path / "run.prior"
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=rf"run\.prior.*{message}"):
        read_prior_file(path)


@pytest.mark.parametrize("name", ["Bu2019lm", "Ka2017", "TrPi2018", "ZTF_sgrb"])
def test_nmma_files_mean_what_they_mean_to_bilby(shared, name):
    path = shared / "data" / "priors" / f"{name}.prior"
    ours = read_prior_file(path)
    with warnings.catch_warnings(action="ignore"):
        theirs = pytest.importorskip("bilby").core.prior.PriorDict(filename=str(path))
    assert list(ours) == list(theirs)
    for key, prior in ours.items():
        if isinstance(prior, float):
            assert prior == getattr(theirs[key], "peak", theirs[key])
        else:
            assert type(prior).__name__ == type(theirs[key]).__name__
            assert (prior.minimum, prior.maximum) == (theirs[key].minimum, theirs[key].maximum)
