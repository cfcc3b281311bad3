"""VAMP, for any operator that spreads each pixel over all measurements."""

import dataclasses
from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations.base import Constants, Iteration
from ldamp_tf.iterations.sketch import sketch
from ldamp_tf.likelihoods import white_noise
from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import TINY, as_float, energy, mean, per_image
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_response, split_level


@dataclasses.dataclass(frozen=True)
class VAMPConstants(Constants):
    first_ridge: float = 1e-3
    most_slope: float = 0.95


class VAMPState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    guess: tf.Tensor  # The estimate, less what it owes to the noise in `noisy`.
    guess_error: tf.Tensor
    noise: tf.Tensor
    noise_is_known: tf.Tensor
    flat_response: tf.Tensor
    average: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class VAMP(Iteration):
    """Vector AMP (Rangan, Schniter and Fletcher 2016), with W = Aᵀ(AAᵀ + w/e)⁻¹:

    r = g + n W(y − A g) / tr WA;   (x, v) = D_σ(r);   α = mean v / σ²;   g' = (x − α r) / (1 − α).

    e is the error of the guess g and w the measurement noise. Both are fitted to the residual in
    each layer, and σ follows from them and the spectrum of AAᵀ.
    """

    defaults = VAMPConstants()
    default_depth = 7
    needs_factor = True

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> VAMPState:
        flat = flat_response(operator)
        guess, left = sketch(y, flat, operator)
        error = energy(left) / operator.energy + TINY
        assumed = (
            self.constants.first_ridge * error * operator.energy / as_float(operator.equations)
        )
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
            flat_response=flat,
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
        offset, left = split_level(
            residual(y, operator, state.guess), state.flat_response, operator
        )

        dual, gains = operator.invert_gram(left, (state.noise / state.guess_error)[:, None])
        step = operator.back_project(dual)
        scale, sigma, noise = _calibrate(state, operator, gains, energy(step), energy(dual))
        noisy = state.guess + offset + per_image(scale) * step
        image, variance = self.denoise(noisy, sigma, layer, training)
        slope = tf.stop_gradient(
            tf.clip_by_value(mean(variance) / sigma**2, 1e-4, self.constants.most_slope)
        )
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=sigma,
            variance=variance,
            guess=(image - per_image(slope) * noisy) / per_image(1 - slope),
            guess_error=sigma**2 * slope / (1 - slope),
            noise=noise,
            average=self.averaged(state.average, image, layer),
        )

    def finish(self, state: VAMPState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        ridge = state.noise / (mean(state.variance) + TINY)
        left = residual(y, operator, state.average)
        return state.average + operator.least_squares(left, ridge[:, None])


def _calibrate(
    state: VAMPState,
    operator: Operator,
    gains: tf.Tensor,
    step_energy: tf.Tensor,
    dual_energy: tf.Tensor,
) -> tuple[tf.Tensor, ...]:
    """The scale that makes the step unbiased, the σ that is left after it, and the noise w."""
    eigenvalues, counts = operator.spectrum
    counts *= tf.reshape(operator.kept_share, [-1, 1])
    eigenvalues, counts, gains, step_energy, dual_energy, expected, given, n = (
        tf.stop_gradient(tf.cast(part, tf.float64))
        for part in (
            *(eigenvalues, counts, gains, step_energy, dual_energy),
            *(state.guess_error, state.noise, operator.pixels),
        )
    )
    traces = [tf.reduce_sum(counts * eigenvalues**k * gains**2, 1) for k in range(3)]
    found = white_noise.from_spectrum(traces, step_energy, dual_energy, expected)
    noise = tf.where(state.noise_is_known, given, found)
    error, (_, t1, t2) = white_noise.error_beside(noise, traces, step_energy, expected), traces
    scale = n / tf.reduce_sum(counts * eigenvalues * gains, 1)
    left = error * tf.maximum(scale**2 * t2 / n - 1, 0) + noise * scale**2 * t1 / n
    return tuple(tf.cast(part, tf.float32) for part in (scale, tf.sqrt(left + TINY), noise))
