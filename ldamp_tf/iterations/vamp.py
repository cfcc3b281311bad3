"""VAMP, for any operator that spreads each pixel over all measurements."""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations.base import (
    TINY,
    Iteration,
    averaged,
    each,
    energy,
    mean,
    real,
    split_grey,
    white_response,
)
from ldamp_tf.iterations.sketch import sketch
from ldamp_tf.operators import Operator

PRIOR_WEIGHT = 32.0  # In measurements: the denoiser knows its own error to about a quarter.
FIRST_RIDGE = 1e-3
MOST_SLOPE = 0.95


class VAMPState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    guess: tf.Tensor  # The estimate, less what it owes to the noise in `noisy`.
    guess_error: tf.Tensor
    noise: tf.Tensor
    noise_is_known: tf.Tensor
    white_response: tf.Tensor
    average: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class VAMP(Iteration):
    """Vector AMP (Rangan, Schniter and Fletcher 2016), with W = Aᵀ(AAᵀ + w/e)⁻¹:

    r = g + n W(y − A g) / tr WA;   (x, v) = D_σ(r);   α = mean v / σ²;   g' = (x − α r) / (1 − α).

    e is the error of the guess g and w the measurement noise. Both are fitted to the residual in
    each layer, and σ follows from them and the spectrum of AAᵀ.
    """

    default_depth = 7
    needs_factor = True

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> VAMPState:
        white = white_response(operator)
        guess, residual = sketch(y, white, operator)
        error = energy(residual) / operator.energy + TINY
        assumed = FIRST_RIDGE * error * operator.energy / real(operator.equations)
        known = tf.constant(noise is not None)
        noise = assumed if noise is None else noise
        return VAMPState(
            image=guess,
            noisy=guess,
            sigma=tf.sqrt(error),
            variance=0 * guess,
            guess=guess,
            guess_error=error,
            noise=noise,
            noise_is_known=known,
            white_response=white,
            average=guess,
        )

    def call(
        self,
        state: VAMPState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> VAMPState:
        # Matrices of 0 and 1 measure the mean exactly, and the scaled step would overshoot it.
        residual = y - operator.measure(state.guess)
        offset, residual = split_grey(residual, state.white_response, operator)

        dual, gains = operator.invert_gram(residual, (state.noise / state.guess_error)[:, None])
        step = operator.back_project(dual)
        scale, sigma, noise = _calibrate(state, operator, gains, energy(step), energy(dual))
        noisy = state.guess + offset + each(scale) * step
        image, variance = self.denoise(noisy, sigma, layer, training)
        slope = tf.stop_gradient(tf.clip_by_value(mean(variance) / sigma**2, 1e-4, MOST_SLOPE))
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=sigma,
            variance=variance,
            guess=(image - each(slope) * noisy) / each(1 - slope),
            guess_error=sigma**2 * slope / (1 - slope),
            noise=noise,
            average=averaged(state.average, image, layer),
        )

    def finish(self, state: VAMPState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        ridge = state.noise / (mean(state.variance) + TINY)
        residual = y - operator.measure(state.average)
        return state.average + operator.least_squares(residual, ridge[:, None])


def _calibrate(
    state: VAMPState,
    operator: Operator,
    gains: tf.Tensor,
    step_energy: tf.Tensor,
    dual_energy: tf.Tensor,
) -> tuple[tf.Tensor, ...]:
    """The scale that makes the step unbiased, the σ that is left after it, and the noise w.

    With u = f(AAᵀ)(y − A g) and t_k = Σ λᵏ f², E‖Aᵀu‖² = e t₂ + w t₁ and E‖u‖² = e t₁ + w t₀.
    A flat spectrum cannot tell e from w, so the denoiser's own e enters as a weak prior.
    """
    eigenvalues, counts, gains, step_energy, dual_energy, expected, given, n = (
        tf.stop_gradient(tf.cast(part, tf.float64))
        for part in (
            *operator.spectrum,
            *(gains, step_energy, dual_energy, state.guess_error, state.noise, operator.pixels),
        )
    )
    t0, t1, t2 = (tf.reduce_sum(counts * eigenvalues**k * gains**2, 1) for k in range(3))
    pooled, weight = step_energy + PRIOR_WEIGHT * expected, t2 + PRIOR_WEIGHT
    fitted = (weight * dual_energy - t1 * pooled) / (weight * t0 - t1**2)
    noise = tf.where(state.noise_is_known, given, tf.maximum(fitted, 0))
    error = tf.maximum((pooled - noise * t1) / weight, 0.1 * expected)
    scale = n / tf.reduce_sum(counts * eigenvalues * gains, 1)
    left = error * tf.maximum(scale**2 * t2 / n - 1, 0) + noise * scale**2 * t1 / n
    return tuple(tf.cast(part, tf.float32) for part in (scale, tf.sqrt(left + TINY), noise))
