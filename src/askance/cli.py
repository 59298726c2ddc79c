"""The askance command. Heavy imports wait until a command needs them."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import askance
from askance.errors import InputError, ReportError, printable

if TYPE_CHECKING:
    from askance.inference.problem import Problem

FAILED, BAD_INPUT, NOT_CONVERGED = 1, 2, 3
_LAYOUT = "\n\t"

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a result in that folder.")]
Workers = Annotated[
    int | None,
    typer.Option(min=0, help="Processes to run on; 0 for this one.", show_default="one a core"),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on instead.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"askance {askance.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian fits of transients, with the model's own error in the likelihood.

    Exit status: 0 success, 2 bad input or a full disk, 1 any other failure.

    3 means finished, but not converged or not calibrated.
    """
    # Users' names may be in any script, and what is printed may be read back as a file.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Otherwise this process takes three quarters of a GPU's memory, which its workers need.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # BLAS threads spin while they wait: on a busy machine, training took four times as long.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and tracing make millions of objects that last. Searching them for garbage, as they
    # come and again at the end, took an eighth of a small fit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("askance-demo"),
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit a simulated kilonova with and without model error. Needs no network and no files."""
    with _refusing_bad_input():
        askance.cache_compiled_code()
        from askance.inference.result_file import load_result
        from askance.run.demo import demo_problem, demo_text

        _fit(demo_problem(seed), out, seed, overwrite)
        print(f"\n{demo_text(load_result(out))}")


@app.command()
def fit(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN.yaml...", help="The run file, or several.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="The folder for the results; for several runs, for a folder each.",
            show_default="./RUN-result",
        ),
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit what a run file describes. The same command resumes an interrupted fit."""
    with _refusing_bad_input():
        first = out or Path(f"{runs[0].stem}-result")
        if len(runs) == 1 and scheduler is None:
            _start(runs[0])
            _fit(askance.load_run(runs[0]), first, seed, overwrite)
            return
        from askance.parallel import Pool
        from askance.run.batch import fit_batch, folders_of
        from askance.run.schema import read_run_file

        folders = folders_of(runs, out) if len(runs) > 1 else {runs[0]: first}
        # Any other fault, such as a missing file, fails its own fit alone.
        for run in runs:
            read_run_file(run)
        askance.cache_compiled_code()
        with _resumable("the fits"):
            results = fit_batch(folders, seed, Pool(workers, scheduler), overwrite, _say)
        print()
        for run in (run for run in runs if not results[run].failed):
            print(f"The report on {run} is {folders[run] / 'report.html'}")
        if failed := [str(run) for run in runs if results[run].failed]:
            raise InputError(f"{len(failed)} of {len(runs)} fits failed: {', '.join(failed)}.")
        if not all(result.converged for result in results.values()):
            raise typer.Exit(NOT_CONVERGED)


@app.command()
def simulate(
    run: Annotated[Path, typer.Argument(metavar="RUN.yaml", help="The run file.")],
    out: Annotated[Path, typer.Option(help="The folder for the data and their run file.")],
    seed: Seed = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files there.")] = False,
) -> None:
    """Write simulated data with a known truth, and a run file that fits them."""
    with _refusing_bad_input():
        _start(run)
        from askance.run.trials import simulating

        written = simulating.simulate(run, out, seed=seed, overwrite=overwrite, say=_say)
        print(f"The data are in {out}. Fit them with: askance fit {written}")


