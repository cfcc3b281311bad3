"""Conjugate gradient, for each row of a batch on its own."""

from collections.abc import Callable

import tensorflow as tf

from ldamp_tf.linalg.batches import energy

type Linear = Callable[[tf.Tensor], tf.Tensor]


def conjugate_gradient(
    multiply: Linear,
    target: tf.Tensor,
    steps: int,
    tolerance: tf.Tensor | float = 0,
    precondition: Linear = lambda residual: residual,
) -> tuple[tf.Tensor, tf.Tensor]:
    """u with M u ≈ target [B, ...], and the residual. A row stops at the relative `tolerance`."""
    enough = tolerance**2 * energy(target)
    axes = [*range(1, len(target.shape))]

    def dot(one: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(one * other, axes, keepdims=True)

    def step(done: tf.Tensor, *before: tf.Tensor) -> tuple[tf.Tensor, ...]:
        solution, residual, direction, last_size = before
        descent = precondition(residual)
        size = dot(residual, descent)
        direction = descent + size / (last_size + 1e-30) * direction
        product = multiply(direction)
        length = size / (dot(direction, product) + 1e-30)
        length *= tf.reshape(tf.cast(energy(residual) > enough, size.dtype), tf.shape(size))
        after = solution + length * direction, residual - length * product, direction, size
        return done + 1, *map(tf.ensure_shape, after, (part.shape for part in before), strict=True)

    def goes_on(done: tf.Tensor, _: tf.Tensor, residual: tf.Tensor, *__: tf.Tensor) -> tf.Tensor:
        return (done < steps) & tf.reduce_any(energy(residual) > enough)

    zeros = tf.zeros_like(target)
    first = (0, zeros, target, zeros, dot(target, target) + 1)
    return tuple(tf.while_loop(goes_on, step, first, maximum_iterations=steps)[1:3])
