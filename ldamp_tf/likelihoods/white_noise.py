"""The variance w of white noise in y, from the residual of an estimate. Results are [B].

What tells noise from the estimate's own error depends on the operator: the spread of its spectrum,
its quietest blocks, or the quietest parts of the image.
"""

from typing import NamedTuple

import tensorflow as tf

from ldamp_tf.linalg.batches import as_float, energy, mean
from ldamp_tf.operators import Operator

FORECAST_WEIGHT = 32.0  # In measurements: a denoiser knows its own error to about a quarter.
FORECAST_MARGIN = 1.3  # Up to this factor, a residual above the forecast is not noise.
WEAK = 0.05  # Of the mean eigenvalue.
CELL = 8
QUIET_SHARE = 20  # One cell in so many counts as quiet.
MISFIT_FACTOR = 2.5  # The denoiser keeps a part of the noise, so its misfit shows too little.
DARK_SHARE, RINGING_SHARE, PEAKEDNESS = 0.1, 0.03, 20.0
TEXTURE_SHARE = 0.3  # What is weaker than this share of the mean detail may be texture.


def residual(y: tf.Tensor, operator: Operator, images: tf.Tensor) -> tf.Tensor:
    return y - operator.measure(images)


def from_spectrum(
    traces: list[tf.Tensor], step_energy: tf.Tensor, dual_energy: tf.Tensor, forecast: tf.Tensor
) -> tf.Tensor:
    """For u = f(AAᵀ)(y − A g) and t_k = Σ λᵏ f²: E‖Aᵀu‖² = e t₂ + w t₁, and E‖u‖² = e t₁ + w t₀.

    A flat spectrum cannot tell the error e from w, so the denoiser's forecast is a weak prior.
    """
    t0, t1, t2 = traces
    pooled, weight = step_energy + FORECAST_WEIGHT * forecast, t2 + FORECAST_WEIGHT
    return tf.maximum((weight * dual_energy - t1 * pooled) / (weight * t0 - t1**2), 0)


def error_beside(
    noise: tf.Tensor, traces: list[tf.Tensor], step_energy: tf.Tensor, forecast: tf.Tensor
) -> tf.Tensor:
    """The e of `from_spectrum`."""
    _, t1, t2 = traces
    error = (step_energy + FORECAST_WEIGHT * forecast - noise * t1) / (t2 + FORECAST_WEIGHT)
    return tf.maximum(error, 0.1 * forecast)


def from_weak_directions(dual: tf.Tensor, gains: tf.Tensor, operator: Operator) -> tf.Tensor:
    """What `dual` = f(AAᵀ) y has beyond any image's doing, where f picks what A hardly measures."""
    eigenvalues, counts = operator.spectrum
    t0, t1 = (tf.reduce_sum(counts * eigenvalues**k * gains**2, 1) for k in range(2))
    is_weak = t1 / t0 < WEAK * operator.energy / as_float(operator.equations)
    return tf.stop_gradient(tf.where(is_weak, tf.nn.relu(energy(dual) - t1) / t0, 0))


def from_blocks(seen: tf.Tensor, forecast: tf.Tensor) -> tf.Tensor:
    """What each block's residual has beyond the forecast, chiefly in the quietest."""
    weights = tf.square(tf.reduce_min(seen, 1, keepdims=True) / seen)
    excess = mean(weights * (seen - FORECAST_MARGIN * forecast)) / mean(weights)
    return tf.stop_gradient(tf.maximum(excess, 0))


class Gauge(NamedTuple):
    """What an operator makes of noise of unit variance, and the variance that texture may have."""

    gain: tf.Tensor
    texture: tf.Tensor

    @classmethod
    def of(cls, fitted: tf.Tensor, fitted_noise: tf.Tensor) -> Gauge:
        """From the images that fit y, and that fit white noise of unit variance."""
        detail = _detail(fitted_noise)
        typical = mean(detail) + 1e-30
        # Coarse patterns leave some cells with no detail at all, even from noise.
        gain = tf.maximum(_quiet_level(detail), typical / 4)
        return cls(gain, tf.stop_gradient(TEXTURE_SHARE * mean(_detail(fitted)) / typical))

    def on_dark_field(self, fitted: tf.Tensor) -> Gauge:
        """Black has no texture for noise to hide in, but only the ringing of bright things."""
        # A signed image, such as chroma, has negative parts too, but no peaks that tower over them.
        has_peaks = tf.reduce_max(fitted, [1, 2, 3]) ** 2 > PEAKEDNESS * mean(fitted**2)
        is_dark = has_peaks & (mean(as_float(fitted < 0)) > DARK_SHARE)
        return self._replace(texture=tf.where(is_dark, RINGING_SHARE, 1.0) * self.texture)

    def from_image(self, image: tf.Tensor, misfit: tf.Tensor) -> tf.Tensor:
        """`image + misfit` fits y. It keeps its gradient, so that training sees this too."""
        misfit, whole = (_quiet_level(_detail(part)) for part in (misfit, image + misfit))
        return tf.minimum(MISFIT_FACTOR * misfit, whole) / self.gain

    def certainty(self, noise: tf.Tensor) -> tf.Tensor:
        """From 0 to 1. Wiping out texture costs more than leaving weak noise in."""
        return 1 / (1 + tf.square(self.texture / (noise + 1e-6 * self.texture + 1e-37)))


def _detail(images: tf.Tensor) -> tf.Tensor:
    """The energy of fine detail in each small cell, [B, cells]."""
    below = tf.concat([images[:, 1:], images[:, -1:]], 1)
    beside = tf.concat([images[:, :, 1:], images[:, :, -1:]], 2)
    detail = tf.square(below - images) + tf.square(beside - images)
    cells = tf.nn.avg_pool2d(detail, CELL, CELL, "SAME")
    return tf.reshape(tf.reduce_mean(cells, -1), [tf.shape(images)[0], -1])


def _quiet_level(cells: tf.Tensor) -> tf.Tensor:
    return tf.sort(cells)[:, tf.shape(cells)[1] // QUIET_SHARE]
