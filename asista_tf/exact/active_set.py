"""Exact steps on each row's support: feature-sign search (Lee, Battle, Raina and Ng 2007)."""

import numpy as np
import tensorflow as tf

from asista_tf.unfolded.problem import Lasso

DAMPING = 1e-11  # Turns a singular step into a long one, which ends by dropping an entry.


def newton_step(
    problem: Lasso, gram: tf.Tensor, x: tf.Tensor, correlation: tf.Tensor, settled: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Moves to the optimum for the present signs, or as far as the first entry that reaches zero.

    A row that got all the way is `settled`, and first admits the entry that most wants in.
    """
    size = x.shape[1]
    pull = tf.where(x == 0, problem.pull(correlation), 0)
    admits = settled & (tf.reduce_max(pull, 1) > problem.lam)
    newcomer = tf.one_hot(tf.where(admits, tf.argmax(pull, 1), -1), size, dtype=x.dtype)
    signs = tf.sign(x + newcomer * correlation)

    # Each row's support, packed to the left of a table as wide as the largest.
    members = tf.cast(tf.where(signs != 0), tf.int32)
    counts = tf.math.unsorted_segment_sum(
        tf.ones_like(members[:, 0]), members[:, 0], tf.shape(x)[0]
    )
    places = tf.range(tf.shape(members)[0]) - tf.gather(
        tf.cumsum(counts, exclusive=True), members[:, 0]
    )
    slots = tf.stack([members[:, 0], places], 1)
    shape = [tf.shape(x)[0], tf.maximum(tf.reduce_max(counts), 1)]

    def packed(values: tf.Tensor) -> tf.Tensor:
        return tf.scatter_nd(slots, tf.gather_nd(values, members), shape)

    columns = tf.scatter_nd(slots, members[:, 1] + 1, shape)  # `gram` has zeros at index 0.
    system = tf.gather(tf.reshape(gram, [-1]), columns[:, :, None] * (size + 1) + columns[:, None])
    system += tf.linalg.diag(tf.cast(columns == 0, x.dtype))
    own, own_signs = packed(x), packed(signs)
    wanted = packed(correlation) - problem.lam * own_signs
    move = tf.linalg.cholesky_solve(tf.linalg.cholesky(system), wanted[..., None])[..., 0]

    reach = tf.where(move * own_signs < 0, tf.math.divide_no_nan(-own, move), 2)
    length = tf.minimum(tf.reduce_min(reach, 1, keepdims=True), 1)
    moved = tf.where(reach > length, own + length * move, 0)
    x = tf.ensure_shape(tf.scatter_nd(members, tf.gather_nd(moved, slots), tf.shape(x)), x.shape)
    return x, length[:, 0] == 1


def padded_gram(matrix: np.ndarray) -> np.ndarray:
    """AᵀA, a little damped, behind a row and a column of zeros."""
    gram = matrix.T @ matrix
    gram[np.diag_indices_from(gram)] *= 1 + DAMPING
    return np.pad(gram, [(1, 0), (1, 0)])
