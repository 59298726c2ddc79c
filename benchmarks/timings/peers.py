"""Whole trainings and fits, beside fiestaEM 0.3.0's and cogwheel 1.6's."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from timings import commands
from timings.bench import BENCHMARKS, Bench
from timings.commands import COSTS, INPUTS, by_state, sampling_columns, twice
from timings.fiesta import jet_model, kasen_model, run_fiesta, train_kasen
from timings.tables import Figures, beside, figure, ratio, table

_RECIPES = {"stock": "fiesta, its authors' settings", "tuned": "fiesta, tuned on validation"}
# Its defaults need 4.4 million likelihoods, a fifth of them with gradients.
_LIGHTER_FLOWMC = "n_chains=20", "n_max_examples=2000", "batch_size=2000"


def training(bench: Bench) -> Iterator[str]:
    def trained_by_fiesta(recipe: str) -> Figures:
        name = f"fiesta train {recipe}"
        return bench.measured(name, lambda x: [train_kasen(bench, x, recipe)], "data", "fiesta")

    spec = yaml.safe_load((BENCHMARKS.parent / "recipes/kasen2017.yaml").read_text())
    spec["simulations"] = str(bench.real("data/grids/kasen2017_grid.h5"))
    (path := bench.folder("specs") / "kasen2017.yaml").parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(spec, sort_keys=False))
    grid = twice(bench, "train grid", ["train", path], "data", out="model.h5")
    rows = by_state({"`askance train`": grid})
    rows |= {label: trained_by_fiesta(recipe) for recipe, label in _RECIPES.items()}
    rows = {label: beside(row, "ours", grid.get("cold", {})) for label, row in rows.items()}
    over = {"Over askance, cold": ratio(bench.clock, f"{bench.clock} ours")}
    note = "askance's has its held-out tests and report. fiesta trains one network, untested."
    yield table("Training on the Kasen grid", rows, COSTS | over, note)


def training_on_a_simulator(bench: Bench) -> Iterator[str]:
    fresh = twice(bench, "train simulator", ["train", INPUTS / "blackbody.yaml"], out="model.h5")
    yield table("Training on a simulator", by_state({"60 runs, five parameters": fresh}), COSTS)


def kilonova_fit(bench: Bench) -> Iterator[str]:
    def measure(folder: Path) -> Iterator[Figures]:
        files = bench.real("data"), kasen_model(bench, folder), folder / "samples.npz"
        settings = "--sampler=blackjax-smc", "--set=n_particles=256"
        yield run_fiesta(bench, folder, "fit.py", *files, *settings)

    peer = {"fiesta": bench.measured("fiesta fit AT2017gfo", measure, "data", "fiesta")}
    note = (
        "fiesta runs its SMC sampler with 256 particles, where its default of 8,000 would take "
        "hours, and draws no plots. Every distinct particle is credited as an effective sample."
    )
    yield _beside_fit(bench, "AT2017gfo", peer, note)


def afterglow_fit(bench: Bench) -> Iterator[str]:
    event = "GRB 170817A"
    ours = commands.fit(bench, event)

    def measure(folder: Path) -> Iterator[Figures]:
        fitted = commands.run_file(bench, event), commands.output(bench, f"fit {event}")
        model, error = jet_model(bench, folder, *fitted)
        problem = bench.real("data"), model, "--event=grb170817a"
        speed = run_fiesta(bench, folder, "likelihood.py", *problem, "--seconds=1")
        settings = [f"--set={x}" for x in _LIGHTER_FLOWMC]
        fit = run_fiesta(bench, folder, "fit.py", *problem, folder / "samples.npz", *settings)
        fit["quantiles"]["sys_err"] = fit["quantiles"].pop("em_syserr")
        fastest = max(speed["single_per_second"], speed["batched_per_second"])
        generous = {"ess": fit["ess"], bench.clock: fit["n_samples"] / fastest}
        yield fit | {"generous": generous, "median_error": error}

    theirs = bench.measured(f"fiesta fit {event}", measure, "data", "fiesta", ours)
    # Few chains share the cost of compiling and of training the flow, so this leaves that out.
    generous = {"The same, charged one likelihood a kept step": theirs.get("generous", {})}
    note = (
        "fiesta runs flowMC with 20 chains in place of 500, and draws no plots. It ships no jet, "
        "so its trainer makes one from draws of `gaussian_jet`, in time that is not counted."
    )
    if "median_error" in theirs:
        note += f" The two differ by a median of {theirs['median_error']:.3f} mag."
    yield _beside_fit(bench, event, {"fiesta": theirs} | generous, note)
    fits = {"askance": ours.get("cold", {}), "fiesta": theirs}
    rows: dict[str, Figures] = {}
    for label, fit in fits.items():
        for name, points in fit.get("quantiles", {}).items():
            rows.setdefault(name, {})[label] = "{1:.3f} [{0:.3f}, {2:.3f}]".format(*points)
    yield table("Their medians, with 5% and 95% points", rows, {x: figure(x) for x in fits})


def strain_fit(bench: Bench) -> Iterator[str]:
    def fitted(name: str, option: str, *needs: Figures) -> Figures:
        def measure(folder: Path) -> Iterator[Figures]:
            script = bench.cogwheel, BENCHMARKS / "cogwheel_peer.py"
            process = bench.run([*script, bench.real(""), folder, option], folder / "log").checked()
            yield process.printed() | process.cost

        return bench.measured(f"cogwheel {name}", measure, "data", "cogwheel", *needs)

    # Its first run after installing builds a table and keeps it, which it is not charged for.
    tables = fitted("tables", "--quick")
    peers = {
        f"cogwheel, {live:,} live points": fitted(f"fit {live}", f"--live={live}", tables)
        for live in (1000, 300)
    }
    note = (
        "cogwheel has the (2,2) mode and no errors, on one thread. 1,000 live points is its "
        "default, and 300 are just enough for 2,000 samples."
    )
    yield _beside_fit(bench, "GW150914", peers, note)


def _beside_fit(bench: Bench, event: str, peers: Mapping[str, Figures], note: str) -> str:
    ours, clock = commands.fit(bench, event), bench.clock
    rows = by_state({"`askance fit`": ours}) | dict(peers)
    rows = {label: beside(row, "ours", ours.get("cold", {})) for label, row in rows.items()}
    columns = COSTS | sampling_columns(bench) | {"R-hat": figure("r_hat")}
    columns["Time over askance's, cold"] = ratio(clock, f"{clock} ours")
    columns["askance's rate, cold, over it"] = lambda x: (
        x["ess ours"] / x[f"{clock} ours"] / (x["ess"] / x[clock])
    )
    return table(f"The whole fit of {event}", rows, columns, note)
