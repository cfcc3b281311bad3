"""Random signs that are the same on every device, and under XLA."""

from collections.abc import Sequence

import tensorflow as tf


def signs(shape: Sequence[int | tf.Tensor] | tf.Tensor, seed: int | tf.Tensor) -> tf.Tensor:
    key = tf.stack([tf.cast(seed, tf.int32), 0])
    bits = tf.random.stateless_uniform(shape, key, 0, 2, tf.int32, alg="philox")
    return tf.cast(2 * bits - 1, tf.float32)
