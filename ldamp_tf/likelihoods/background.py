"""A background that varies slowly over the order of acquisition: dark level, drift, AC coupling."""

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg.batches import as_float
from ldamp_tf.operators import Operator

DEGREES = 10
SIGNIFICANCE = 4.0, 5.0  # For the first few trends, which are the likeliest, and for the rest.
MOST_LIKENESS = 3.0  # A trend that scenes make this much more than noise does is left to them.
LEAST_NOVELTY = 1e-6  # Balanced patterns cannot tell a dark level from the scene's own.


def trends(operator: Operator, degrees: int) -> tf.Tensor:
    """Chebyshev's polynomials in time, [K, m]. Each part of a complex reading has its own."""
    times = (2 * as_float(tf.range(operator.samples)) + 1) / as_float(operator.samples) - 1
    shapes = tf.cos(np.arange(degrees, dtype=np.float32)[:, None] * tf.acos(times))
    parts = 1 + operator.is_complex
    shapes = shapes[:, None, :, None] * tf.eye(parts)[:, None]
    return tf.reshape(shapes, [degrees * parts, -1])


def scores(y: tf.Tensor, weights: tf.Tensor, shapes: tf.Tensor, flat: tf.Tensor) -> tf.Tensor:
    """How far each trend stands out, in standard errors [B, K], and NaN where nothing can tell.

    Each is judged beside the image's mean level, whose response is `flat`, and the trends before.
    """
    roots, count = tf.cast(tf.sqrt(weights), tf.float64), shapes.shape[0] + 1
    design = tf.cast(tf.concat([flat, shapes], 0), tf.float64) * roots[:, None]
    design, y = tf.math.l2_normalize(design, -1, 1e-200), tf.cast(y, tf.float64) * roots
    gram = tf.matmul(design, design, transpose_b=True) + 1e-11 * tf.eye(count, dtype=tf.float64)
    lower = tf.linalg.cholesky(gram)
    amounts = tf.linalg.triangular_solve(lower, design @ y[..., None])[..., 0]
    total = tf.reduce_sum(y**2, 1, True)
    left = tf.maximum(total - tf.reduce_sum(amounts**2, 1, True), 1e-11 * total) + 1e-200
    spare = tf.maximum(tf.reduce_sum(tf.sign(roots), 1, True) - 2 * count, 0)
    is_novel = tf.linalg.diag_part(lower) ** 2 > LEAST_NOVELTY
    return tf.cast(tf.where(is_novel, amounts * tf.sqrt(spare / left), np.nan)[:, 1:], tf.float32)


def tellable(of_scenes: tf.Tensor) -> tf.Tensor:
    """The trends [K] that scenes do not imitate, from the scores of some. Under a blur, all do."""
    return tf.reduce_mean(of_scenes**2, 0) < MOST_LIKENESS**2


def shown(found: tf.Tensor, is_tellable: tf.Tensor) -> tf.Tensor:
    """The trends [B, K] up to the last that stands out."""
    least = tf.where(tf.range(found.shape[1]) < found.shape[1] // 5, *SIGNIFICANCE)
    stands_out = as_float(is_tellable & (tf.abs(found) > least))
    return is_tellable & (tf.cumsum(stands_out, 1, reverse=True) > 0)
