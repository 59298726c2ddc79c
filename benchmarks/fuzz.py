"""Damage each kind of input at random. It must be read or refused: no traceback, hang or code run.

python benchmarks/fuzz.py [CASES] [SEED] [NAME...]
"""

import gzip
import multiprocessing
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from random import Random

import h5py
import numpy as np
from damage import CANARY, damage

import askance
from askance.gw.distortions.systematics import read_systematics
from askance.gw.waveform.axes import MODES
from askance.gw.waveform.training.run_files import read_run
from askance.inference.prior_text import parse_prior, read_prior_file
from askance.precision import in_float64
from askance.run.loading import existing_file
from askance.run.schema import read_run_file
from askance.run.showing import describe_file
from askance.run.strain import load_segment
from askance.run.yaml_file import read_yaml

FIXTURES = Path(__file__).resolve().parents[1] / "tests/fixtures"
SECONDS, BYTES = 5, 3 * 2**30
ROWS = [(a, b, t) for a in (1, 2, 3, 4) for b in (1, 2, 3) for t in (1, 2, 3)]
RUN = "photometry:\n  file: data.dat\n  trigger_time: 60000\n{}model: line.py:line\npriors:\n{}"
TEXTS = {
    "prior.txt": "TruncatedNormal(mu=np.pi/2, sigma=10**-1.5, minimum=0, maximum=2, name='a')",
    "formula.txt": "np.log10(10**blue.mass + 2 * radio-3GHz) / -sqrt(x) - pi",
    "file.prior": "a = Uniform(minimum=0, maximum=1)\nb = 2.5 # c\nc = PowerLaw(2, 1, 5)\n"
    "d = Interped([0, 1, 2], [1, 2, 1])\ne = Sine()\nf = Triangular(1, 0, 2)\n"
    "g = AlignedSpin(a_prior=Uniform(0, 0.8))\nh = UniformSourceFrame(10, 900)\n"
    "i = UniformInComponentsMassRatio(0.2, 1)\na - b = Constraint(0, inf)\n",
    "data.dat": "".join(f"6000{t} ps1::{x} 18.{t} 0.1\n" for t in "123" for x in "gri"),
    "line.py": "def line(p, time, band):\n    return p['start'] + 0.1 * time\n",
    "run.yaml": RUN.format(
        "  time_range: [0, 9]\n  bands: [ps1::g, ps1::r]\n  band_names: {ps1::i: sdssi}\n"
        "  detection_limit: {ps1::g: 24}\n",
        "  start: Uniform(17, 19)\n  sys_err: LogUniform(0.01, 1)\nmodel_error: {form: none}\n"
        "truth: {start: 18}\n",
    ),
    "with.yaml": RUN.format("", "  start: Uniform(17, 19)\nsystematics: systematics.yaml\n"),
    "systematics.yaml": "blue:\n  filters: [ps1::g]\n  time_nodes: 2\n  time_range: log 1 3\n"
    "  prior: LogUniform\n  params: {xmin: 0.05, xmax: 1}\nremaining:\n  time_nodes: 1\n"
    "  prior: Uniform(0.1, 2)\n  correlation: {time: 0.5, wavelength: 0.3, white: 0.1}\n",
    "with_nmma.yaml": RUN.format("", "  start: Uniform(17, 19)\nsystematics: nmma.yaml\n"),
    "nmma.yaml": "config:\n  withTime:\n    value: true\n    filters: [[ps1::g, ps1::r], null]\n"
    "    time_nodes: 2\n    type: Uniform\n    minimum: 0\n    maximum: 2\n"
    "  withoutTime: {value: false, type: Uniform, minimum: 0, maximum: 2}\n",
    "modes.yaml": "main:\n  modes: [22]\n  frequency_nodes: 3\n  frequency_range: log 20 300\n"
    "  amplitude: [0.05, 0.1, 0.3]\n  phase: LogUniform(0.01, 0.3)\n"
    "  correlation: {frequency: 0.3, white: 0.2}\nremaining:\n  frequency_nodes: 2\n  size: 0.2\n",
    "strain.yaml": "strain:\n  files: {H1: [gwosc.h5]}\n  trigger_time: 1000000016\n  duration: 2\n"
    "  post_trigger: 1\n  frequency_range: [20, 100]\nmodel: aligned_bbh\n",
    "strain.txt": "".join(f"{1e9 + i / 16:.4f} {i - 7.5}e-21\n" for i in range(32)),
    "gwosc.txt": "# strain for H1\n# 4 samples per second\n# starting GPS 1000000000 duration 2\n"
    + "1.5e-21\n" * 8,
    "table.csv": "a,b,t[days],sdssg,sdssr\n"
    + "".join(f"{a},{b},{t},{t / a - 16:.2f},{t / b - 17:.2f}\n" for a, b, t in ROWS),
    "spec.yaml": "simulations: table.csv\nunits: {times: day, flux: AB at 10 pc}\n"
    "parameters: {mass: log10(a)}\nbands: [sdssg]\ntime_range: [1, 3]\nrise: [2, 1]\n",
    "nph1_mej0.01.txt": "2\n3\n2 0.5 2.5\n"
    + "".join(f"{x}000 1.5e-03 1.2e-03\n" for x in "456456"),
}


