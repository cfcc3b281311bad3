"""A new algorithm, trained, scored and exported: half-quadratic splitting with a learned pace."""

import ldamp_tf  # isort: skip (It imports TensorFlow with the settings that make it fast.)

from typing import NamedTuple

import keras
import tensorflow as tf
from try_out import SIDE, try_out

from ldamp_tf.iterations import Iteration, linear
from ldamp_tf.iterations.base import flat_fit


class State(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor


@keras.saving.register_keras_serializable("example")
class HQS(Iteration):
    """r = x + A⁺(y − A x);   σ' = c σ;   x' = D_σ'(r), with c learned."""

    needs_factor = True

    def __init__(self, denoiser, **kwargs):
        super().__init__(denoiser, **kwargs)
        self.pace = self.add_weight([1], "zeros", name="pace")

    def start(self, y, operator, depth, noise):
        grey = flat_fit(y, operator)
        return State(grey, grey, 0.5 + 0 * y[:, 0])

    def call(self, state, y, *, operator, layer, training=False):
        noisy, sigma = linear.fit(state.image, y, operator), state.sigma * tf.sigmoid(self.pace)
        return State(self.denoise(noisy, sigma, layer, training).image, noisy, sigma)


operator = ldamp_tf.operators.random_operator("fourier", (SIDE, SIDE), 0.25)
try_out(operator, ldamp_tf.Network([HQS(ldamp_tf.load_model())]))
