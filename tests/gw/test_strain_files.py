"""Strain from files that gwpy wrote or can read, and from a stand-in for the open-data service."""

import gzip
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import h5py
import matplotlib
import numpy as np
import pytest

from askance.errors import InputError
from askance.gw.data.open_data import HOST_VARIABLE, fetch_event
from askance.gw.data.strain import Strain
from askance.gw.data.strain_file import describe_strain, is_strain_file, read_strain

START, RATE = 1126259446, 1024
VALUES = 1e-21 * np.random.default_rng(0).standard_normal(8 * RATE)
TIMES = START + np.arange(8 * RATE) / RATE
HEADER = (
    "Gravitational wave strain for GW150914_R1 for H1 (see http://losc.ligo.org)\n"
    f"This file has {RATE} samples per second\nstarting GPS {START} duration 8"
)


@pytest.fixture(scope="module")
def series():
    with matplotlib.rc_context():
        from gwpy.timeseries import TimeSeries
    return TimeSeries(VALUES, t0=START, sample_rate=RATE, name="H1:STRAIN", channel="H1:STRAIN")


def write_gwosc(path, detector="H1", start=START, values=VALUES, quality=None):
    with h5py.File(path, "w") as file:
        file["meta/Detector"], file["strain/Strain"] = detector, values
        file["strain/Strain"].attrs.update(Xstart=start, Xspacing=1 / RATE)
        file["quality/simple/DQShortnames"] = [b"DATA", b"CBC_CAT1"]
        file["quality/simple/DQmask"] = quality or [3] * (len(values) // RATE)
    return path


def check(path):
    strain = read_strain(path, "H1")
    assert (strain.start, strain.sample_rate) == (START, RATE)
    np.testing.assert_array_equal(strain.values, VALUES)
    part = read_strain(path, around=(START + 2.5, START + 5))
    assert part.start == START + 2
    np.testing.assert_array_equal(part.values, VALUES[2 * RATE : 5 * RATE])
    assert is_strain_file(path) and "8 s at 1024 Hz" in describe_strain(path)
    with pytest.raises(InputError, match="trigger is outside the files"):
        read_strain(path, around=(0, 100))


@pytest.mark.parametrize("suffix", ["hdf5", "gwf", "txt", "csv"])
def test_what_gwpy_writes(tmp_path, series, suffix):
    if suffix == "gwf":
        pytest.importorskip("lalframe")
    path = tmp_path / f"data.{suffix}"
    series.write(str(path))
    check(path.rename(tmp_path / "misnamed.dat"))
    if suffix in ("hdf5", "gwf"):
        with pytest.raises(InputError, match="from H1, but are given for L1"):
            read_strain(tmp_path / "misnamed.dat", "L1")
        path.write_bytes((tmp_path / "misnamed.dat").read_bytes()[:20_000])
        with pytest.raises(InputError, match="again"):
            read_strain(path)


@pytest.mark.parametrize("name", ["strain.txt", "strain.txt.gz", "strain.hdf5"])
def test_gwosc_s_forms(tmp_path, name):
    path = tmp_path / name
    write_gwosc(path) if "hdf5" in name else np.savetxt(path, VALUES, header=HEADER)
    check(path)
    with pytest.raises(InputError, match="from H1, but are given for L1"):
        read_strain(path, "L1")


@pytest.mark.parametrize(
    ("name", "form"),
    [("L-L1_LOSC_4_V2-1126259446-32.hdf5", "hdf5.gwosc"), ("GW190412_L1.hdf5", "hdf5")],
)
def test_public_files_read_as_in_gwpy(shared, series, name, form):
    path = shared / "data/strain" / name
    ours, theirs = read_strain(path), Strain.of(type(series).read(path, format=form))
    assert (ours.start, ours.sample_rate, ours.detector) == (theirs.start, 4096, "L1")
    np.testing.assert_array_equal(ours.values, theirs.values)


def test_channels(tmp_path, series):
    path = tmp_path / "all.h5"
    for factor, name in enumerate(["H1:STRAIN", "L1:STRAIN", "L1:STRAIN_CLEAN"], 1):
        type(series)(VALUES * factor, t0=START, dt=1 / RATE, name=name).write(path, append=True)
    assert read_strain(path, "H1").values[0] == VALUES[0]
    assert read_strain(path, "L1", channel="L1:STRAIN_CLEAN").values[0] == 3 * VALUES[0]
    with pytest.raises(InputError, match=r"strain\.channels.*L1:STRAIN_CLEAN"):
        read_strain(path, "L1")
    with pytest.raises(InputError, match="Did you mean 'H1:STRAIN'"):
        read_strain(path, channel="H1:STRAN")


def test_quality_masks(tmp_path):
    path = write_gwosc(tmp_path / "a.hdf5", quality=[0, 3, 3, 2, 3, 1, 3, 3])
    strain = read_strain(path, around=(START + 2, START + 8))
    assert np.flatnonzero(np.isnan(strain.values)).tolist() == list(range(RATE, 2 * RATE))
    assert strain.flags[-1][:2] == (START + 5, START + 6) and "CAT1" in strain.flags[-1].text


def test_lists_of_files(tmp_path):
    paths = [write_gwosc(tmp_path / f"{late}.hdf5", start=START + late) for late in (8, 20, 0)]
    expected = np.concatenate([VALUES, VALUES, np.full(4 * RATE, np.nan), VALUES])
    np.testing.assert_array_equal(read_strain(paths).values, expected)
    for start, message in [(START + 4, "disagrees"), (START + 8.0005, "in step"), (0, "limit")]:
        with pytest.raises(InputError, match=message):
            read_strain([paths[2], write_gwosc(tmp_path / "other.hdf5", start=start)])


def test_rounded_times_and_missing_rows(tmp_path):
    table = np.delete(np.column_stack([TIMES, VALUES]), np.s_[100:200], axis=0)
    np.savetxt(tmp_path / "a.csv", table, "%.6f;%.18e", header="time;strain", comments="")
    strain = read_strain(tmp_path / "a.csv")
    assert strain.sample_rate == RATE and np.isnan(strain.values[100:200]).all()
    np.testing.assert_array_equal(strain.values[200:], VALUES[200:])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "rows of numbers"),
        (b"1e-21\n2e-21\n", "no times"),
        (b"0 1 2\n1 1 2\n", "3 columns"),
        (b"1.126259e9 1e-21\n1.126259e9 2e-21\n", "even steps"),
        (b"0.0 1e-21\n0.1 oops\n", "oops"),
        (f"{HEADER}\n1e-21\n2e-21\n".encode(), "promises 8,192"),
        (f"{HEADER}000000\n1e-21\n".encode(), "over the limit"),
        (gzip.compress(b"0 1e-21\n" * 99, mtime=0)[:-12], "damaged"),
    ],
)
def test_bad_text(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"a.txt: .*{message}"):
        read_strain(tmp_path / "a.txt")


