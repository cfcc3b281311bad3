"""AMP without a probe, for matrices of independent entries."""

import dataclasses
from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations.base import Constants, Iteration
from ldamp_tf.iterations.linear import matched_filter
from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import as_float, mean
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_fit


@dataclasses.dataclass(frozen=True)
class AMPConstants(Constants):
    # Above one, the denoiser expects more error than z shows, and z would grow without end.
    most_share: float = 1.05
    most_share_in_views: float = 1.2  # A mean of views has one's divergence, but a smaller error.


class AMPState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    onsager: tf.Tensor
    average: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class AMP(Iteration):
    """D-AMP (Metzler et al. 2017, equation 4) over M real equations:

    z = y − A x + b;   σ = ‖z‖ / √M;   (x', v) = D_σ(x + Aᵀz);   b' = z Σv / (M σ²).

    The divergence of an MMSE denoiser is its summed variance over σ², so no probe is needed.
    Measurement noise is part of z, and needs no estimate either.
    """

    defaults = AMPConstants()

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> AMPState:
        flat = flat_fit(y, operator)
        return AMPState(flat, flat, tf.zeros_like(y[:, 0]), 0 * flat, tf.zeros_like(y), flat)

    def call(
        self,
        state: AMPState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> AMPState:
        z = residual(y, operator, state.image) + state.onsager
        noisy, sigma = matched_filter(state.image, z, operator, operator.equations)
        image, variance = self.denoise(noisy, sigma, layer, training)
        own, rate = (
            self.constants,
            operator.kept_share * as_float(operator.equations / operator.pixels),
        )
        most = own.most_share_in_views if self.denoiser.views > 1 else own.most_share
        share = tf.stop_gradient(tf.minimum(mean(variance) / (rate * sigma**2), most))
        average = self.averaged(state.average, image, layer)
        return AMPState(image, noisy, sigma, variance, share[:, None] * z, average)

    def finish(self, state: AMPState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        return state.average
