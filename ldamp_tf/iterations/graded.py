"""ADMM for designed patterns."""

import copy
import functools

import keras
import tensorflow as tf

from ldamp_tf.denoisers import Posterior
from ldamp_tf.iterations.admm import ADMM, ADMMState
from ldamp_tf.linalg.batches import mean
from ldamp_tf.operators import Operator

LEAST_UNSEEN = 0.1  # Of the contrast. A design for much noise has hardly any scrambled readings.


@keras.saving.register_keras_serializable("ldamp_tf")
class GradedADMM(ADMM):
    """`ADMM`, with σ in units of the fine detail that the readings miss.

    The first image is right but for that detail, which differs widely between scenes. Its readings
    are few, so the dual takes more layers to gather them.
    """

    defaults = copy.replace(ADMM.defaults, first_sigma=1.6, last_sigma=1.1)
    default_depth = 16

    @staticmethod
    def suits(operator: Operator) -> bool:
        return operator.is_graded

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> ADMMState:
        state, weights = super().start(y, operator, depth, noise), _unseen_weights(operator)
        weights = tf.tile(weights, [operator.equations // tf.size(weights)])
        gain = operator.energy / tf.cast(operator.equations, tf.float32)
        unseen = tf.nn.relu(mean(weights * (y**2 - state.noise[:, None]))) / gain
        unseen *= tf.cast(operator.equations / operator.pixels, tf.float32)
        sigma = self.constants.first_sigma * tf.sqrt(unseen)
        sigma = tf.stop_gradient(tf.maximum(sigma, LEAST_UNSEEN * state.sigma))
        return state._replace(sigma=sigma, scheduled=sigma)

    def denoise(
        self, noisy: tf.Tensor, sigma: tf.Tensor, layer: tf.Tensor, training: bool
    ) -> Posterior:
        """So many layers use up the four mirror images, so every second four are transposed."""
        plain = functools.partial(super().denoise, sigma=sigma, layer=layer, training=training)

        def transposed() -> Posterior:
            return Posterior(*map(_transposed, plain(_transposed(noisy))))

        return tf.cond(layer // 4 % 2 == 1, transposed, lambda: plain(noisy))


def _transposed(images: tf.Tensor) -> tf.Tensor:
    return tf.transpose(images, [0, 2, 1, 3])


def _unseen_weights(operator: Operator) -> tf.Tensor:
    return _unseen_weights(operator.parts[0]) if operator.parts else operator.unseen_weights
