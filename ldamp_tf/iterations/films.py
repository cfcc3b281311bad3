"""Denoising the frames of a film together."""

import dataclasses

import keras
import tensorflow as tf

from ldamp_tf.core.nesting import Nesting
from ldamp_tf.denoisers import Denoiser, Posterior
from ldamp_tf.iterations.network import Network
from ldamp_tf.linalg.components import principal

LEAST_POWER = 1e-3


@keras.saving.register_keras_serializable("ldamp_tf")
class InComponents(Nesting, Denoiser):
    """Denoises the channels' principal components. One holds all that they share."""

    parts = ("member",)

    def __init__(self, member: Denoiser, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.member = member
        self.take_traits(member)

    def posterior(self, noisy: tf.Tensor, sigma: tf.Tensor, training: bool = False) -> Posterior:
        (batch, height, width), count = tf.unstack(tf.shape(noisy)[:3]), noisy.shape[3]
        gains = _grain(noisy)
        rows = tf.reshape(tf.transpose(noisy / gains, [0, 3, 1, 2]), [batch, count, -1])
        basis = principal(rows - tf.reduce_mean(rows, 2, keepdims=True))
        planes = tf.reshape(basis @ rows, [-1, height, width, 1])
        image, variance = self.member.posterior(planes, tf.repeat(sigma, count, 0), training)

        def mixed(planes: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
            pixels = tf.matmul(tf.reshape(planes, tf.shape(rows)), weights, transpose_a=True)
            return tf.ensure_shape(tf.reshape(pixels, tf.shape(noisy)), noisy.shape)

        return Posterior(
            gains * mixed(image, basis),
            None if variance is None else gains**2 * mixed(variance, basis**2),
        )

    def denoise(self, noisy: tf.Tensor, sigma: tf.Tensor, training: bool) -> Posterior:
        return self.member.denoise(noisy, sigma, training)


def _grain(noisy: tf.Tensor) -> tf.Tensor:
    """[B,1,1,K], of mean square one. A band of more contrast has more than its share of σ."""
    fine = tf.image.image_gradients(tf.image.image_gradients(noisy)[0])[1]
    powers = tf.reduce_mean(fine**2, [1, 2], keepdims=True) + 1e-20
    return tf.stop_gradient(tf.sqrt(powers / tf.reduce_mean(powers, 3, True) + LEAST_POWER))


def in_components(network: Network) -> Network:
    """Only a scale-free denoiser can take the signed components."""
    if not all(layer.denoiser.is_scale_free for layer in network.iterations):
        return network
    layers = [
        type(layer)(InComponents(layer.denoiser), dataclasses.asdict(layer.constants))
        for layer in network.iterations
    ]
    return Network(layers, network.depth)
