"""Figures of a fit to photometry."""

from collections.abc import Mapping
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from askance.errors import InputError
from askance.inference.evaluation import evaluate
from askance.lightcurve.bands import Band, as_band
from askance.lightcurve.checks import misfit, thinned
from askance.lightcurve.components import BoundSum
from askance.lightcurve.model import BoundModel, Rows
from askance.lightcurve.photometry import Photometry, to_flux, to_magnitude
from askance.lightcurve.systematics import Sigma
from askance.lightcurve.term import PhotometryTerm
from askance.report.canvas import INK, MODEL, MUTED, SERIES, columns_within, name_panel, panels
from askance.report.time_axis import TimeAxis

_BANDS = (("with systematics", 0.13), ("with model error", 0.3))


class Curves(NamedTuple):
    """For each posterior draw: arrays (draws, bands, times)."""

    mean: np.ndarray
    model_error: np.ndarray
    systematic: np.ndarray
    components: dict[str, np.ndarray]


class _Curves(eqx.Module):
    model: BoundModel
    sigma: Sigma

    def __call__(self, parameters: Mapping[str, Array]) -> Array:
        prediction = self.model(parameters)
        parts = self.model.each(parameters) if isinstance(self.model, BoundSum) else []
        columns = prediction.mean, prediction.std, self.sigma(parameters)
        return jnp.stack([*columns, *(part.mean for part in parts)])


