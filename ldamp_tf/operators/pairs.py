"""The one place where complex numbers become (real, imaginary) pairs, and back."""

import tensorflow as tf


def to_pairs(values: tf.Tensor) -> tf.Tensor:
    """Complex [B, ...] → real [B, 2m]."""
    pairs = tf.stack([tf.math.real(values), tf.math.imag(values)], axis=-1)
    return tf.reshape(pairs, [tf.shape(values)[0], -1])


def to_complex(pairs: tf.Tensor) -> tf.Tensor:
    """Real [B, 2m] → complex [B, m]."""
    return join(tf.reshape(pairs, [tf.shape(pairs)[0], -1, 2]))


def join(channels: tf.Tensor) -> tf.Tensor:
    """Real [..., 1] or [..., 2] → complex [...]."""
    if channels.shape[-1] == 1:
        return tf.cast(tf.squeeze(channels, -1), tf.complex64)
    return tf.complex(*tf.unstack(channels, 2, axis=-1))


def split(values: tf.Tensor, channels: int) -> tf.Tensor:
    """The adjoint of `join`."""
    if channels == 1:
        return tf.math.real(values)[..., None]
    return tf.stack([tf.math.real(values), tf.math.imag(values)], axis=-1)
