"""Readings that determine the image, and show no noise, give their exact inverse.

No reading is left over to tell noise from texture, so the picture itself must show it: as
negative light, or as strong grain on a scene that is plainly more than grain.
"""

import tensorflow as tf

from ldamp_tf.iterations import linear
from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import energy, mean, per_image
from ldamp_tf.operators import Operator

REFINEMENTS = 3
ROUNDING = 1e-4  # This and the next are in units of white.
STRONG_GRAIN = 0.02
MOST_GRAIN_SHARE = 0.2


def exact_inverse(
    image: tf.Tensor, y: tf.Tensor, operator: Operator, is_light: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The inverse nearest to the network's `image`, and the rows [B] where it is the answer."""

    def refined() -> tuple[tf.Tensor, tf.Tensor]:
        exact = tf.while_loop(
            lambda _: True,
            lambda before: [tf.ensure_shape(linear.fit(before, y, operator), image.shape)],
            [image],
            maximum_iterations=REFINEMENTS,
        )[0]
        fits = energy(residual(y, operator, exact)) <= ROUNDING**2 * energy(y)
        is_negative = tf.reduce_min(exact, [1, 2, 3]) < -ROUNDING
        is_negative &= is_light & (not operator.layout.is_complex)
        grain, contrast = mean((exact - image) ** 2), mean((exact - per_image(mean(exact))) ** 2)
        is_grainy = (grain > STRONG_GRAIN**2) & (grain < MOST_GRAIN_SHARE * contrast)
        return exact, fits & ~is_negative & ~is_grainy

    is_determined = operator.equations >= operator.pixels
    if isinstance(is_determined, bool):
        return refined() if is_determined else (image, is_light & False)
    return tf.cond(is_determined, refined, lambda: (image, is_light & False))