class PhotometryFigures:
    """One panel for each band, from blue to red."""

    def __init__(self, term: PhotometryTerm, samples: Mapping[str, np.ndarray]) -> None:
        self.term, self.samples = term, samples
        by_name = dict(zip(term.rows.names, term.rows.band, strict=True))
        self.bands = sorted(by_name, key=lambda name: _wavelength(by_name[name]))
        explosion = np.median(samples["timeshift"]) if term.model.is_physical else None
        self.time_axis = TimeAxis(term.rows.time, explosion)
        self.days = self.time_axis.days
        rows = Rows.of(
            np.tile(self.days, len(self.bands)),
            [by_name[name] for name in self.bands for _ in self.days],
        )
        self.curves = self._evaluate(rows)

    def _evaluate(self, rows: Rows) -> Curves:
        term, likelihood = self.term, self.term.log_likelihood
        bound = term.model.bind(rows, term.ranges)
        function = _Curves(bound, term.systematics.at(rows.time, rows.names).sigma)
        values = np.asarray(evaluate(function, thinned(self.samples))).swapaxes(0, 1)
        mean, std, systematic, *parts = values.reshape(*values.shape[:2], len(self.bands), -1)
        names = bound.names if isinstance(bound, BoundSum) and len(parts) > 1 else ()
        std = std * float(likelihood.error_scale) * term.has_model_error
        return Curves(mean, std, systematic, dict(zip(names, parts, strict=False)))

    def light_curves(self) -> Figure:
        curves, term, left_out = self.curves, self.term, self.term.left_out
        in_flux = set(term.data.band[term.data.is_flux])
        units = ["AB magnitude"] * (in_flux != set(self.bands)) + ["flux, \N{MICRO SIGN}Jy"] * bool(
            in_flux
        )
        figure, all_axes = self._panels(2.35, " or ".join(units))
        for index, (band, axes) in enumerate(zip(self.bands, all_axes, strict=True)):
            as_flux = band in in_flux
            drawn = to_flux if as_flux else _visible
            mean, error = curves.mean[:, index], curves.model_error[:, index]
            median = drawn(np.median(mean, axis=0))
            spreads = np.hypot(error, curves.systematic[:, index]), error
            for spread, (_, alpha) in zip(spreads, _BANDS, strict=True):
                edges = drawn(_central_90(mean, spread))
                axes.fill_between(self.days, *edges, color=MODEL, alpha=alpha, lw=0)
            for part, colour in zip(curves.components.values(), self._colours(), strict=False):
                axes.plot(self.days, drawn(np.median(part[:, index], axis=0)), "--", c=colour, lw=1)
            axes.plot(self.days, median, color=MODEL, lw=1.4)
            self._plot_data(axes, left_out.select(left_out.band == band), MUTED, as_flux)
            shown = self._plot_data(axes, term.data.select(term.data.band == band), INK, as_flux)
            if as_flux:
                low, high = min(shown.min(), 0), np.nanmax([*shown, *median])
                axes.set_ylim(low - 0.08 * (high - low), high + 0.3 * (high - low))
                axes.yaxis.set_major_locator(MaxNLocator(5))
            else:
                brightest = np.nanmin([*shown, *median])
                axes.set_ylim(max(shown.max(), brightest + 1) + 1.0, brightest - 0.9)
                axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))

        legend: dict[str, Line2D | Patch] = {"data": Line2D([], [], c=INK, marker="o", ms=4, ls="")}
        if term.data.is_limit.any():
            legend["upper limit"] = Line2D([], [], c=INK, marker="v", mfc="none", ls="")
        if len(left_out):
            legend["left out"] = Line2D([], [], c=MUTED, marker="o", ms=4, ls="")
        legend["median"] = Line2D([], [], c=MODEL)
        for label, alpha in _BANDS[::-1]:
            label = label if term.has_model_error or "sys" in label else "of the fit"
            legend[f"90% {label}"] = Patch(color=MODEL, alpha=alpha + 0.05, lw=0)
        for name, colour in zip(curves.components, self._colours(), strict=False):
            legend[name] = Line2D([], [], c=colour, ls="--", lw=1)
        figure.legend(
            list(legend.values()), list(legend), loc="upper center", ncols=9, columnspacing=1.3
        )
        return figure

    def residuals(self) -> Figure:
        figure, all_axes = self._panels(1.35, "residual, \N{GREEK SMALL LETTER SIGMA}", 0.1)
        term = self.term
        scores = np.median(misfit(term.log_likelihood, self.samples).scores, axis=0)
        reach = np.max(np.abs(scores[~term.data.is_limit]), initial=3) * 1.15
        for band, axes in zip(self.bands, all_axes, strict=True):
            axes.axhspan(-1.645, 1.645, color=MODEL, alpha=0.1, lw=0)
            axes.axhline(0, color=MODEL, lw=1)
            for is_limit, style in ((False, "o"), (True, "v")):
                rows = (term.data.band == band) & (term.data.is_limit == is_limit)
                shown = np.clip(scores[rows], -0.9 * reach, 0.9 * reach)
                fill = "none" if is_limit else INK
                axes.plot(term.rows.time[rows], shown, style, color=INK, mfc=fill, ms=4 + is_limit)
            axes.set_ylim(reach, -1.45 * reach)
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, symmetric=True))
        return figure

    def errors(self) -> Figure:
        """The three errors side by side, against time."""
        figure, all_axes = self._panels(1.45, "error, mag")
        term, curves = self.term, self.curves
        systematic = np.quantile(curves.systematic, [0.5, 0.05, 0.95], axis=0)
        model_error = np.median(curves.model_error, axis=0)
        top = 1.25 * max(systematic[2].max(), np.quantile(model_error, 0.9), 0.05)
        for index, (band, axes) in enumerate(zip(self.bands, all_axes, strict=True)):
            axes.fill_between(self.days, *systematic[1:, index], color=SERIES[2], alpha=0.2, lw=0)
            rows = term.data.band == band
            handles = [
                *axes.plot(self.days, systematic[0, index], color=SERIES[2]),
                *axes.plot(self.days, model_error[index], color=MODEL),
                *axes.plot(
                    term.rows.time[rows], _in_magnitudes(term.data)[1][rows], ".", color=INK
                ),
            ]
            axes.set_ylim(0, top)
            axes.yaxis.set_major_locator(MaxNLocator(3))
        labels = ["systematics, with its 90% range", "model error", "measurement error"]
        figure.legend(handles, labels, loc="upper center", ncols=3)
        return figure

    def _colours(self) -> list[str]:
        own = {"blue": "#19a7d6", "red": "#d1342f", "purple": SERIES[3]}
        return [own.get(x, SERIES[i % len(SERIES)]) for i, x in enumerate(self.curves.components)]

    def _panels(self, height: float, label: str, above: float = 0.35) -> tuple[Figure, list[Axes]]:
        count = len(self.bands)
        columns = count if count < 4 else 2 if count == 4 else 3 if count < 13 else 4
        columns = columns_within(columns, 1.5)
        figure, grid = panels(
            -(-count // columns), columns, height, 0.5, above, hspace=0.08, wspace=0.16
        )
        all_axes = []
        for index, band in enumerate(self.bands):
            axes = figure.add_subplot(grid[index])
            self.time_axis.apply(axes)
            axes.tick_params(labelbottom=index + columns >= count, direction="in")
            name_panel(axes, band)
            all_axes.append(axes)
        figure.supxlabel("days since the trigger", size="medium")
        figure.supylabel(label, size="medium", x=0.01)
        return figure, all_axes

    def _plot_data(self, axes: Axes, data: Photometry, colour: str, as_flux: bool) -> np.ndarray:
        days = data.mjd - self.term.trigger_mjd
        values, errors = _in_flux(data) if as_flux else _in_magnitudes(data)
        if (seen := np.isfinite(errors)).any():
            axes.errorbar(days[seen], values[seen], errors[seen], fmt="o", c=colour, ms=3.5, lw=0.9)
        axes.plot(days[~seen], values[~seen], "v", color=colour, mfc="none")
        return values


def _in_flux(data: Photometry) -> tuple[np.ndarray, np.ndarray]:
    """Values and errors for drawing; a limit's error is NaN."""
    flux = np.where(data.is_flux, data.flux_ujy, to_flux(data.mag))
    return flux, np.where(data.is_flux, data.flux_error_ujy, flux * data.mag_error / 1.0857)


def _in_magnitudes(data: Photometry) -> tuple[np.ndarray, np.ndarray]:
    """The same; a flux under three times its error becomes a limit."""
    flux = np.maximum(data.flux_ujy, 3 * data.flux_error_ujy)
    error = np.where(data.flux_ujy >= flux, 1.0857 * data.flux_error_ujy / flux, np.nan)
    magnitude = np.where(data.is_flux, to_magnitude(flux), data.mag)
    return magnitude, np.where(data.is_flux, error, data.mag_error)


def _central_90(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Of the mixture over draws of normal distributions, by the same offsets at every time."""
    offsets = np.random.default_rng(0).standard_normal((10, len(mean), 1))
    draws = np.concatenate([mean + spread * offsets, mean - spread * offsets])
    return np.quantile(draws.reshape(-1, mean.shape[1]), [0.05, 0.95], axis=0)


def _visible(magnitude: np.ndarray) -> np.ndarray:
    """No flux lies far below the axes, so that curves and bands run off them."""
    return np.minimum(magnitude, 99)


def _wavelength(band: str | Band) -> float:
    try:
        return as_band(band).effective_wavelength
    except InputError:  # a user's function may serve bands that have no curve
        return np.inf
