"""Fitting an image to the measurements, under a Gaussian prior around it. Ridges are [B]."""

from collections.abc import Callable

import tensorflow as tf

from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import TINY, as_float
from ldamp_tf.linalg.conjugate_gradient import conjugate_gradient
from ldamp_tf.operators import Operator

Covariance = Callable[[tf.Tensor], tf.Tensor]


def correction(
    images: tf.Tensor, y: tf.Tensor, operator: Operator, ridge: tf.Tensor | float = 0.0
) -> tf.Tensor:
    """Aᵀ(AAᵀ + ridge)⁻¹(y − Ax)."""
    return operator.least_squares(residual(y, operator, images), _safe(ridge, y, operator))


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

    def move(dual: tf.Tensor) -> tf.Tensor:
        return covariance(operator.back_project(dual))

    # Noise that no image could explain would throw the step lengths off, so it is taken out.
    target = operator.measure(correction(images, y, operator))
    dual, left = conjugate_gradient(lambda u: operator.measure(move(u)) + ridge * u, target, steps)
    return images + move(dual) + operator.least_squares(left, ridge)


def matched_filter(
    images: tf.Tensor, z: tf.Tensor, operator: Operator, m: int | tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """x + Aᵀz and σ = ‖z‖ / √m, as if A had columns of unit length."""
    gain = as_float(operator.pixels) / (operator.energy * tf.reshape(operator.kept_share, [-1, 1]))
    power = tf.reduce_sum(gain * z**2, 1) / (as_float(m) * operator.kept_share)
    return images + operator.back_project(gain * z), tf.sqrt(power + TINY)


def _safe(ridge: tf.Tensor | float, y: tf.Tensor, operator: Operator) -> tf.Tensor:
    return tf.reshape(ridge, [-1, 1]) + operator.least_ridge + 0 * y[:, :1]
