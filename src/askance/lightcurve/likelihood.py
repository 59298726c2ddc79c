"""The likelihood of photometry: detections, fluxes and limits under a model's error."""

from collections.abc import Mapping
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.gaussian import Diagonal, LowRankUpdate, Prediction, log_probability_positive
from askance.lightcurve.correlation import Correlation
from askance.lightcurve.model import BoundModel, is_dark
from askance.lightcurve.photometry import LOG_FLUX_PER_MAGNITUDE, MICROJANSKY_ZERO_POINT, Photometry
from askance.lightcurve.systematics import Sigma


def by_kind(data: Photometry) -> Photometry:
    """The rows in the order that the likelihood needs: magnitudes, then fluxes, then limits.

    Within each they go by band and time, which is the order of a model's table in memory.
    """
    return data.select(np.lexsort((data.mjd, data.band, data.is_flux + 2 * data.is_limit)))


class Residuals(NamedTuple):
    """Measurements minus the model, in each row's own unit, and their covariance."""

    values: Array
    covariance: LowRankUpdate


class PhotometryLikelihood(eqx.Module):
    """Rows are in the order of `by_kind`.

    The scales and the frozen error are arrays, so changing them does not compile anything again.
    """

    model: BoundModel
    systematics: Sigma
    correlations: tuple[Correlation, ...]
    form: str = eqx.field(static=True)
    magnitudes: int = eqx.field(static=True)
    measurements: int = eqx.field(static=True)
    truncated: tuple[int, ...] = eqx.field(static=True)
    observed: Array
    noise_variance: Array
    detection_limit: Array
    error_scale: Array
    systematics_scale: Array
    is_frozen: Array
    frozen: Prediction

    @classmethod
    def of(
        cls,
        data: Photometry,
        model: BoundModel,
        systematics: Sigma,
        correlations: tuple[Correlation, ...],
        detection_limit: np.ndarray,
        form: str,
        inflate: float,
        example: Mapping[str, float],
    ) -> "PhotometryLikelihood":
        """`detection_limit` has one entry for each row, infinite for none."""
        is_magnitude = ~data.is_flux & ~data.is_limit
        truncated = np.flatnonzero(is_magnitude & np.isfinite(detection_limit))
        shapes = jax.eval_shape(lambda x: _in_form(model(x), form), example)
        return cls(
            model=model,
            systematics=systematics,
            correlations=correlations,
            form=form,
            magnitudes=int(is_magnitude.sum()),
            measurements=int((~data.is_limit).sum()),
            truncated=tuple(truncated.tolist()),
            observed=jnp.asarray(data.values),
            noise_variance=jnp.asarray(data.noise_variance),
            detection_limit=jnp.asarray(detection_limit[truncated]),
            error_scale=jnp.asarray(np.float64(inflate)),
            systematics_scale=jnp.asarray(np.float64(1)),
            is_frozen=jnp.asarray(np.False_),
            frozen=jax.tree.map(lambda x: jnp.asarray(np.zeros(x.shape)), shapes),
        )

    def __call__(self, parameters: Mapping[str, Array]) -> Array:
        prediction = self.predict(parameters)
        expected = self.expect(parameters, prediction)
        residuals, limits = self.residuals(expected), slice(self.measurements, None)
        total, shift, factor = residuals.covariance.condition(
            residuals.values, expected.factor[limits]
        )
        if self.measurements < len(self.observed):
            margin = expected.mean[limits] + shift - self.observed[limits]
            total += log_probability_positive(margin, expected.variance[limits], factor)
        if self.truncated:
            rows = np.array(self.truncated)
            margin = self.detection_limit - expected.mean[rows]
            total -= log_probability_positive(
                margin, expected.variance[rows], expected.factor[rows]
            )
        return jnp.where(is_dark(prediction.mean[: self.magnitudes]).any(), -jnp.inf, total)

    def predict(self, parameters: Mapping[str, Array]) -> Prediction:
        """Magnitudes, with the model's error as this likelihood treats it."""
        own = _in_form(self.model(parameters), self.form)
        variance = jnp.where(self.is_frozen, self.frozen.variance, own.variance)
        factor = jnp.where(self.is_frozen, self.frozen.factor, own.factor)
        return Prediction(own.mean, variance, factor).scaled_error(self.error_scale)

    def expect(self, parameters: Mapping[str, Array], prediction: Prediction) -> Prediction:
        """The distribution of the data, in each row's own unit, with every error in it."""
        systematic = self.systematics_scale * self.systematics(parameters)
        smooth = [correlation(parameters) for correlation in self.correlations]
        white_share = 1 - sum(jnp.sum(factor**2, axis=1) for factor in smooth)
        mean, variance = prediction.mean, prediction.variance + white_share * systematic**2
        factor = jnp.hstack([prediction.factor, *(systematic[:, None] * x for x in smooth)])
        expected = Prediction(mean, variance, factor)
        if self.magnitudes < self.measurements:
            row = np.arange(len(mean))
            is_flux = (row >= self.magnitudes) & (row < self.measurements)
            flux = jnp.exp(LOG_FLUX_PER_MAGNITUDE * (mean - MICROJANSKY_ZERO_POINT))
            expected = expected.scaled_error(jnp.where(is_flux, LOG_FLUX_PER_MAGNITUDE * flux, 1))
            mean = jnp.where(is_flux, flux, mean)
        return Prediction(mean, expected.variance + self.noise_variance, expected.factor)

    def residuals(self, expected: Prediction) -> Residuals:
        rows = slice(self.measurements)
        covariance = LowRankUpdate(Diagonal(expected.variance[rows]), expected.factor[rows])
        return Residuals(self.observed[rows] - expected.mean[rows], covariance)

    def with_scales(self, error: float, systematics: float) -> "PhotometryLikelihood":
        """With the model error and the systematics multiplied by these."""
        scales = self.error_scale * error, self.systematics_scale * systematics
        return eqx.tree_at(lambda x: (x.error_scale, x.systematics_scale), self, scales)

    def with_frozen(self, frozen: Prediction | None) -> "PhotometryLikelihood":
        """With the model's error always that of `frozen`, or free to vary."""
        values = jnp.asarray(np.bool_(frozen is not None)), self.frozen
        if frozen is not None:
            values = values[0], jax.tree.map(jnp.asarray, _in_form(frozen, self.form))
        return eqx.tree_at(lambda x: (x.is_frozen, x.frozen), self, values)


def _in_form(prediction: Prediction, form: str) -> Prediction:
    if form == "none":
        return Prediction.exact(prediction.mean)
    return prediction.uncorrelated() if form == "diagonal" else prediction
