"""Fitting an image to the measurements, under a Gaussian prior around it. Ridges are [B]."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from ldamp_tf.iterations.base import each, energy, real
from ldamp_tf.operators import Operator

Covariance = Callable[[tf.Tensor], tf.Tensor]

KNEE = 0.05  # Cycles per pixel. Above this, a photograph's power falls as 1/f³.
LEAST_RIDGE = 1e-4


def least_ridge(operator: Operator) -> tf.Tensor:
    """Enough to keep a fit finite, as [1,1]."""
    return tf.reshape(LEAST_RIDGE * operator.energy / real(operator.equations), [1, 1])


def correction(
    images: tf.Tensor, y: tf.Tensor, operator: Operator, ridge: tf.Tensor | float = 0.0
) -> tf.Tensor:
    """Aᵀ(AAᵀ + ridge)⁻¹(y − Ax)."""
    return operator.least_squares(y - operator.measure(images), _safe(ridge, y, operator))


def fit(
    images: tf.Tensor, y: tf.Tensor, operator: Operator, ridge: tf.Tensor | float = 0.0
) -> tf.Tensor:
    return images + correction(images, y, operator, ridge)


def fit_with_prior(
    images: tf.Tensor,
    y: tf.Tensor,
    operator: Operator,
    covariance: Covariance,
    steps: int,
    ridge: tf.Tensor | float = 0.0,
) -> tf.Tensor:
    """x + C Aᵀ(A C Aᵀ + ridge)⁻¹(y − Ax).

    Conjugate gradient takes a few steps, and a fit with C = I closes what they leave.
    """
    ridge = _safe(ridge, y, operator)

    def step(done: tf.Tensor, *before: tf.Tensor) -> tuple[tf.Tensor, ...]:
        images, residual, direction = before
        move = covariance(operator.back_project(direction))
        product = operator.measure(move) + ridge * direction
        length = energy(residual) / (tf.reduce_sum(direction * product, 1) + 1e-30)
        left = residual - length[:, None] * product
        turn = energy(left) / (energy(residual) + 1e-30)
        after = images + each(length) * move, left, left + turn[:, None] * direction
        return done + 1, *map(tf.ensure_shape, after, [part.shape for part in before], strict=True)

    # Noise that no image could explain would throw the step lengths off, so it is taken out.
    residual = operator.measure(correction(images, y, operator))
    first = (0, images, residual, residual)
    _, images, residual, _ = tf.while_loop(
        lambda done, *_: done < steps, step, first, maximum_iterations=steps
    )
    return images + operator.least_squares(residual, ridge)


def photographic(operator: Operator) -> Covariance:
    """The covariance of photographs, scaled to a variance of one."""
    rows, columns = (
        tf.square(tf.sin(np.pi * real(tf.range(size)) / real(size)) / np.pi)
        for size in operator.image_shape[:2]
    )
    power = (KNEE**2 + rows[:, None] + columns) ** -1.5
    power = tf.cast(power / tf.reduce_mean(power), tf.complex64)

    def multiply(images: tf.Tensor) -> tf.Tensor:
        planes = tf.cast(tf.transpose(images, [0, 3, 1, 2]), tf.complex64)
        smooth = tf.signal.ifft2d(power * tf.signal.fft2d(planes))
        return tf.transpose(tf.math.real(smooth), [0, 2, 3, 1])

    return multiply


def _safe(ridge: tf.Tensor | float, y: tf.Tensor, operator: Operator) -> tf.Tensor:
    return tf.reshape(ridge, [-1, 1]) + least_ridge(operator) + 0 * y[:, :1]