def write_inputs(folder: Path) -> None:
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    (folder / "strain.txt.gz").write_bytes(gzip.compress(TEXTS["strain.txt"].encode(), mtime=0))
    for fixture in (*FIXTURES.glob("*.h5"), *FIXTURES.glob("*.nc")):
        shutil.copyfile(fixture, folder / fixture.name)
    noise = 1e-21 * np.random.default_rng(0).standard_normal(32 * 256)
    points, days, nus = np.array(ROWS)[::3, :2] / 10, [1.0, 2, 3], [3e14, 4e14, 5e14, 6e14]
    time = np.arange(-1500.0, 100, 2)
    chirp = np.exp(-1j * (0.3 * time + 9e-5 * time**2)) / np.hypot(3, time / 30)
    np.savez(folder / "modes.npz", **(modes := dict(t=time, h22=chirp, q=2, chi1z=0, chi2z=0)))
    contents = {
        "gwosc.h5": {"meta/Detector": "H1", "strain/Strain": noise}
        | {"quality/simple/DQShortnames": [b"DATA", b"CBC_CAT1"], "quality/simple/DQmask": [3] * 32}
        | {"strain/Strain@Xstart": 1e9, "strain/Strain@Xspacing": 1 / 256},
        "gwpy.h5": {"H1:X": noise, "H1:X@x0": 1e9, "H1:X@dx": 1 / 256, "H1:X@unit": "strain"},
        "layout.h5": {"parameters": points, "times": days, "wavelengths": nus}
        | {"L_nu": np.full((12, 3, 4), 1e26), "parameters@names": "a,b", "times@units": "day"}
        | {"wavelengths@units": "Hz", "L_nu@units": "erg/s/Hz", "L_nu@axes": "row,time,frequency"},
        "fiesta.h5": {"times": days, "nus": nus, "parameter_names": ["a", "b"], "train/X": points}
        | {"train/y": np.full((12, 4, 3), 12.0), "parameter_distributions": "{'a': (0, 1, 'u')}"},
        "knova_m0.01.h5": {"time": days, "nu": nus, "mu": [1.0], "Lnu": np.full((3, 4), 1e26)},
        "modes.h5": modes,
    }
    for name, entries in contents.items():
        with h5py.File(folder / name, "w") as file:
            for key, value in entries.items():
                owner, _, attribute = key.partition("@")
                (file[owner].attrs if attribute else file)[attribute or owner] = value
    for name in ("nph1_mej0.01.txt", "knova_m0.01.h5"):
        for mass in range(2, 13):
            shutil.copyfile(folder / name, folder / name.replace("0.01", f"{mass / 100}"))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _formula(path: Path) -> None:
    priors = askance.Priors({_text(path): "Constraint(0, 1)"})
    priors.check_constraints(["blue.mass", "radio-3GHz", "x"])


@in_float64
def _modes(path: Path) -> None:
    read_systematics(read_yaml(path), askance.Priors({}), MODES, len(MODES), 3, (20, 512))


