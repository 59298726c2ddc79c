"""Training a surrogate: from a spec to its file, its report and a verdict."""

import importlib
import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from askance import __version__
from askance.errors import InputError, ReportError, drawing, located, suggest
from askance.files import replacing
from askance.parallel import Pool
from askance.run.schema import validated
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.spec import AfterglowSpec, Spec
from askance.run.train.waveforms.spec import WaveformSpec
from askance.run.yaml_file import read_yaml

if TYPE_CHECKING:
    from askance.report.training import TrainingResult

# Each kind's keys, and the module of run.train whose `train` takes them.
_KINDS: dict[str, tuple[type[Spec], str]] = {
    "light_curves": (LightCurveSpec, "light_curves.training"),
    "afterglow": (AfterglowSpec, "afterglows"),
    "waveforms": (WaveformSpec, "waveforms.training"),
}


def train(
    spec: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = lambda text: None,
) -> "TrainingResult":
    """Train what a spec's file or mapping describes, and write the surrogate to `out`.

    Beside it go a report, a summary and a simulator's runs. `say` is told of the progress.
    """
    path, out = None if isinstance(spec, Mapping) else Path(spec), Path(out)
    kind, checked = read_spec(spec, out.stem)
    _check_free(out, overwrite)
    (pool := Pool(workers, scheduler)).check()

    from askance.report.training import TrainingResult
    from askance.run.folder import claimed
    from askance.run.train.simulator import Job

    job = Job(path.parent if path else Path(), out.with_suffix(".runs"), pool, say)
    names = [out.with_suffix(x).name for x in (out.suffix, ".summary.json", ".report.html")]
    with claimed(out.parent, f".{out.name}.lock", f"another training is writing {out}", names):
        _check_free(out, overwrite)
        with located(path) if path else nullcontext():
            module = importlib.import_module(f"askance.run.train.{_KINDS[kind][1]}")
            trained = module.train(checked, job)
        result = TrainingResult.of(
            str(checked.name), out, trained.assessment, trained.method, trained.findings
        )
        about = {"name": checked.name, "cite": checked.cite or trained.cite, "askance": __version__}
        _write(result, lambda file: trained.save(file, about | result.credentials()))
    return result


def _write(result: "TrainingResult", save: Callable[[Path], None]) -> None:
    """The surrogate comes last: until it is there, the same command may finish the work."""
    out, failure = result.path, None
    summary, texts = out.with_suffix(".summary.json"), {}
    try:
        with drawing(out):
            texts[summary] = json.dumps(result.summary(), indent=2) + "\n"
            texts[result.report] = result.page()
    except ReportError as error:
        failure = error
    with ExitStack() as drafts:
        save(drafts.enter_context(replacing(out)))
        for path, text in texts.items():
            drafts.enter_context(replacing(path)).write_text(text, encoding="utf-8")
        # No moment may show a report beside a surrogate that it does not describe.
        for stale in (result.report, summary, out):
            stale.unlink(missing_ok=True)
    if failure:
        raise failure


def read_spec(spec: str | Path | Mapping[str, Any], name: str) -> tuple[str, Spec]:
    path = None if isinstance(spec, Mapping) else Path(spec)
    wanted = "a training spec. Give a YAML file that names the simulations or the simulator"
    settings = dict(spec) if isinstance(spec, Mapping) else read_yaml(spec, wanted)
    if (kind := str(settings.get("kind", "light_curves"))) not in _KINDS:
        raise InputError(f"{path or 'spec'}: kind: {kind!r} is not known. {suggest(kind, _KINDS)}")
    return kind, validated(_KINDS[kind][0], {"name": name} | settings, path)


def _check_free(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() not in (".h5", ".hdf5") or out.is_dir():
        raise InputError(f"--out: name the surrogate's file, as in model.h5, and not {out}.")
    if not out.exists():
        return
    if not overwrite:
        raise InputError(f"{out} exists. Give another --out, or --overwrite to replace it.")
    from askance.surrogate.storage import kind_of

    # Simulations are HDF5 too, and a slip of the hand must not cost them.
    with located("--overwrite replaces only a surrogate"):
        kind_of(out)
