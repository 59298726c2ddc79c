"""The sky map: the whole sky, and a closer view of a region that is small."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, Patch
from scipy.spatial import KDTree

from askance.report.canvas import MODEL, MUTED, TRUTH, WIDTH, figure_width
from askance.report.strain.sky_regions import (
    LEVELS,
    SkyRegions,
    angles,
    directions,
    flattened,
    frame_at,
    lifted,
)

_COLOURS = ("#a9c5e6", MODEL)
_HEIGHT = 3.9  # inches
_WIDEST_VIEW = np.radians(50)
_TRUE = {"color": TRUTH, "marker": "+", "ms": 11, "mew": 1.5, "ls": ""}


def mollweide(vectors: np.ndarray) -> np.ndarray:
    """(..., 2), within an ellipse of half-axes 2 and 1. RA rises to the left from 0 to 24 h."""
    return _mollweide(*angles(vectors))


def _mollweide(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    table = np.linspace(-np.pi / 2, np.pi / 2, 2001)
    angle = np.interp(np.pi * np.sin(dec), 2 * table + np.sin(2 * table), table)
    return np.stack(np.broadcast_arrays(2 * (1 - ra / np.pi) * np.cos(angle), np.sin(angle)), -1)


def area_text(area: float) -> str:
    """To two figures, which is as well as samples tell it."""
    value = float(f"{area:.2g}")
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def sky_figure(regions: SkyRegions, truth: np.ndarray | None) -> Figure:
    width, view = figure_width(), _view(regions)
    height, close = _HEIGHT * width / WIDTH, (0.725, 0.13 * WIDTH / width, 0.265, 0.68)
    place = 0.02 if view else 0.18, 0.04, 0.7 - 0.6 / width, 0.85
    if width < 6.5 and view:  # one above the other
        height, place, close = 1.25 * width, (0.03, 0.56, 0.96, 0.38), (0.25, 0.09, 0.55, 0.4)
    elif width < 6.5:
        height, place = 0.6 * width, (0.03, 0.04, 0.96, 0.82)
    figure = Figure(figsize=(width, height))
    whole = figure.add_axes(place)
    _whole_sky(whole, regions, truth)
    if view:
        whole.plot(*mollweide(view[0]), "o", mfc="none", mec=MUTED, ms=14 * (view[1] < 0.1))
        _close_view(figure.add_axes(close), regions, truth, *view)
    legend: dict[str, Patch | Line2D] = {
        f"{level:.0%} in {area_text(area)} deg²": Patch(color=colour)
        for level, area, colour in zip(LEVELS, regions.areas, _COLOURS, strict=True)
    }
    legend = dict(reversed(legend.items()))
    if truth is not None:
        legend["truth"] = Line2D([], [], **_TRUE)  # type: ignore[arg-type]
    figure.legend(list(legend.values()), list(legend), loc="upper center", ncols=3)
    return figure


def _view(regions: SkyRegions) -> tuple[np.ndarray, float] | None:
    """The centre and half-width of the largest region that fits a closer view."""
    for points in regions.inside:
        centre = points.mean(axis=0) / np.linalg.norm(points.mean(axis=0))
        for _ in range(2):
            plane = flattened(points @ frame_at(centre).T)
            centre = lifted((plane.min(axis=0) + plane.max(axis=0)) / 2) @ frame_at(centre)
        reach = 1.15 * np.abs(flattened(points @ frame_at(centre).T)).max()
        if reach < _WIDEST_VIEW:
            return centre, reach
    return None


def _whole_sky(axes: Axes, regions: SkyRegions, truth: np.ndarray | None) -> None:
    axes.set(xlim=(-2.2, 2.02), ylim=(-1.02, 1.02), aspect="equal")
    axes.set_axis_off()
    ra, dec = np.meshgrid(np.linspace(0, 2 * np.pi, 361), np.radians(np.linspace(-90, 90, 181)))
    grid = _mollweide(ra, dec)
    _fill(axes, regions, truth, grid, directions(ra, dec), mollweide)
    lines = [*grid[30:-1:30], *grid[:, 45:-1:45].swapaxes(0, 1)]
    axes.add_collection(LineCollection(lines, colors=MUTED, linewidths=0.4, alpha=0.6))
    axes.add_patch(Ellipse((0, 0), 4, 2, fill=False, color=MUTED, lw=0.7))
    for hour in range(3, 24, 3):
        x, y = grid[90, 15 * hour]
        axes.text(x + 0.02, y + 0.02, f"{hour} h", size="small")
    for degrees in range(-60, 61, 30):
        x, y = grid[90 + degrees, -1]
        label = f"{degrees:+}°".replace("-", "\N{MINUS SIGN}") if degrees else "0°"
        axes.text(x - 0.04 - 0.1 * y**2, 1.05 * y, label, size="small", ha="right", va="center")


def _close_view(
    axes: Axes, regions: SkyRegions, truth: np.ndarray | None, centre: np.ndarray, reach: float
) -> None:
    frame, side = frame_at(centre), np.linspace(-reach, reach, 100)
    plane = np.stack(np.meshgrid(side, side), axis=-1)

    def project(vectors: np.ndarray) -> np.ndarray:
        return np.degrees(flattened(vectors @ frame.T))

    _fill(axes, regions, truth, np.degrees(plane), lifted(plane) @ frame, project)
    edge = np.degrees(reach)
    axes.set(xlim=(edge, -edge), ylim=(-edge, edge), aspect="equal")
    axes.set(xlabel="degrees east", ylabel="degrees north")
    axes.locator_params(nbins=5)
    axes.tick_params(direction="in")
    ra, dec = np.degrees(angles(centre))
    digits = max(1, 2 - int(np.floor(np.log10(edge))))
    title = f"about RA {ra:.{digits}f}°, Dec {dec:+.{digits}f}°"
    axes.set_title(title.replace("-", "\N{MINUS SIGN}"), size="medium")


def _fill(
    axes: Axes,
    regions: SkyRegions,
    truth: np.ndarray | None,
    grid: np.ndarray,
    vectors: np.ndarray,
    project: Callable[[np.ndarray], np.ndarray],
) -> None:
    """Draw the regions on `grid` (A, B, 2), whose nodes lie towards `vectors` (A, B, 3)."""
    kernels, points = regions.kernels, vectors.reshape(-1, 3)
    # Most of the sky is far from every kernel, and need not be looked at.
    reach = 4 * kernels.widths.max()
    tree = KDTree(kernels.frames[:, 2])
    near = np.isfinite(tree.query(points, distance_upper_bound=reach)[0])
    density = np.zeros(len(points))
    density[near] = kernels.density(points[near])
    height = np.log(np.maximum(density, 1e-3 * regions.edges[0])).reshape(grid.shape[:2])
    for order, (edge, inside, colour) in enumerate(
        zip(np.log(regions.edges), regions.inside, _COLOURS, strict=True)
    ):
        if height.max() > edge:
            levels = [edge, height.max() + 1]
            axes.contourf(*np.moveaxis(grid, -1, 0), height, levels, colors=[colour], zorder=order)
        # A region may be thinner than the grid, and its samples show it still.
        axes.plot(*project(inside).T, ".", color=colour, ms=2, mew=0, zorder=order)
    if truth is not None:
        axes.plot(*project(truth), **_TRUE)  # type: ignore[arg-type]