@app.command()
def coverage(
    run: Annotated[Path, typer.Argument(metavar="RUN.yaml", help="The run file.")],
    trials: Annotated[int, typer.Option(min=1, help="The number of simulated data sets.")],
    out: Annotated[
        Path | None,
        typer.Option(help="The folder for the results.", show_default="./RUN-coverage"),
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit many simulated data sets: do the intervals hold the truth? The same command resumes."""
    with _refusing_bad_input():
        _start(run)
        from askance.report.coverage import coverage_text
        from askance.run.trials import campaign

        out = out or Path(f"{run.stem}-coverage")
        with _resumable("the campaign"):
            result = campaign.coverage(
                run,
                trials,
                out=out,
                seed=seed,
                workers=workers,
                scheduler=scheduler,
                overwrite=overwrite,
            )
        print(f"{coverage_text(result)}\n\nThe report is {out / 'report.html'}")
        if not result.quotable:
            raise typer.Exit(NOT_CONVERGED)


@app.command()
def show(
    file: Annotated[
        Path,
        typer.Argument(
            help="Photometry, strain, a run file, a training spec, a model, or a result."
        ),
    ],
    csv: Annotated[bool, typer.Option("--csv", help="Print photometry or samples as CSV.")] = False,
) -> None:
    """Say how a file is understood."""
    with _refusing_bad_input():
        from askance.run.showing import describe_file

        _say(describe_file(file, csv).rstrip("\n"))


@app.command()
def forecast(
    run: Annotated[Path, typer.Argument(metavar="RUN.yaml", help="The run file.")],
    out: Annotated[
        Path | None,
        typer.Option(help="The folder for the results.", show_default="./RUN-forecast"),
    ] = None,
) -> None:
    """Fisher intervals at the run's truth or best fit, and the bias from a wrong model."""
    with _refusing_bad_input():
        _start(run)
        from askance.report.forecast import forecast_text
        from askance.report.text import priors_in_force, table
        from askance.run import forecasting
        from askance.run.loading import load_run
        from askance.run.studies import check_folder

        out = out or Path(f"{run.stem}-forecast")
        check_folder(out, "forecast")
        problem = load_run(run)
        priors = table(list(priors_in_force(problem).items()))
        print(f"Priors in force\n{priors}\n", flush=True)
        text = forecast_text(forecasting.forecast(problem, out=out))
        print(f"{text}\n\nThe report is {out / 'report.html'}")


@app.command()
def compare(
    fits: Annotated[list[Path], typer.Argument(metavar="DIR DIR...", help="Finished fits.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("comparison"),
) -> None:
    """Bayes factors, overlaid posteriors, and whether fits of strain agree on the remnant."""
    with _refusing_bad_input():
        from askance.report.comparison import comparison_text
        from askance.run import comparing

        comparison = comparing.compare(fits, out=out)
        print(f"{comparison_text(comparison)}\n\nThe report is {out / 'report.html'}")
        if not comparison.converged:
            raise typer.Exit(NOT_CONVERGED)


@app.command()
def train(
    spec: Annotated[Path, typer.Argument(metavar="SPEC.yaml", help="What to train, on what.")],
    out: Annotated[Path, typer.Option(metavar="MODEL.h5", help="The surrogate's file.")],
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Build a surrogate and measure its error. The same command resumes a simulator's runs."""
    with _refusing_bad_input():
        from askance.run import training

        training.read_spec(spec, out.stem)
        askance.cache_compiled_code()
        with _resumable("the training, and keeps a simulator's runs"):
            result = training.train(
                spec, out, workers=workers, scheduler=scheduler, overwrite=overwrite, say=_say
            )
        print(f"\n{result}\n\nThe surrogate is {out}, and the report is {result.report}")
        if not result.quotable:
            raise typer.Exit(NOT_CONVERGED)


def _start(run: Path) -> None:
    """A mistyped run file is refused before JAX, and the modules that need it, are imported."""
    from askance.run.loading import checked_run_file

    checked_run_file(run)
    askance.cache_compiled_code()


def _say(text: str) -> None:
    print(printable(text, _LAYOUT), flush=True)


def _fit(problem: "Problem", out: Path, seed: int, overwrite: bool) -> None:
    from askance.report.text import problem_text, result_text
    from askance.run import fitting

    print(problem_text(problem), end="\n\n", flush=True)
    with _resumable("the fit"):
        result = fitting.fit(problem, seed, out=out, overwrite=overwrite)
    print(f"{result_text(result)}\n\nThe report is {out / 'report.html'}")
    if not result.converged:
        raise typer.Exit(NOT_CONVERGED)


@contextmanager
def _resumable(work: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"askance: interrupted. The same command resumes {work}.", file=sys.stderr)
        raise


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _exit(BAD_INPUT, str(error)) from None
    except ReportError as error:
        raise _exit(FAILED, str(error)) from None
    except MemoryError as error:
        raise _exit(FAILED, f"out of memory. {error}") from None


def _exit(status: int, message: str) -> typer.Exit:
    print(f"askance: {printable(message, _LAYOUT)}", file=sys.stderr)
    return typer.Exit(status)
