"""VAMP for block cameras, whose error is white only within each block."""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.errors import InputError
from ldamp_tf.iterations.base import (
    TINY,
    Iteration,
    averaged,
    box_blur,
    each,
    mean,
    real,
    white_response,
)
from ldamp_tf.operators import Blocks, Operator

RIDGE = 1e-4
DAMPING = 0.85
MOST_SLOPE = 0.9
SLOPE_MARGIN = 1.1  # α settles at δ or below. More is a loud neighbour's doing, and would diverge.
SMOOTHING = 17  # Pixels. The denoiser takes a step in σ for an edge in the picture.
ERROR_MARGIN = 1.3  # Up to this factor, a residual above the denoiser's forecast is not noise.


class BlockState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    guess: tf.Tensor
    guess_error: tf.Tensor  # [B, blocks, 1]
    noise: tf.Tensor
    noise_is_known: tf.Tensor
    average: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class BlockVAMP(Iteration):
    """VAMP with its own σ and α in each block k, a share δ of which is measured:

    s = A⁺(y − A g);   r = g + s / δ;   σₖ² = meanₖ s² (1 − δ) / δ² + w;   (x, v) = D_σ(r);
    αₖ = meanₖ v / σₖ²;   g' = (x − α r) / (1 − α).

    The denoiser sees the whole image, so no seams form.
    """

    default_depth = 12
    needs_factor = True

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> BlockState:
        if not isinstance(operator, Blocks):
            raise InputError("method blockvamp needs a block operator; use auto")
        # Each block starts at its own grey: one matrix would turn their errors into one pattern.
        grey = _fill_gaps(_greys(y, operator), operator)
        unknown = 1e6 + _block_mean(operator, 0 * grey)
        known, zero = tf.constant(noise is not None), tf.zeros_like(y[:, 0])
        noise = zero if noise is None else noise * _noise_gain(operator)
        return BlockState(grey, grey, zero, 0 * grey, grey, unknown, noise, known, grey)

    def call(
        self,
        state: BlockState,
        y: tf.Tensor,
        *,
        operator: Blocks,
        layer: tf.Tensor,
        training: bool = False,
    ) -> BlockState:
        share, covered = _measured_share(operator), _covered(operator)
        # Matrices of 0 and 1 measure a block's mean exactly, and the scaled step overshoots it.
        levelled = state.guess + _greys(y - operator.measure(state.guess), operator)
        step = _step(levelled, y, operator)
        seen = _block_mean(operator, step**2) / share + TINY
        noise = tf.where(state.noise_is_known, state.noise, _excess(seen, state.guess_error))
        left = tf.stop_gradient(seen * (1 / share - 1) + tf.minimum(noise[:, None, None], seen))
        noisy = levelled + step * _spread(operator, 1 / share)
        everywhere = _spread(operator, left) + (1 - covered) * each(mean(left))
        sigma = tf.sqrt(box_blur(everywhere, SMOOTHING) + TINY)
        image, variance = self.denoise(noisy, sigma, layer, training)
        error = tf.stop_gradient(_block_mean(operator, variance))
        slope = tf.minimum(error / (left + TINY), tf.minimum(SLOPE_MARGIN * share, MOST_SLOPE))
        slopes = _spread(operator, slope)
        guess = (image - slopes * noisy) / (1 - slopes)
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=tf.sqrt(mean(left)),
            variance=variance,
            guess=guess + tf.where(layer > 0, 1 - DAMPING, 0) * (state.guess - guess),
            guess_error=error / (1 - slope),
            noise=noise,
            average=averaged(state.average, image, layer),
        )

    def finish(self, state: BlockState, y: tf.Tensor, operator: Blocks) -> tf.Tensor:
        trust = state.variance / (state.variance + each(state.noise) + TINY)
        trust = _spread(operator, _block_mean(operator, trust))
        return _fill_gaps(state.average + trust * _step(state.average, y, operator), operator)


def _greys(y: tf.Tensor, operator: Blocks) -> tf.Tensor:
    """The image of even blocks that explains y best."""
    response = tf.reshape(white_response(operator), operator.y_shape)
    floor = 1e-4 * operator.energy / real(operator.y_shape[0])
    fits = tf.reduce_sum(tf.reshape(y, [-1, *operator.y_shape]) * response, -1, keepdims=True)
    return _spread(operator, fits / (tf.reduce_sum(response**2, -1, keepdims=True) + floor))


def _ridge(operator: Blocks) -> tf.Tensor:
    return tf.reshape(RIDGE * operator.energy / real(operator.equations), [1, 1])


def _step(images: tf.Tensor, y: tf.Tensor, operator: Blocks) -> tf.Tensor:
    return operator.least_squares(y - operator.measure(images), _ridge(operator) + 0 * y[:, :1])


def _noise_gain(operator: Blocks) -> tf.Tensor:
    """How much of the measurements' noise variance reaches each measured direction of the image."""
    eigenvalues, counts = (tf.reshape(part, [4, -1])[0] for part in operator.spectrum)
    kept = tf.cast(eigenvalues > 0, counts.dtype)
    return tf.reduce_sum(kept / (eigenvalues + _ridge(operator)[0])) / tf.reduce_sum(kept)


def _measured_share(operator: Blocks) -> tf.Tensor:
    """δ for each block; those on the image's edge have fewer pixels to share the readings."""
    eigenvalues = tf.reshape(operator.spectrum.eigenvalues, [4, -1])
    ranks = tf.reduce_sum(eigenvalues / (eigenvalues + _ridge(operator)), 1, keepdims=True)
    share = tf.matmul(operator.arrays["edges"], ranks, transpose_a=True) / _block_sizes(operator)
    return tf.clip_by_value(share, 1e-4, 1)


def _excess(seen: tf.Tensor, forecast: tf.Tensor) -> tf.Tensor:
    """The noise: what the residual has beyond the forecast, chiefly in the quietest blocks."""
    weights = tf.square(tf.reduce_min(seen, 1, keepdims=True) / seen)
    excess = mean(weights * (seen - ERROR_MARGIN * forecast)) / mean(weights)
    return tf.stop_gradient(tf.maximum(excess, 0))


def _fill_gaps(images: tf.Tensor, operator: Blocks) -> tf.Tensor:
    """Paints missing blocks with the grey of what was measured nearby."""
    covered = _covered(operator)

    def filled() -> tf.Tensor:
        overall = each(mean(images * covered) / mean(covered))
        weight, total = (
            box_blur(box_blur(part, operator.side), operator.side)
            for part in (covered, covered * (images - overall))
        )
        return covered * images + (1 - covered) * (overall + total / (weight + 1e-3))

    result = tf.cond(tf.reduce_all(covered > 0), lambda: images, filled)
    return tf.ensure_shape(result, images.shape)


def _block_sizes(operator: Blocks) -> tf.Tensor:
    return tf.reduce_sum(operator.cut(tf.ones([1, *operator.image_shape])), -1, keepdims=True)


def _block_mean(operator: Blocks, images: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(operator.cut(images), -1, keepdims=True) / _block_sizes(operator)


def _spread(operator: Blocks, values: tf.Tensor) -> tf.Tensor:
    return operator.paste(tf.tile(values, [1, 1, operator.side**2]))


def _covered(operator: Blocks) -> tf.Tensor:
    return _spread(operator, tf.ones([1, operator.y_shape[0], 1]))
