"""Reading a noise level off the quietest parts of an image."""

import tensorflow as tf

from ldamp_tf.iterations.base import mean

CELL = 8
# The denoiser keeps a part of the noise, so its misfit shows too little; the data show texture too.
MISFIT_FACTOR, DATA_FACTOR = 2.4, 0.8


def noise_in(image: tf.Tensor, misfit: tf.Tensor, gain: tf.Tensor) -> tf.Tensor:
    """The variance of y's noise [B], where `image + misfit` fits y exactly."""
    level = tf.minimum(MISFIT_FACTOR * _level(misfit), DATA_FACTOR * _level(image + misfit))
    return tf.stop_gradient(level / gain)


def gain_of(fitted_noise: tf.Tensor) -> tf.Tensor:
    """The `gain` of an operator, from the image that fits measurement noise of unit variance."""
    # Coarse patterns leave some cells with no detail at all, even from noise.
    return tf.maximum(_level(fitted_noise), mean(_detail(fitted_noise)) / 4) + 1e-30


def _detail(images: tf.Tensor) -> tf.Tensor:
    """The energy of fine detail in each small cell, [B, cells]."""
    padded = tf.pad(images, [[0, 0], [0, 1], [0, 1], [0, 0]], "SYMMETRIC")
    detail = (padded[:, 1:, :-1] - images) ** 2 + (padded[:, :-1, 1:] - images) ** 2
    cells = tf.nn.avg_pool2d(detail, CELL, CELL, "SAME")
    return tf.reshape(tf.reduce_mean(cells, -1), [tf.shape(images)[0], -1])


def _level(images: tf.Tensor) -> tf.Tensor:
    """That energy in the quietest tenth of the image."""
    ranked = tf.sort(_detail(images))
    return ranked[:, tf.shape(ranked)[1] // 10]
