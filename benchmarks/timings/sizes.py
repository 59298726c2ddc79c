"""Likelihoods and fits of invented data, from small to large."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from timings.bench import Bench
from timings.tables import Column, Figures, figure, microseconds, ratio, table

CALLS: dict[str, Column] = {
    "Build, s": figure("build"),
    "Compile, s": figure("compile"),
    "Singly, µs": microseconds("single"),
    "In batches, µs": microseconds("batch"),
    "Peak GB": figure("gigabytes"),
    "Compile a gradient, s": figure("compile_gradient"),
    "Gradient, µs": microseconds("gradient"),
    "Then peak GB": figure("gradient_gigabytes"),
}
DENSE: dict[str, Column] = {
    "Dense, µs": microseconds("dense"),
    "Fast less dense": lambda x: f"{x['error']:.1g}",
}
BILBY = {"bilby": "bilby, IMRPhenomXHM", "relative_binning": "bilby, relative binning"}
_LARGEST = {"points": 10_000, "bands": 30, "nodes": 80}
_GROWTH = "Fixed costs lower an exponent. The job needs one of at most 1."


def light_curve(bench: Bench, points: int, bands: int = 8, nodes: int = 0, **more: Any) -> Figures:
    name = ", ".join([f"photometry {points} points, {bands} bands, {nodes} nodes", *more])
    case = {"points": points, "bands": bands, "nodes": nodes} | more
    return bench.probed(name, "photometry.invented", **case)


def jet(bench: Bench, points: int) -> Figures:
    return bench.probed(f"jet {points} points", "photometry.invented_jet", points=points)


def segment(bench: Bench, duration: int, detectors: int = 2, snr: int = 20) -> Figures:
    name = f"strain {duration} s, {detectors} detectors, SNR {snr}"
    return bench.probed(name, "strain.invented", duration=duration, detectors=detectors, snr=snr)


def window(bench: Bench, samples: int) -> Figures:
    return bench.probed(f"time domain {samples} samples", "time_domain.invented", samples=samples)


def photometry(bench: Bench) -> Iterator[str]:
    columns = CALLS | _peer("scipy", "SciPy")
    note = (
        "One `kasen2017` component, with a tenth of the points upper limits. Times are a point's, "
        "across the prior; gradients are in batches. SciPy only factorises and solves the dense "
        f"covariance, which it is given. {_GROWTH}"
    )
    points = _series("{:,} points", (10, 100, 1000, 10_000), lambda x: light_curve(bench, x))
    yield table("Photometry in 8 bands", columns=columns, note=note, **points)
    bands = _series("Bands: {}", (1, 8, 30), lambda x: light_curve(bench, 1000, bands=x))
    yield table("1,000 points, by bands", columns=columns, **bands)
    nodes = _series("{} parameters", (0, 8, 80), lambda x: light_curve(bench, 1000, nodes=x))
    yield table("1,000 points, by systematics", columns=columns, **nodes)
    rows = {
        "100 points; redshift, time shift and dust sampled": light_curve(bench, 100, moving=True),
        "100 points; a detection limit": light_curve(bench, 100, truncated=True),
        "1,000 points; correlated systematics": light_curve(bench, 1000, nodes=1, correlated=True),
        "10,000 points, 30 bands, 80 systematics parameters": light_curve(bench, **_LARGEST),
        "The same; redshift, time shift and dust": light_curve(bench, **_LARGEST, moving=True),
    }
    yield table("Other photometry", rows, columns)


def jets(bench: Bench) -> Iterator[str]:
    points = _series("{:,} points", (10, 1000, 10_000), lambda x: jet(bench, x))
    note = f"afterglowpy gets the first of the same draws, and computes no likelihood. {_GROWTH}"
    columns = CALLS | _peer("afterglowpy", "afterglowpy")
    yield table("`gaussian_jet`, from radio to X-rays", columns=columns, note=note, **points)


def strain(bench: Bench) -> Iterator[str]:
    columns = _strain_columns()
    for key, label in BILBY.items():
        columns |= _peer(key, label)
    note = (
        "From 20 to 1,024 Hz, with default errors and a binary that fills the segment. Building "
        "includes the search. Times are a point's, near the truth. A difference of 0 from the "
        f"dense likelihood means that the fast one did not serve there. {_GROWTH}"
    )
    cases = {f"{x[0]} s, {x[1]} detectors": x for x in ((2, 2), (8, 2), (64, 3))}
    rows = {label: segment(bench, *case) for label, case in cases.items()}
    seconds = {label: duration * detectors for label, (duration, detectors) in cases.items()}
    yield table("Strain at SNR 20, by seconds times detectors", rows, columns, note, seconds)
    ratios = _series("SNR {}", (10, 20, 300), lambda x: segment(bench, 2, snr=x))
    yield table("2 s in two detectors, by loudness", columns=columns, **ratios)


def time_domain(bench: Bench) -> Iterator[str]:
    windows = _series("{:,} samples", (512, 2048, 16_384), lambda x: window(bench, x))
    note = f"Two detectors at 2,048 Hz, with default errors and a signal of SNR 20. {_GROWTH}"
    yield table("The time domain", columns=_strain_columns(), note=note, **windows)
    columns = {
        "Gohberg-Semencul with model error, µs": microseconds("updated"),
        "SciPy's Cholesky of the sum, µs": microseconds("cholesky"),
        "Cholesky over that": ratio("cholesky", "updated"),
        "Gohberg-Semencul alone, µs": microseconds("toeplitz"),
        "SciPy's whitening with a stored factor, µs": microseconds("whitening"),
        "Whitening over that": ratio("whitening", "toeplitz"),
    }
    note = "The waveform and two directions of its error are given."
    yield table("Its algebra alone", columns=columns, note=note, **windows)


def fits(bench: Bench) -> Iterator[str]:
    cases: dict[str, tuple[str, dict]] = {
        "10 points, 1 band": ("photometry.fitted", {"points": 10, "bands": 1}),
        "1,000 points, 8 bands": ("photometry.fitted", {"points": 1000, "bands": 8}),
        "10,000 points, 30 bands, 80 systematics parameters": ("photometry.fitted", _LARGEST),
        "2 s, SNR 10": ("strain.fitted", {"duration": 2, "snr": 10}),
        "2 s, SNR 300": ("strain.fitted", {"duration": 2, "snr": 300}),
        "64 s, three detectors": ("strain.fitted", {"duration": 64, "detectors": 3}),
    }
    rows = {k: bench.probed(f"large fit {k}", probe, **case) for k, (probe, case) in cases.items()}
    columns = {
        "Build, s": figure("build"),
        "Fit, s": figure("fit"),
        "Peak GB": figure("gigabytes"),
        "Least ESS": figure("ess"),
        "ESS a second": lambda x: x["ess"] / (x["build"] + x["fit"]),
        "Converged": figure("converged"),
    }
    yield table("`askance.fit` of invented data, with no error budget or report", rows, columns)


def _series(label: str, sizes: Iterable[int], row: Callable[[int], Figures]) -> dict[str, dict]:
    labels = {label.format(size): size for size in sizes}
    return {"rows": {name: row(size) for name, size in labels.items()}, "sizes": labels}


def _peer(key: str, name: str) -> dict[str, Column]:
    return {f"{name}, µs": microseconds(key), f"{name}, over batches": ratio(key, "batch")}


def _strain_columns() -> dict[str, Column]:
    # Its gradient takes long to compile, so only GW150914's is timed.
    return dict(list(CALLS.items())[:5]) | DENSE
