"""Annealed ADMM, for operators whose errors are far from white: Fourier, coils, Hadamard."""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations.base import TINY, Iteration, averaged, each, flat_fit, mean, real
from ldamp_tf.operators import Operator
from ldamp_tf.probes import signs

FIRST_SIGMA, LAST_SIGMA = 0.85, 0.09  # In units of the image's standard deviation.
RELAXATION = 1.9
NOISE_FLOOR = 3.0  # σ² stays at least this many times the noise's variance.
NOISE_KEPT = 1.4  # The denoiser keeps a part of the noise, so the misfit shows too little.
DOUBT = 0.8  # A misfit under this share of the schedule's σ² may be detail, and not noise.
LEAST_RIDGE = 1e-4
CELL = 8


class ADMMState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    fitted: tf.Tensor
    dual: tf.Tensor
    scheduled: tf.Tensor  # σ of the next layer, were there no noise.
    cooling: tf.Tensor
    noise: tf.Tensor
    noise_is_known: tf.Tensor
    noise_gain: tf.Tensor  # What `_quiet_level` makes of measurement noise of unit variance.
    average: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class ADMM(Iteration):
    """Plug-and-play ADMM (Venkatakrishnan et al. 2013), over-relaxed by ρ:

    x = D_σ(z + u);   h = z + ρ (x − z);   z' = argmin ‖y − Az‖² / w + ‖z − h + u‖² / σ²;
    u' = u + z' − h.

    σ falls geometrically but stays above the noise w, which is read off the misfit of x in the
    image's quietest parts.
    """

    default_depth = 12
    needs_factor = True

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> ADMMState:
        zero = tf.zeros_like(y[:, 0])
        fitted = _fit(flat_fit(y, operator), y, operator, zero)
        contrast = tf.sqrt(tf.reduce_sum(tf.nn.moments(fitted, [1, 2])[1], 1) + TINY)
        first = tf.stop_gradient(FIRST_SIGMA * contrast)
        white = operator.least_squares(
            signs([1, operator.equations], 0), _ridge(operator, zero[:1])
        )
        return ADMMState(
            image=fitted,
            noisy=fitted,
            sigma=first,
            variance=0 * fitted,
            fitted=fitted,
            dual=0 * fitted,
            scheduled=first,
            cooling=tf.constant((LAST_SIGMA / FIRST_SIGMA) ** (1 / max(depth - 1, 1))),
            noise=zero if noise is None else noise,
            noise_is_known=tf.constant(noise is not None),
            # Coarse patterns leave some cells with no detail at all, even from noise.
            noise_gain=tf.maximum(_quiet_level(white), mean(_detail(white)) / 4) + 1e-30,
            average=fitted,
        )

    def call(
        self,
        state: ADMMState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> ADMMState:
        floor = NOISE_FLOOR * state.noise / _typical_eigenvalue(operator)
        sigma = tf.sqrt(state.scheduled**2 + floor)
        dual = each(sigma / state.sigma) ** 2 * state.dual
        noisy = state.fitted + dual
        image, variance = self.denoise(noisy, sigma, layer, training)

        misfit = _fit(image, y, operator, 0 * sigma) - image
        found = tf.stop_gradient(NOISE_KEPT * _quiet_level(misfit) / state.noise_gain)
        state = state._replace(noise=tf.where(state.noise_is_known, state.noise, found))

        relaxed = state.fitted + RELAXATION * (image - state.fitted)
        fitted = _fit(relaxed - dual, y, operator, _certain_noise(state, operator) / sigma**2)
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=sigma,
            variance=variance,
            fitted=fitted,
            dual=dual + fitted - relaxed,
            scheduled=state.scheduled * state.cooling,
            average=averaged(state.average, image, layer),
        )

    def finish(self, state: ADMMState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        ridge = _certain_noise(state, operator) / (mean(state.variance) + TINY)
        return _fit(state.average, y, operator, ridge)


def _certain_noise(state: ADMMState, operator: Operator) -> tf.Tensor:
    bar = DOUBT * state.scheduled**2 * _typical_eigenvalue(operator)
    certainty = 1 / (1 + tf.square(bar / (state.noise + 1e-6 * bar + 1e-37)))
    return tf.where(state.noise_is_known, 1.0, certainty) * state.noise


def _typical_eigenvalue(operator: Operator) -> tf.Tensor:
    """The geometric mean outside the null space, which one huge eigenvalue does not sway."""
    eigenvalues, counts = operator.spectrum
    unit = operator.energy / real(operator.equations)
    counts *= tf.cast(eigenvalues > 0.01 * unit, counts.dtype)
    return tf.exp(tf.reduce_sum(tf.math.xlogy(counts, eigenvalues)) / tf.reduce_sum(counts))


def _ridge(operator: Operator, wanted: tf.Tensor) -> tf.Tensor:
    return wanted[:, None] + LEAST_RIDGE * operator.energy / real(operator.equations)


def _fit(images: tf.Tensor, y: tf.Tensor, operator: Operator, ridge: tf.Tensor) -> tf.Tensor:
    return images + operator.least_squares(y - operator.measure(images), _ridge(operator, ridge))


def _detail(images: tf.Tensor) -> tf.Tensor:
    """The energy of fine detail in each small cell, [B, cells]."""
    padded = tf.pad(images, [[0, 0], [0, 1], [0, 1], [0, 0]], "SYMMETRIC")
    detail = (padded[:, 1:, :-1] - images) ** 2 + (padded[:, :-1, 1:] - images) ** 2
    cells = tf.nn.avg_pool2d(detail, CELL, CELL, "SAME")
    return tf.reshape(tf.reduce_mean(cells, -1), [tf.shape(images)[0], -1])


def _quiet_level(images: tf.Tensor) -> tf.Tensor:
    """That energy in the quietest tenth of the image."""
    ranked = tf.sort(_detail(images))
    return ranked[:, tf.shape(ranked)[1] // 10]
