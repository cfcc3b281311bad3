"""Conjugate gradient, for each row of a batch on its own."""

from collections.abc import Callable

import tensorflow as tf

from ldamp_tf.linalg.batches import energy


def conjugate_gradient(
    multiply: Callable[[tf.Tensor], tf.Tensor], target: tf.Tensor, steps: int, tolerance: float = 0
) -> tuple[tf.Tensor, tf.Tensor]:
    """u with M u ≈ target [B, m], and the residual. A row stops at the relative `tolerance`."""
    enough = tolerance**2 * energy(target)

    def step(done: tf.Tensor, *before: tf.Tensor) -> tuple[tf.Tensor, ...]:
        solution, residual, direction = before
        product, size = multiply(direction), energy(residual)
        length = size / (tf.reduce_sum(direction * product, 1) + 1e-30)
        length = tf.where(size > enough, length, 0)[:, None]
        left = residual - length * product
        turn = energy(left) / (size + 1e-30)
        after = solution + length * direction, left, left + turn[:, None] * direction
        return done + 1, *(tf.ensure_shape(part, target.shape) for part in after)

    def goes_on(done: tf.Tensor, _: tf.Tensor, residual: tf.Tensor, *__: tf.Tensor) -> tf.Tensor:
        return (done < steps) & tf.reduce_any(energy(residual) > enough)

    first = (0, tf.zeros_like(target), target, target)
    return tuple(tf.while_loop(goes_on, step, first, maximum_iterations=steps)[1:3])