def test_text_cut_within_its_last_number(tmp_path):
    (tmp_path / "a.txt").write_text(f"{START} 1.5e-21\n{START}.5 1.5e-21\n{START + 1} 1.5e-2")
    with pytest.raises(InputError, match="cut short"):
        read_strain(tmp_path / "a.txt")


def test_a_huge_file_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("H1:STRAIN", (10**10,), float, chunks=True).attrs.update(x0=0, dx=1e-4)
    with pytest.raises(InputError, match="over the limit"):
        read_strain(tmp_path / "a.h5")


def test_other_files_are_not_strain(tmp_path):
    (tmp_path / "photometry.dat").write_text("57983.0 ps1::g 18.5 0.1\n")
    (tmp_path / "psd.txt").write_text("20 1e-46\n21 1e-46\n")
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file["mean"] = VALUES
    assert not any(map(is_strain_file, [*tmp_path.iterdir(), tmp_path, tmp_path / "absent"]))


def test_frames_without_a_reader_say_what_to_install_and_restyle_nothing(tmp_path):
    (tmp_path / "a.gwf").write_bytes(b"IGWD" + (46).to_bytes(8).ljust(46))
    script = """
import sys, matplotlib
sys.modules.update(dict.fromkeys(["lal", "lalframe", "LDAStools", "framel"]))
import askance.gw.data.segment, askance.gw.data.open_data, askance.gw.data.strain_file as files
assert not {"gwpy", "gwosc", "astropy", "scipy.signal"} & set(sys.modules)
style = matplotlib.rcParams["font.size"], matplotlib.rcParams["axes.grid"]
try:
    files.read_strain("a.gwf")
except ValueError as error:
    print(error)
assert style == (matplotlib.rcParams["font.size"], matplotlib.rcParams["axes.grid"])
"""
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "pip install lalsuite" in said


class OpenData(BaseHTTPRequestHandler):
    """The part of GWOSC's API, version 2, that the gwosc package asks for."""

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        server.asked.append(url.path)
        if url.path == "/api/v2/event-versions/GW150914":
            body = json.dumps({"gps": START + 4.4, "detectors": ["L1", "G1", "H1"]}).encode()
        elif url.path == "/api/v2/event-versions/GW150914/strain-files":
            prefix = f"{server.url}/{parse_qs(url.query)['detector'][0]}"
            results = [{"download_url": f"{prefix}-{span}.hdf5"} for span in server.spans]
            body = json.dumps({"num_pages": 1, "next": None, "results": results}).encode()
        elif (server.folder / url.path[1:]).is_file():
            body = (server.folder / url.path[1:]).read_bytes()
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service(tmp_path, monkeypatch):
    from astropy.config import set_temp_cache
    from gwosc.api.v2 import JSON_CACHE

    JSON_CACHE.clear()
    with HTTPServer(("127.0.0.1", 0), OpenData) as server, set_temp_cache(tmp_path):
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.folder, server.asked, server.spans = tmp_path, [], [f"{START + 3}-2", f"{START}-8"]
        for factor, name in enumerate(["H1", "L1"], 1):
            write_gwosc(tmp_path / f"{name}-{START}-8.hdf5", name, values=factor * VALUES)
        monkeypatch.setenv(HOST_VARIABLE, server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_event_is_downloaded_once(service):
    strain, gps = fetch_event("GW150914")
    assert list(strain) == ["H1", "L1"] and gps == START + 4.4
    np.testing.assert_array_equal(strain["L1"].values, 2 * VALUES)
    strain, _ = fetch_event("GW150914", ["L1"], seconds=2, host=service.url)
    assert list(strain) == ["L1"] and strain["L1"].start == START + 2
    assert sum(path.endswith("hdf5") for path in service.asked) == 2


def test_events_that_cannot_be_had(service):
    with pytest.raises(InputError, match=r"^strain.event: .*knows no event 'GW150915'"):
        fetch_event("GW150915")
    with pytest.raises(InputError, match="no data from V1"):
        fetch_event("GW150914", ["H1", "V1"])
    path = service.folder / f"H1-{START}-8.hdf5"
    path.write_text("Down for maintenance")
    with pytest.raises(InputError, match=f"H1: {service.url}/H1"):
        fetch_event("GW150914")
    write_gwosc(path)
    assert fetch_event("GW150914")[0]["H1"].duration == 8


def test_offline(service):
    service.shutdown()
    service.server_close()
    with pytest.raises(InputError, match=r"Check the network.*strain\.files"):
        fetch_event("GW150914")
