"""A blurred first picture, which spares VAMP a layer and needs no denoiser."""

import tensorflow as tf

from ldamp_tf.denoisers.base import box_blur
from ldamp_tf.iterations.base import blank, each, energy, split_grey
from ldamp_tf.operators import Operator

SIDES = (7, 3)


def sketch(y: tf.Tensor, white: tf.Tensor, operator: Operator) -> tuple[tf.Tensor, tf.Tensor]:
    """A guess and its residual: grey, plus blurred back-projections at their best lengths.

    A pixel hears only from its neighbours, so the guess owes nothing to that pixel's own noise
    and needs no Onsager term.
    """
    grey, residual = split_grey(y, white, operator)
    guess = grey + blank(y, operator)
    for side in SIDES:
        move = neighbours(operator.back_project(residual), side)
        # To a matrix of 0 and 1, a trace of grey would outweigh the rest of the move.
        grey, response = split_grey(operator.measure(move), white, operator)
        move -= grey
        length = tf.reduce_sum(residual * response, 1) / (energy(response) + 1e-30)
        guess, residual = guess + each(length) * move, residual - length[:, None] * response
    return guess, residual


def neighbours(images: tf.Tensor, side: int) -> tf.Tensor:
    reach = side // 2
    padded = tf.pad(images, [[0, 0], [reach, reach], [reach, reach], [0, 0]])
    return box_blur(padded, side)[:, reach:-reach, reach:-reach] - images / side**2
