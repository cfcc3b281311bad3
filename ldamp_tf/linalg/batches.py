"""Reductions that keep the examples of a batch apart."""

import tensorflow as tf

TINY = 1e-12  # A variance of nothing, where the image has been scaled to about one.


def per_image(values: tf.Tensor) -> tf.Tensor:
    """One number for each example, shaped to multiply images."""
    return tf.reshape(values, [-1, 1, 1, 1])


def mean(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, list(range(1, len(values.shape))))


def energy(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(values), list(range(1, len(values.shape))))


def contrast(images: tf.Tensor) -> tf.Tensor:
    """The variance over an image's pixels."""
    return mean(tf.nn.moments(images, [1, 2])[1])


def as_float(size: int | tf.Tensor) -> tf.Tensor:
    return tf.cast(size, tf.float32)


def times_rows(matrix: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """rows @ matrixᵀ. Written that way, a CPU spends twenty products' time on the transpose."""
    return tf.linalg.matrix_transpose(tf.matmul(matrix, rows, transpose_b=True))
