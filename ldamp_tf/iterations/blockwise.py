"""VAMP for block cameras, whose error is white only within each block."""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.iterations import linear, tiling
from ldamp_tf.iterations.base import TINY, Iteration, averaged, each, mean, white_response
from ldamp_tf.iterations.tiling import block_means, spread
from ldamp_tf.operators import Operator

DAMPING = 0.85
MOST_SLOPE = 0.9
SLOPE_MARGIN = 1.1  # α settles at δ or below. More is a loud neighbour's doing, and would diverge.
ERROR_MARGIN = 1.3  # Up to this factor, a residual above the denoiser's forecast is not noise.


class BlockState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    guess: tf.Tensor
    guess_error: tf.Tensor  # [B, blocks, C]
    noise: tf.Tensor
    noise_is_known: tf.Tensor
    average: tf.Tensor
    share: tf.Tensor  # This and the next two never change.
    unseen: tf.Tensor
    white_response: tf.Tensor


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
        if not tiling.is_tiled(operator):
            raise InputError("method blockvamp needs a block operator; use auto")
        response = white_response(operator)
        # Each block starts at its own grey: one matrix would turn their errors into one pattern.
        grey = tiling.fill_gaps(operator, tiling.greys(operator, y, response))
        forecast = block_means(operator, 0 * grey)
        known, zero = tf.constant(noise is not None), tf.zeros_like(y[:, 0])
        noise = zero if noise is None else noise * tf.reduce_mean(tiling.noise_gain(operator))
        fixed = tiling.measured_share(operator), 1 - tiling.covered(operator), response
        return BlockState(grey, grey, zero, 0 * grey, grey, forecast, noise, known, grey, *fixed)

    def call(
        self,
        state: BlockState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> BlockState:
        share, residual = state.share, y - operator.measure(state.guess)
        # Matrices of 0 and 1 measure a block's mean exactly, and the scaled step overshoots it.
        levelled = state.guess + tiling.greys(operator, residual, state.white_response)
        step = linear.correction(levelled, y, operator)
        seen = block_means(operator, step**2) / share + TINY
        noise = tf.where(state.noise_is_known, state.noise, _excess(seen, state.guess_error))
        left = tf.stop_gradient(seen * (1 / share - 1) + tf.minimum(noise[:, None, None], seen))
        noisy = levelled + step * spread(operator, 1 / share)
        everywhere = spread(operator, left) + state.unseen * each(mean(left))
        sigma = tf.sqrt(tf.reduce_mean(everywhere, -1, keepdims=True) + TINY)
        image, variance = self.denoise(noisy, sigma, layer, training)
        error = tf.stop_gradient(block_means(operator, variance))
        slope = tf.minimum(error / (left + TINY), tf.minimum(SLOPE_MARGIN * share, MOST_SLOPE))
        slopes = spread(operator, slope)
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

    def finish(self, state: BlockState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        trust = state.variance / (state.variance + each(state.noise) + TINY)
        trust = spread(operator, block_means(operator, trust))
        step = linear.correction(state.average, y, operator)
        return tiling.fill_gaps(operator, state.average + trust * step)


def _excess(seen: tf.Tensor, forecast: tf.Tensor) -> tf.Tensor:
    """The noise: what the residual has beyond the forecast, chiefly in the quietest blocks."""
    weights = tf.square(tf.reduce_min(seen, 1, keepdims=True) / seen)
    excess = mean(weights * (seen - ERROR_MARGIN * forecast)) / mean(weights)
    return tf.stop_gradient(tf.maximum(excess, 0))
