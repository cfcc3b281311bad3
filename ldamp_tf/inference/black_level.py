"""Where one reading holds the mean brightness and that is lost, black has to give it."""

import tensorflow as tf

from ldamp_tf.denoisers.base import box_blur
from ldamp_tf.linalg.batches import as_float, energy, per_image
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_response

FAR_BELOW = -0.1  # Of white.


def lifted(
    image: tf.Tensor, y: tf.Tensor, operator: Operator, is_light: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The image, and the rows [B] whose darkest part was moved to zero."""
    flat, darkest = flat_response(operator), tf.reduce_min(box_blur(image, 3), [1, 2, 3])
    is_unseen = energy(flat) < 1e-6 * operator.energy
    at_top = as_float(y == tf.reduce_max(y, 1, True))
    is_saturated = (energy(at_top) > 1) & (energy(at_top * flat) > energy(flat) / 2)
    is_lost = is_light & (is_unseen | (is_saturated & (darkest < FAR_BELOW)))
    return image - per_image(tf.where(is_lost, darkest, 0)), is_lost
