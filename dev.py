"""Set up an environment in .venv, then run the demo or the checks. Needs only Python.

python3 dev.py demo [options of askance demo]
python3 dev.py test [options of pytest]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def run(program: str, *arguments: str, folder: Path = ROOT) -> None:
    print("+", program, *arguments, flush=True)
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=folder):
        sys.exit(status)


def install(extras: str) -> None:
    """Does nothing if these extras of this pyproject.toml are already installed."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{wanted[:16]}"
    if not stamp.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        run("python", "-m", "pip", "install", "--quiet", "--editable", f".{extras}")
        stamp.touch()


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("askance needs Python 3.11 or newer.")
    command, arguments = sys.argv[1:2], sys.argv[2:]
    if command == ["demo"]:
        install("")
        run("askance", "demo", *arguments, folder=Path.cwd())
    elif command == ["test"]:
        install("[test]")
        run("ruff", "check", ".")
        run("ruff", "format", "--check", ".")
        run("mypy")
        run("lint-imports")
        # Each core has a process of its own, and idle BLAS threads spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        run("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
