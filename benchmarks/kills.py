"""Kill fits, trainings and campaigns at random moments, resume, and compare with unbroken ones.

python benchmarks/kills.py [KILLS] [SEED] [FULL_DISKS] [amid-trials]

A short campaign is mostly its start, so `amid-trials` kills only campaigns, after a random trial.
"""

import hashlib
import itertools
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import psutil

RUN = """\
photometry: {{file: data.dat, trigger_time: 60000{}}}
model: line.py:line
priors: {{start: "Normal(18, 1)", fading: "Normal(0.5, 0.5)"}}
systematics: 0.1
"""
INPUTS = {
    "data.dat": "".join(f"{60000 + t} ps1::g {18 + t / 2} 0.05\n" for t in range(1, 9)),
    "line.py": "def line(p, time, band):\n    return p['start'] + p['fading'] * time\n",
    "fit.yaml": RUN.format(""),
    "coverage.yaml": RUN.format(", noise: 0.05"),
    "flare.py": "import time\nimport numpy as np\n\ndef flare(p, days, bands):\n"
    "    time.sleep(0.8)\n"
    "    return -15 - p['a'] + np.outer(np.log(days / (1 + p['b'])) ** 2, [0.5, 0.4])\n",
    "train.yaml": "simulator: flare.py:flare\ncount: 16\nparameters: {a: [0, 1], b: [0, 1]}\n"
    "time_range: [1, 3]\ntimes: 6\nbands: [sdssg, sdssi]\n",
}
COMMANDS = {
    "fit": "fit fit.yaml --out {}",
    "train": "train train.yaml --out {}/model.h5 --workers 1",
    "coverage": "coverage coverage.yaml --trials 16 --out {} --workers 1",
}
SIGNALS = signal.SIGKILL, signal.SIGTERM, signal.SIGINT


def start(command: str, out: str, largest_file: int = resource.RLIM_INFINITY) -> subprocess.Popen:
    def prepare() -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    words = [sys.executable, "-m", "askance", *COMMANDS[command].format(out).split()]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(words, start_new_session=True, preexec_fn=prepare, **pipes)


def finish(process: subprocess.Popen) -> tuple[int, str]:
    errors = process.communicate(timeout=600)[1]
    return process.returncode, errors


def survivors(process: subprocess.Popen) -> list[int]:
    """Of its session, a few seconds after it has ended."""
    for _ in range(50):
        found = []
        for other in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                    found.append(other.pid)
        if not found:
            break
        time.sleep(0.1)
    return found


def results(out: str) -> dict[str, str]:
    """The checksum of every file that a user takes away."""
    files = (x for x in Path(out).glob("[!.]*") if x.is_file())
    return {x.name: hashlib.sha256(x.read_bytes()).hexdigest() for x in files}


def trials(out: str) -> list[int]:
    lines = (x for file in Path(out).glob("trials/*.jsonl") for x in file.read_text().splitlines())
    return [json.loads(line)["trial"] for line in lines if line.endswith("]}")]


def resume(command: str, out: str, expected: tuple[int, dict[str, str]]) -> tuple[str, list[str]]:
    """What had been saved, and every fault."""
    pieces, fitted, written = list(Path(out).rglob("*.npz")), trials(out), results(out)
    status, errors = finish(start(command, out))
    # A surrogate that is whole is never replaced unasked.
    is_done = "model.h5" in written and "exists" in errors
    has_resumed = command == "train" or not (pieces or fitted) or "result.nc" in written
    faults = {
        f"exit status {status}: {errors[-300:]}": status != expected[0] and not is_done,
        "other results": results(out) != expected[1],
        "a file was not whole": not written.items() <= expected[1].items(),
        "it started again": not has_resumed and f"with {len(pieces or fitted)} " not in errors,
        "a trial was fitted twice": len(trials(out)) != len(set(trials(out))),
        "drafts are left": any(Path(out).rglob("*.part")),
    }
    saved = f"{len(pieces or fitted)} pieces and {len(written)} results saved"
    return saved, [fault for fault, is_so in faults.items() if is_so]


def kill(command: str, out: str, number: int, moment: float, saved: int) -> list[str] | None:
    """After `moment` seconds and `saved` trials. None if it was as good as finished by then."""
    process = start(command, out)
    with suppress(subprocess.TimeoutExpired):
        process.wait(moment)
        return None
    while len(trials(out)) < saved and process.poll() is None:
        time.sleep(0.01)
    # A batch system and a terminal signal every process; the kernel, short of memory, kills one.
    (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
    process.wait(120)
    if orphans := survivors(process):
        os.killpg(process.pid, signal.SIGKILL)
    return ["orphans"] * bool(orphans) if finish(process)[0] or orphans else None


def main(kills: str = "20", seed: str = "0", full_disks: str = "3", amid_trials: str = "") -> None:
    random, expected, seconds, failures = Random(int(seed)), {}, {}, 0
    folders = (f"out{index}" for index in itertools.count())
    commands = ["coverage"] if amid_trials else list(COMMANDS)
    for command in commands:
        if not amid_trials:
            finish(start(command, next(folders)))  # fills the cache, so the time is the usual one
        began, out = time.monotonic(), next(folders)
        expected[command] = finish(start(command, out))[0], results(out)
        seconds[command] = time.monotonic() - began
        assert len(expected[command][1]) >= 2, f"{command} fails unbroken"
        print(f"{command} takes {seconds[command]:.1f} s unbroken", flush=True)
    for index in range(int(kills) + int(full_disks)):
        turn, place = divmod(index, len(commands))
        command, number, faults = commands[place], SIGNALS[turn % 3], None
        while faults is None and index < int(kills):
            # The first quarter is spent on imports.
            out, moment = next(folders), seconds[command] * random.uniform(0.25, 1)
            moment, fitted = (0, random.randint(1, 12)) if amid_trials else (moment, 0)
            faults = kill(command, out, number, moment, fitted)
            event = number.name + (f" after trial {fitted}" if fitted else f" at {moment:.1f} s")
            seconds[command] = moment if faults is None else seconds[command]
        if faults is None:
            out, size = next(folders), round(10 ** random.uniform(3, 4.7))
            status, errors = finish(start(command, out, size))
            is_clear = status == 2 and "Make room" in errors and "Traceback" not in errors
            event, faults = f"files of {size} bytes at most", [errors[-300:]] * (not is_clear)
        saved, later = resume(command, out, expected[command])
        failures += bool(faults + later)
        print(f"{command}, {event}, {saved}: {'; '.join(faults + later) or 'the same'}", flush=True)
    print(f"{failures} of {kills} kills and {full_disks} full disks lost or changed anything.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        # Compiling would be most of the work.
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path("compiled").absolute())
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        for name, text in INPUTS.items():
            Path(name).write_text(text)
        main(*sys.argv[1:])
