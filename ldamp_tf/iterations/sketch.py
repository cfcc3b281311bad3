"""A blurred first picture, which spares VAMP a layer and needs no denoiser."""

import tensorflow as tf

from ldamp_tf.denoisers.base import box_blur
from ldamp_tf.linalg.batches import energy, per_image
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import blank, split_level

SIDES = (7, 3)


def sketch(y: tf.Tensor, flat: tf.Tensor, operator: Operator) -> tuple[tf.Tensor, tf.Tensor]:
    """A guess and its residual: a level, plus blurred back-projections at their best lengths.

    A pixel hears only from its neighbours, so the guess owes nothing to that pixel's own noise
    and needs no Onsager term.
    """
    level, residual = split_level(y, flat, operator)
    guess = level + blank(y, operator)
    for side in SIDES:
        move = neighbours(operator.back_project(residual), side)
        # To a matrix of 0 and 1, a trace of the level would outweigh the rest of the move.
        level, response = split_level(operator.measure(move), flat, operator)
        move -= level
        length = tf.reduce_sum(residual * response, 1) / (energy(response) + 1e-30)
        guess, residual = guess + per_image(length) * move, residual - length[:, None] * response
    return guess, residual


def neighbours(images: tf.Tensor, side: int) -> tf.Tensor:
    reach = side // 2
    padded = tf.pad(images, [[0, 0], [reach, reach], [reach, reach], [0, 0]])
    return box_blur(padded, side)[:, reach:-reach, reach:-reach] - images / side**2