def _strain_run(path: Path) -> None:
    if section := read_run_file(path).strain:
        load_segment(section, lambda name: existing_file(path.parent, name))


def _simulations(path: Path) -> None:
    spec = path.with_name("any.yaml")
    spec.write_text(f"simulations: '{path.name.replace('0.01', '*')}'\n")
    describe_file(spec, False)


def _shown(path: Path) -> None:
    describe_file(path, False)


READERS: dict[str, Callable[[Path], object]] = {
    "prior.txt": lambda path: parse_prior(_text(path)),
    "formula.txt": _formula,
    "file.prior": read_prior_file,
    "systematics.yaml": lambda path: _shown(path.with_name("with.yaml")),
    "nmma.yaml": lambda path: _shown(path.with_name("with_nmma.yaml")),
    "modes.yaml": _modes,
    "strain.yaml": _strain_run,
    **dict.fromkeys(["run.yaml", "spec.yaml", "gwosc.h5", "gwpy.h5", "result-v1.nc"], _shown),
    **dict.fromkeys(["strain.txt", "gwosc.txt", "strain.txt.gz"], askance.read_strain),
    **dict.fromkeys(["table.csv", "layout.h5", "fiesta.h5"], _simulations),
    **dict.fromkeys(["nph1_mej0.01.txt", "knova_m0.01.h5"], _simulations),
    **dict.fromkeys(["modes.npz", "modes.h5"], read_run),
    **dict.fromkeys(sorted(path.name for path in FIXTURES.glob("*.h5")), _shown),
}


def attempt(path: Path, seed: int, case: int) -> str:
    """Whether it was read or refused. Anything else is raised."""
    whole = path.read_bytes()
    try:
        damage(path, Random(f"{seed} {path.name} {case}"))
        with warnings.catch_warnings(action="ignore"):
            READERS[path.name](path)
        return "read"
    except askance.InputError:
        return "refused"
    finally:
        # A new file, since HDF5 may still hold the old one open.
        path.unlink()
        path.write_bytes(whole)
        assert not Path(CANARY).exists(), "code was run"


def _work(cases: list[tuple[str, int]], seed: int, outcomes) -> None:
    """In a process of its own, which an alarm or a crash may end."""
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    write_inputs(folder := Path(tempfile.mkdtemp(dir=".")))
    for index, (name, case) in enumerate(cases):
        if not (index and case):
            signal.alarm(12 * SECONDS)
            READERS[name](folder / name)
        signal.alarm(SECONDS)
        try:
            outcomes.send(attempt(folder / name, seed, case))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [x for x in frames if re.search("askance/|benchmarks/", x.filename)][-1]
            place = f"{Path(last.filename).name}:{last.lineno}"
            outcomes.send(f"{type(error).__name__} at {place}, {str(error)[:40]!r}")


def _outcomes(cases: list[tuple[str, int]], seed: int) -> Iterator[str]:
    done, context = 0, multiprocessing.get_context("spawn")
    while done < len(cases):
        ours, theirs = context.Pipe(duplex=False)
        (child := context.Process(target=_work, args=(cases[done:], seed, theirs))).start()
        theirs.close()
        with suppress(EOFError):
            while True:
                yield ours.recv()
                done += 1
        child.join()
        if child.exitcode > 0:
            sys.exit(f"{cases[done][0]} cannot be read even whole.")
        if child.exitcode:
            yield "hang" if child.exitcode == -signal.SIGALRM else "crash"
            done += 1


def main(cases: str = "300", seed: str = "0", *chosen: str) -> None:
    names, totals = chosen or READERS, Counter[str]()
    outcomes = _outcomes([(name, case) for name in names for case in range(int(cases))], int(seed))
    for name in names:
        counts = Counter(found := list(islice(outcomes, int(cases))))
        print(f"{name}: {counts.pop('read', 0)} read, {counts.pop('refused', 0)} refused")
        for fault, count in counts.items():
            print(f"    {count} x {fault}; first in case {found.index(fault)}")
        sys.stdout.flush()
        totals.update(x if x in ("read", "refused", "hang", "crash") else "error" for x in found)
    print(dict(totals))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(*sys.argv[1:])
