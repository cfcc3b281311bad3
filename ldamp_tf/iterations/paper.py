"""LDAMP and LDIT, exactly as Metzler, Mousavi and Baraniuk (2017) give them.

The paper's A has columns of unit length, which `gain` restores, and its m counts a complex
measurement once.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations.base import TINY, Iteration, blank, energy, real
from ldamp_tf.operators import Operator


class PaperState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    onsager: tf.Tensor


class _FromZero(Iteration):
    patient_depth = Iteration.default_depth  # The paper has ten layers, whatever the denoiser.

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> PaperState:
        zero = blank(y, operator)
        return PaperState(zero, zero, tf.zeros_like(y[:, 0]), tf.zeros_like(y))


@keras.saving.register_keras_serializable("ldamp_tf")
class LDAMP(_FromZero):
    """Equation (5):

    z = y − A x + b;   σ = ‖z‖ / √m;   x' = D_σ(x + Aᴴz);   b' = z div D_σ(x + Aᴴz) / m.
    """

    probes = True

    def call(
        self,
        state: PaperState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> PaperState:
        m, n = real(operator.samples), real(operator.pixels)
        gain = n / operator.energy
        z = y - operator.measure(state.image) + state.onsager
        sigma = tf.sqrt(gain * energy(z) / m + TINY)
        noisy = state.image + operator.back_project(gain * z)
        image = self.denoiser(noisy, sigma, training=training)
        divergence = n * self.probe(noisy, sigma, image, layer, training)
        return PaperState(image, noisy, sigma, z * divergence[:, None] / m)


@keras.saving.register_keras_serializable("ldamp_tf")
class LDIT(_FromZero):
    """Equation (3), with the noise estimate of section 5:

    z = y − A x;   σ = 2‖z‖ / √m;   x' = D_σ(x + Aᴴz).
    """

    probes = False

    def call(
        self,
        state: PaperState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> PaperState:
        gain = real(operator.pixels) / operator.energy
        z = y - operator.measure(state.image)
        sigma = 2 * tf.sqrt(gain * energy(z) / real(operator.samples) + TINY)
        noisy = state.image + operator.back_project(gain * z)
        image = self.denoiser(noisy, sigma, training=training)
        return state._replace(image=image, noisy=noisy, sigma=sigma)
