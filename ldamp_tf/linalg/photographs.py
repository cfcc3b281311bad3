"""A Gaussian model of photographs."""

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg.batches import as_float

KNEE = 0.05  # Cycles per pixel. Above this, a photograph's power falls as 1/f³.


def squared_frequencies(height: int | tf.Tensor, width: int | tf.Tensor) -> list[tf.Tensor]:
    """Down [H,1] and across [1,W], as a finite difference sees them."""
    rows, columns = (
        tf.square(tf.sin(np.pi * as_float(tf.range(size)) / as_float(size)) / np.pi)
        for size in (height, width)
    )
    return [rows[:, None], columns[None]]


def power(height: int | tf.Tensor, width: int | tf.Tensor) -> tf.Tensor:
    """At each frequency, for a variance of one."""
    falling = (KNEE**2 + sum(squared_frequencies(height, width))) ** -1.5
    return falling / tf.reduce_mean(falling)


def filtered(images: tf.Tensor, gains: tf.Tensor) -> tf.Tensor:
    planes = tf.cast(tf.transpose(images, [0, 3, 1, 2]), tf.complex64)
    smooth = tf.signal.ifft2d(tf.cast(gains, tf.complex64) * tf.signal.fft2d(planes))
    return tf.transpose(tf.math.real(smooth), [0, 2, 3, 1])


def scenes(white: tf.Tensor) -> tf.Tensor:
    """From white noise, images of zero mean whose power goes on rising to the largest scale."""
    height, width = tf.unstack(tf.shape(white)[1:3])
    squares = sum(squared_frequencies(height, width))
    return filtered(white, tf.math.divide_no_nan(1.0, squares**0.625))
