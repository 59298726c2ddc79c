"""Input beyond the limits is refused quickly, with little memory to do it in."""

import gzip
import shutil
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import askance
from askance.gw.waveform.training.run_files import read_run
from askance.inference.prior_text import read_prior_file
from askance.lightcurve.simulations.formats import read_files
from askance.lightcurve.simulations.grid import Options

FIXTURES = Path(__file__).parent / "fixtures"
RUN = "photometry: {file: data.dat, trigger_time: 60000}\nmodel: model.py:f\n"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")


@pytest.fixture(autouse=True)
def memory_cap():
    """1.5 GB more than the process has now."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + 1_500_000_000, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


def refused(words, read, *arguments):
    with pytest.raises(askance.InputError, match=words):
        read(*arguments)


def sparse(path):
    with path.open("wb") as file:
        file.truncate(10**11)
    return path


def gwosc(path, seconds=4096, rate=16384):
    with h5py.File(path, "w") as file:
        strain = file.create_dataset("strain/Strain", (seconds * rate,), float, fillvalue=1e-21)
        strain.attrs.update(Xstart=1e9, Xspacing=1 / rate)
        file["meta/Detector"], file["quality/simple/DQShortnames"] = "H1", [b"DATA"]
        file["quality/simple/DQmask"] = np.ones(seconds, int)
    return path


def test_the_longest_public_strain_file_is_read(tmp_path):
    assert askance.read_strain(gwosc(tmp_path / "a.h5")).duration == 4096


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": (10**11,), "chunks": True}, "over the limit"),
        ({"shape": (2**32, 2**32), "chunks": True}, "over the limit|one-dimensional"),
        ({"shape": (9,), "maxshape": (None,), "chunks": (4 * 10**8,)}, "chunks"),
        ({"shape": (9,), "external": [("secret", 0, 72)]}, "links are not followed"),
    ],
)
@pytest.mark.parametrize(
    ("file", "name", "read"),
    [
        ("lattice-v2.h5", "simulations/doubt", askance.load_model),
        ("waveforms-v1.h5", "ringdown", askance.load_model),
        ("result-v1.nc", "posterior/size", askance.load_result),
        ("strain.h5", "quality/simple/DQmask", askance.read_strain),
        ("strain.h5", "strain/Strain", askance.read_strain),
        ("strain.h5", "strain/Strain", read_run),
    ],
)
def test_arrays_that_a_small_file_claims(tmp_path, file, name, read, options, words):
    path = tmp_path / file
    gwosc(path, 4, 16) if file == "strain.h5" else shutil.copyfile(FIXTURES / file, path)
    with h5py.File(path, "r+") as content:
        del content[name]
        content.create_dataset(name, dtype=float, **options).attrs.update(Xstart=0, Xspacing=0.1)
    refused(words, read, path)


def test_an_archive_that_claims_more_than_it_holds(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("t.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
        np.lib.format.write_array_header_1_0(file, header)
    refused("cannot be read", read_run, tmp_path / "a.npz")


def test_text_that_unpacks_into_one_endless_line(tmp_path):
    start = gzip.compress(b"1000000000 1e-21\n")
    (tmp_path / "a.gz").write_bytes(start + gzip.compress(b"1" * 10**6) * 4000)
    refused("has a line of over", askance.read_strain, tmp_path / "a.gz")


def test_huge_files_are_refused_unread(tmp_path):
    (tmp_path / "run.yaml").write_text(RUN)
    sparse(tmp_path / "data.dat")
    refused("data.dat.*(limit|larger)", askance.load_run, tmp_path / "run.yaml")
    refused("1 MB", askance.load_model, f"{sparse(tmp_path / 'model.py')}:f")
    refused("1 MB", askance.load_run, sparse(tmp_path / "huge.yaml"))
    refused("1 MB", read_prior_file, sparse(tmp_path / "huge.prior"))


def test_small_texts_that_ask_for_much(tmp_path):
    lines = [f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]" for i in range(30)]
    (tmp_path / "bomb.yaml").write_text("\n".join(["a0: &a0 [1]", *lines]))
    refused("aliases written out", askance.load_run, tmp_path / "bomb.yaml")
    (tmp_path / "many.prior").write_text("".join(f"a{i} = 1\n" for i in range(50_000)))
    refused("1,000 entries", read_prior_file, tmp_path / "many.prior")
    priors = askance.Priors({"a_+" * 300_000 + "1": "Constraint(0, 1)"})
    refused("10,000 characters", priors.check_constraints, ["a_"])
    refused("100,000 trials", askance.coverage, tmp_path / "bomb.yaml", 10**12)
    rows = "".join(f"{i},b{i},1\n" for i in range(1, 30_000))
    (tmp_path / "lc_a1.csv").write_text(f"t[days],band,mag\n{rows}")
    refused("over the limit", read_files, ["lc_a1.csv"], tmp_path, Options())
