"""AMP without a probe, for matrices of independent entries."""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.denoisers import Ensemble
from ldamp_tf.iterations.base import TINY, Iteration, averaged, energy, flat_fit, mean, real
from ldamp_tf.operators import Operator

# Above one, the denoiser expects more error than z shows, and z would grow without end.
MOST_SHARE = 1.05
MOST_ENSEMBLE_SHARE = 1.2  # It has the divergence of its member, but a smaller error.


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

    default_depth = 10

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> AMPState:
        grey = flat_fit(y, operator)
        return AMPState(grey, grey, tf.zeros_like(y[:, 0]), 0 * grey, tf.zeros_like(y), grey)

    def call(
        self,
        state: AMPState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> AMPState:
        m, n = real(operator.equations), real(operator.pixels)
        gain = n / operator.energy
        z = y - operator.measure(state.image) + state.onsager
        sigma = tf.sqrt(gain * energy(z) / m + TINY)
        noisy = state.image + operator.back_project(gain * z)
        image, variance = self.denoise(noisy, sigma, layer, training)
        most = MOST_ENSEMBLE_SHARE if isinstance(self.denoiser, Ensemble) else MOST_SHARE
        share = tf.stop_gradient(tf.minimum(n * mean(variance) / (m * sigma**2), most))
        average = averaged(state.average, image, layer)
        return AMPState(image, noisy, sigma, variance, share[:, None] * z, average)

    def finish(self, state: AMPState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        return state.average
