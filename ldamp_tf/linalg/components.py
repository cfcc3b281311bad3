"""Principal components."""

import tensorflow as tf


def principal(rows: tf.Tensor) -> tf.Tensor:
    """For [B,K,n], orthonormal rows [B,K,K] that make them uncorrelated, strongest first."""
    rows = tf.cast(tf.stop_gradient(tf.where(tf.math.is_finite(rows), rows, 0)), tf.float64)
    _, vectors = tf.linalg.eigh(tf.matmul(rows, rows, transpose_b=True))
    basis = tf.cast(tf.linalg.matrix_transpose(vectors)[:, ::-1], tf.float32)
    return basis * tf.where(tf.reduce_sum(basis, 2, keepdims=True) < 0, -1.0, 1.0)
