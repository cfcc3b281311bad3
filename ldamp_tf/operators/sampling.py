"""Picking entries of a transform, and the adjoint of that."""

import math
from collections.abc import Sequence

import tensorflow as tf


def count(shape: Sequence[int], rate: float) -> int:
    return max(1, round(rate * math.prod(shape)))


def pick(values: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
    """[B, ...] → [B, m], by flat index."""
    return tf.gather(tf.reshape(values, [tf.shape(values)[0], -1]), samples, axis=1)


def place(values: tf.Tensor, samples: tf.Tensor, size: int | tf.Tensor) -> tf.Tensor:
    """[B, m] → [B, size], with zeros elsewhere."""
    # One flat segment sum is several times faster than scatter_nd.
    batch = tf.shape(values)[0]
    starts = tf.range(batch, dtype=tf.int64)[:, None] * tf.cast(size, tf.int64)
    targets = starts + tf.cast(samples, tf.int64)
    return tf.reshape(tf.math.unsorted_segment_sum(values, targets, batch * size), [batch, size])
