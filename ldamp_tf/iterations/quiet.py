"""Reading the measurement noise off the quietest parts of an image that fits y exactly."""

from typing import NamedTuple

import tensorflow as tf

from ldamp_tf.iterations.base import mean

CELL = 8
QUIET_SHARE = 20  # One cell in so many counts as quiet.
MISFIT_FACTOR = 2.5  # The denoiser keeps a part of the noise, so its misfit shows too little.
DOUBT = 0.3  # What is weaker than this share of the mean detail may be texture, and not noise.


class Gauge(NamedTuple):
    """What an operator makes of noise of unit variance, and the variance that is beyond doubt."""

    gain: tf.Tensor
    bar: tf.Tensor

    def noise(self, image: tf.Tensor, misfit: tf.Tensor) -> tf.Tensor:
        """The variance of y's noise [B], where `image + misfit` fits y."""
        level = tf.minimum(MISFIT_FACTOR * _quiet_level(misfit), _quiet_level(image + misfit))
        return level / self.gain  # With its gradient, so that training sees what it does to this.

    def certainty(self, noise: tf.Tensor) -> tf.Tensor:
        """From 0 to 1. Wiping out texture costs more than leaving weak noise in."""
        return 1 / (1 + tf.square(self.bar / (noise + 1e-6 * self.bar + 1e-37)))


def gauge(fitted: tf.Tensor, fitted_noise: tf.Tensor) -> Gauge:
    """From the images that fit y, and that fit white noise of unit variance."""
    typical = mean(_detail(fitted_noise)) + 1e-30
    # Coarse patterns leave some cells with no detail at all, even from noise.
    gain = tf.maximum(_quiet_level(fitted_noise), typical / 4)
    return Gauge(gain, tf.stop_gradient(DOUBT * mean(_detail(fitted)) / typical))


def _detail(images: tf.Tensor) -> tf.Tensor:
    """The energy of fine detail in each small cell, [B, cells]."""
    below = tf.concat([images[:, 1:], images[:, -1:]], 1)
    beside = tf.concat([images[:, :, 1:], images[:, :, -1:]], 2)
    detail = tf.square(below - images) + tf.square(beside - images)
    cells = tf.nn.avg_pool2d(detail, CELL, CELL, "SAME")
    return tf.reshape(tf.reduce_mean(cells, -1), [tf.shape(images)[0], -1])


def _quiet_level(images: tf.Tensor) -> tf.Tensor:
    ranked = tf.sort(_detail(images))
    return ranked[:, tf.shape(ranked)[1] // QUIET_SHARE]
