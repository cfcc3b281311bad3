"""Annealed ADMM, for operators whose errors are far from white: Fourier, coils, Hadamard."""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.denoisers.base import box_blur
from ldamp_tf.iterations import linear, quiet
from ldamp_tf.iterations.base import TINY, Iteration, averaged, each, flat_fit, mean, real
from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator

FIRST_SIGMA, LAST_SIGMA = 0.85, 0.1  # In units of the image's standard deviation.
WARMTH = 0.4  # Many layers at a low σ drift to the likeliest image, and away from the mean one.
AVERAGING = 3.0
RELAXATION = 1.9
SHARPENING = 0.5  # Masks thin out towards fine detail, so u gathers that too slowly.
CAUTION = 10.0  # How soon noise ends both; the denoiser would take boosted noise for structure.
NOISE_FLOOR = 1.3  # σ² stays at least this many times the noise's variance.
HOLD = 0.65  # Near that floor the denoiser keeps ever more noise, so a sure estimate is held.
BLACK = 2.0  # A pixel within this many standard deviations below zero is taken for black.
SMOOTH_STEPS, WEIGHTED_STEPS = 4, 4  # In float32, more steps would let rounding show.
LEAST_WEIGHT = 0.02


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
    gauge: quiet.Gauge
    average: tf.Tensor

    @property
    def certain_noise(self) -> tf.Tensor:
        return tf.where(self.noise_is_known, 1.0, self.gauge.certainty(self.noise)) * self.noise


@keras.saving.register_keras_serializable("ldamp_tf")
class ADMM(Iteration):
    """Plug-and-play ADMM (Venkatakrishnan et al. 2013), over-relaxed by ρ:

    x = D_σ(z + u);   h = z + ρ (x − z);   z' = argmin ‖y − Az‖² / w + ‖z − h + u‖² / σ²;
    u' = u + z' − h.

    z starts as the smoothest image that fits. σ falls geometrically but stays above the noise w,
    which is read off the misfit of x in the image's quietest parts.
    """

    default_depth = 12
    has_white_noise = False
    needs_factor = True

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> ADMMState:
        grey, ridge = flat_fit(y, operator), linear.least_ridge(operator)
        fitted = linear.fit(grey, y, operator)
        white = operator.least_squares(signs([1, operator.equations], 0), ridge)
        gauge = quiet.gauge(fitted, white)
        if not operator.samples_frequencies:  # Smoothness says nothing of unsampled frequencies.
            prior = linear.photographic(operator)
            fitted = linear.fit_with_prior(grey, y, operator, prior, SMOOTH_STEPS)
        contrast = tf.sqrt(tf.reduce_sum(tf.nn.moments(fitted, [1, 2])[1], 1) + TINY)
        first = tf.stop_gradient(FIRST_SIGMA * contrast)
        last = LAST_SIGMA * min(max(depth / self.default_depth, 1), 3) ** WARMTH
        return ADMMState(
            image=fitted,
            noisy=fitted,
            sigma=first,
            variance=0 * fitted,
            fitted=fitted,
            dual=0 * fitted,
            scheduled=first,
            cooling=tf.constant((last / FIRST_SIGMA) ** (1 / max(depth - 1, 1))),
            noise=0 * first if noise is None else noise,
            noise_is_known=tf.constant(noise is not None),
            gauge=gauge,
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
        eigenvalue = _typical_eigenvalue(operator)
        sigma = tf.sqrt(state.scheduled**2 + NOISE_FLOOR * state.noise / eigenvalue)

        def boldness(state: ADMMState) -> tf.Tensor:
            return each(1 / (1 + CAUTION * state.certain_noise / (eigenvalue * sigma**2)))

        dual = each(sigma / state.sigma) ** 2 * state.dual
        noisy = state.fitted + dual
        if operator.samples_frequencies:  # Elsewhere, a blur moves u where no fit can check it.
            noisy += SHARPENING * boldness(state) * (dual - box_blur(dual, 3))
        image, variance = self.denoise(noisy, sigma, layer, training)
        if operator.image_shape[2] != 2:
            is_near = image > -BLACK * each(tf.sqrt(mean(variance)))
            image = tf.where(is_near, tf.nn.relu(image), image)

        found = state.gauge.noise(image, linear.correction(image, y, operator))
        found += HOLD * real(layer > 1) * state.gauge.certainty(state.noise) * (state.noise - found)
        state = state._replace(noise=tf.where(state.noise_is_known, state.noise, found))

        relaxed = image + (RELAXATION - 1) * boldness(state) * (image - state.fitted)
        fitted = linear.fit(relaxed - dual, y, operator, state.certain_noise / sigma**2)
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=sigma,
            variance=variance,
            fitted=fitted,
            dual=dual + fitted - relaxed,
            scheduled=state.scheduled * state.cooling,
            average=averaged(state.average, image, layer, AVERAGING),
        )

    def finish(self, state: ADMMState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        """Fits y once more, moving the pixels that the denoiser doubts most."""
        error = mean(state.variance) + TINY
        weights, ridge = state.variance / each(error) + LEAST_WEIGHT, state.certain_noise / error
        return linear.fit_with_prior(
            state.average, y, operator, lambda move: weights * move, WEIGHTED_STEPS, ridge
        )


def _typical_eigenvalue(operator: Operator) -> tf.Tensor:
    """The geometric mean outside the null space, which one huge eigenvalue does not sway."""
    eigenvalues, counts = operator.spectrum
    unit = operator.energy / real(operator.equations)
    counts *= tf.cast(eigenvalues > 0.01 * unit, counts.dtype)
    return tf.exp(tf.reduce_sum(tf.math.xlogy(counts, eigenvalues)) / tf.reduce_sum(counts))
