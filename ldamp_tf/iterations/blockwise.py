"""VAMP for block cameras, whose error is white only within each block."""

import dataclasses
from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.iterations import linear, tiling
from ldamp_tf.iterations.base import Constants, Iteration
from ldamp_tf.iterations.tiling import block_means, spread
from ldamp_tf.likelihoods import white_noise
from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import TINY, as_float, mean, per_image
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_response


@dataclasses.dataclass(frozen=True)
class BlockConstants(Constants):
    damping: float = 0.85
    most_slope: float = 0.9
    # α settles at δ or below. More is a loud neighbour's doing, and would diverge.
    slope_margin: float = 1.1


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
    flat_response: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class BlockVAMP(Iteration):
    """VAMP with its own σ and α in each block k, a share δ of which is measured:

    s = A⁺(y − A g);   r = g + s / δ;   σₖ² = meanₖ s² (1 − δ) / δ² + w;   (x, v) = D_σ(r);
    αₖ = meanₖ v / σₖ²;   g' = (x − α r) / (1 − α).

    The denoiser sees the whole image, so no seams form.
    """

    defaults = BlockConstants()
    default_depth = 12
    needs_factor = True

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> BlockState:
        if not operator.cameras:
            raise InputError("`method=blockvamp` needs a block operator; use auto")
        response = flat_response(operator)
        # Each block starts at its own level: one matrix would turn their errors into one pattern.
        flat = tiling.fill_gaps(operator, tiling.levels(operator, y, response))
        forecast = block_means(operator, 0 * flat)
        known, zero = tf.constant(noise is not None), tf.zeros_like(y[:, 0])
        noise = zero if noise is None else noise * tf.reduce_mean(tiling.noise_gain(operator))
        share = tiling.measured_share(operator) * tf.reshape(operator.kept_share, [-1, 1, 1])
        fixed = share, 1 - tiling.covered(operator), response
        return BlockState(flat, flat, zero, 0 * flat, flat, forecast, noise, known, flat, *fixed)

    def call(
        self,
        state: BlockState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> BlockState:
        own, share = self.constants, state.share
        # Matrices of 0 and 1 measure a block's mean exactly, and the scaled step overshoots it.
        levelled = state.guess + tiling.levels(
            operator, residual(y, operator, state.guess), state.flat_response
        )
        step = linear.correction(levelled, y, operator)
        seen = block_means(operator, step**2) / share + TINY
        noise = tf.where(
            state.noise_is_known, state.noise, white_noise.from_blocks(seen, state.guess_error)
        )
        left = tf.stop_gradient(seen * (1 / share - 1) + tf.minimum(noise[:, None, None], seen))
        noisy = levelled + step * spread(operator, 1 / share)
        everywhere = spread(operator, left) + state.unseen * per_image(mean(left))
        sigma = tf.sqrt(tf.reduce_mean(everywhere, -1, keepdims=True) + TINY)
        image, variance = self.denoise(noisy, sigma, layer, training)
        error = tf.stop_gradient(block_means(operator, variance))
        slope = tf.minimum(
            error / (left + TINY), tf.minimum(own.slope_margin * share, own.most_slope)
        )
        slopes = spread(operator, slope)
        guess = (image - slopes * noisy) / (1 - slopes)
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=tf.sqrt(mean(left)),
            variance=variance,
            guess=guess + (1 - own.damping) * as_float(layer > 0) * (state.guess - guess),
            guess_error=error / (1 - slope),
            noise=noise,
            average=self.averaged(state.average, image, layer),
        )

    def finish(self, state: BlockState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        trust = state.variance / (state.variance + per_image(state.noise) + TINY)
        trust = spread(operator, block_means(operator, trust))
        step = linear.correction(state.average, y, operator)
        return tiling.fill_gaps(operator, state.average + trust * step)
