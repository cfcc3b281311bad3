"""The image's mean level, which many instruments measure far more strongly than all else."""

import tensorflow as tf

from ldamp_tf.linalg.batches import energy, per_image
from ldamp_tf.operators.base import Operator


def flat_response(operator: Operator) -> tf.Tensor:
    return operator.measure(tf.ones([1, *operator.image_shape]))


def split_level(y: tf.Tensor, flat: tf.Tensor, operator: Operator) -> tuple[tf.Tensor, tf.Tensor]:
    """The level that explains y best, [B,1,1,1], and the rest of y. `flat` is the response to 1."""
    if operator.is_film:  # Each frame has its own: [B,1,1,frames].
        count = operator.image_shape[2]
        frames, own = (tf.reshape(a, [-1, count, operator.equations // count]) for a in (y, flat))
        levels = tf.reduce_sum(frames * own, 2)
        levels /= tf.reduce_sum(own**2, 2) + 1e-4 * operator.energy / count
        return levels[:, None, None], tf.reshape(frames - levels[..., None] * own, tf.shape(y))
    level = tf.reduce_sum(y * flat, 1) / (energy(flat) + 1e-4 * operator.energy)
    return per_image(level), y - level[:, None] * flat


def flat_fit(y: tf.Tensor, operator: Operator) -> tf.Tensor:
    """The even image that explains y best, and black where the operator is blind to the level."""
    return split_level(y, flat_response(operator), operator)[0] + blank(y, operator)


def blank(y: tf.Tensor, operator: Operator) -> tf.Tensor:
    return tf.zeros([tf.shape(y)[0], *operator.image_shape])
