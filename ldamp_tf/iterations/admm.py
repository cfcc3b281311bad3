"""Annealed ADMM, for operators whose errors are far from white: Fourier, coils, Hadamard."""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations import quiet
from ldamp_tf.iterations.base import (
    TINY,
    Iteration,
    averaged,
    box_blur,
    each,
    energy,
    flat_fit,
    mean,
    real,
)
from ldamp_tf.operators import Operator
from ldamp_tf.probes import signs

FIRST_SIGMA, LAST_SIGMA = 0.85, 0.09  # In units of the image's standard deviation.
RELAXATION = 1.9
SHARPENING = 0.35  # Masks thin out towards fine detail, so u gathers that too slowly.
CAUTION = 12.0  # How soon noise ends both; the denoiser would take boosted noise for structure.
NOISE_FLOOR = 1.6  # σ² stays at least this many times the noise's variance.
DOUBT = 0.45  # A misfit under this share of the schedule's σ² may be detail, and not noise.
HOLD = 0.7
BLACK = 2.0  # A pixel within this many standard deviations below zero is taken for black.
LEAST_RIDGE = 1e-4
WEIGHTED_STEPS = 4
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
    noise_gain: tf.Tensor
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
            noise_gain=quiet.gain_of(white),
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

        def boldness(noise: tf.Tensor) -> tf.Tensor:
            return each(1 / (1 + CAUTION * noise / (eigenvalue * sigma**2)))

        dual = each(sigma / state.sigma) ** 2 * state.dual
        detail = SHARPENING * boldness(_certain_noise(state, operator)) * (dual - box_blur(dual, 3))
        noisy = state.fitted + dual + detail
        image, variance = self.denoise(noisy, sigma, layer, training)
        if operator.image_shape[2] != 2:
            is_near = image > -BLACK * each(tf.sqrt(mean(variance)))
            image = tf.where(is_near, tf.nn.relu(image), image)

        found = quiet.noise_in(image, _fit(image, y, operator, 0 * sigma) - image, state.noise_gain)
        # As σ nears its floor the denoiser keeps ever more noise, so a sure estimate is held.
        held = HOLD * _certainty(state, operator) * real(layer > 1)
        found += held * (state.noise - found)
        state = state._replace(noise=tf.where(state.noise_is_known, state.noise, found))

        noise = _certain_noise(state, operator)
        relaxed = image + (RELAXATION - 1) * boldness(noise) * (image - state.fitted)
        fitted = _fit(relaxed - dual, y, operator, noise / sigma**2)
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
        error = mean(state.variance) + TINY
        weights = state.variance / each(error) + LEAST_WEIGHT
        ridge = _certain_noise(state, operator) / error
        return _weighted_fit(state.average, weights, y, operator, _ridge(operator, ridge))


def _certainty(state: ADMMState, operator: Operator) -> tf.Tensor:
    bar = DOUBT * state.scheduled**2 * _typical_eigenvalue(operator)
    return 1 / (1 + tf.square(bar / (state.noise + 1e-6 * bar + 1e-37)))


def _certain_noise(state: ADMMState, operator: Operator) -> tf.Tensor:
    return tf.where(state.noise_is_known, 1.0, _certainty(state, operator)) * state.noise


def _weighted_fit(
    images: tf.Tensor, weights: tf.Tensor, y: tf.Tensor, operator: Operator, ridge: tf.Tensor
) -> tf.Tensor:
    """x + V Aᵀ(A V Aᵀ + ridge)⁻¹(y − Ax), which corrects the doubtful pixels most.

    Conjugate gradient takes a few steps, and an even fit closes what they leave.
    """
    direction = residual = y - operator.measure(images)
    for _ in range(WEIGHTED_STEPS):
        move = weights * operator.back_project(direction)
        product = operator.measure(move) + ridge * direction
        before = energy(residual)
        length = before / (tf.reduce_sum(direction * product, 1) + 1e-30)
        images += each(length) * move
        residual -= length[:, None] * product
        direction = residual + (energy(residual) / (before + 1e-30))[:, None] * direction
    return images + operator.least_squares(residual, ridge)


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
