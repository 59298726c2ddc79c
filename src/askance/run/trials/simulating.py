"""Writing one simulated data set, with a run file that fits it."""

from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any

from askance.errors import InputError, located
from askance.run.folder import claimed
from askance.run.schema import read_run_file
from askance.run.trials.experiment import experiment_of


def simulate(
    run: str | Path,
    out: str | Path,
    *,
    seed: int = 0,
    overwrite: bool = False,
    say: Callable[[str], None] = lambda text: None,
) -> Path:
    """Write the data of a campaign's trial 0 to `out`. Gives the path of their run file."""
    path, folder, seed = Path(run), Path(out), whole_number(seed, "the seed")
    given = read_run_file(path)
    with located(path):
        experiment = experiment_of(given, path.parent)
        inputs = [path, *experiment.files().values()]
    if own := [x for x in inputs if folder.resolve() in (x.parent.resolve(), x.resolve().parent)]:
        raise InputError(f"{folder} holds {own[0].name}, which the run reads. Give another --out.")
    with claimed(folder, rival=f"another command is using {folder}"):
        if not overwrite and (others := sorted(folder.glob("[!.]*"))):
            raise InputError(
                f"{folder} already holds {others[0].name}. Give another --out, or --overwrite."
            )
        # An interruption must not leave the old truth beside new data.
        (folder / "run.yaml").unlink(missing_ok=True)
        with located(path):
            experiment.write(seed, folder)
    say(experiment.describe())
    return folder / "run.yaml"


def whole_number(value: Any, name: str, least: int = 0) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) < 2**63
    ):
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
