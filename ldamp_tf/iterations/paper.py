"""LDAMP and LDIT, exactly as Metzler, Mousavi and Baraniuk (2017) give them.

Its m counts a complex measurement once.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations.base import Iteration
from ldamp_tf.iterations.linear import matched_filter
from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import as_float
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import blank


class PaperState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    onsager: tf.Tensor


class _FromZero(Iteration):
    is_verbatim = True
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
        m, n = as_float(operator.samples), as_float(operator.pixels)
        z = residual(y, operator, state.image) + state.onsager
        noisy, sigma = matched_filter(state.image, z, operator, m)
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
        z = residual(y, operator, state.image)
        noisy, sigma = matched_filter(state.image, z, operator, operator.samples)
        image = self.denoiser(noisy, 2 * sigma, training=training)
        return state._replace(image=image, noisy=noisy, sigma=2 * sigma)
