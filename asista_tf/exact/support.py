"""Finding each row's support quickly, in float32, where no learned model does."""

import numpy as np
import tensorflow as tf

from asista_tf.exact.batching import until_done
from asista_tf.unfolded.problem import Lasso

DAMPING = 0.9
FIRST_STEPS = 5
STEADY_ROUNDS = 5  # Up to here, steps are cheaper than the exact solve that steady signs allow.
MOST_ROUNDS = 24
STILL = 5e-5  # A step that moves less, in thresholds, leaves a gap near the usual tolerance.
RIDGES = np.geomspace(1e3, 1e-7, 256, dtype=np.float32)


def find_support(x: tf.Tensor, y: tf.Tensor, problem: Lasso, is_warm: bool) -> tf.Tensor:
    """ADMM with VAMP's two penalties, in ever longer rounds until a row's signs stay as they were.

    Each round takes the ρ at which ridge regression has as many degrees of freedom as the row has
    entries. That is fast, but not sure to converge. The operator's rows must be orthogonal.
    """
    matrix, eigenvalues = problem.operator.to_dense(), problem.operator.eigenvalues
    freedoms = tf.reduce_sum(eigenvalues / (eigenvalues + RIDGES[:, None]), 1)

    def matched(x: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        entries = tf.clip_by_value(tf.reduce_sum(tf.abs(tf.sign(x)), 1), 1, 0.98 * matrix.shape[0])
        index = tf.minimum(tf.searchsorted(freedoms, entries), len(RIDGES) - 1)
        return tf.clip_by_value(tf.gather(RIDGES, index)[:, None], ridge / 2, ridge * 2)

    def advance(index: tf.Tensor, rows: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
        before, _, slope, ridge, y, lam = rows
        gains = 1 / (eigenvalues + ridge)
        share = tf.reduce_sum(eigenvalues * gains, 1, keepdims=True) / matrix.shape[1]
        share = tf.clip_by_value(share, 1e-6, 0.9)
        odds = share / (1 - share)
        # Broadcasting is slow, so each row's numbers are spread out once for the whole round.
        threshold, wide_odds, kept = (
            tf.broadcast_to(part, tf.shape(before))
            for part in (lam / (odds * ridge), odds, 1 - DAMPING / (1 - share))
        )
        floor, gains = -threshold, gains * (DAMPING / share)

        def step(done: tf.Tensor, x: tf.Tensor, dual: tf.Tensor) -> tuple[tf.Tensor, ...]:
            residual = y - tf.matmul(x - wide_odds * dual, matrix, transpose_b=True)
            mixed = (residual * gains) @ matrix + x + kept * dual
            dual = tf.minimum(mixed, threshold)
            dual = dual if problem.nonnegative else tf.maximum(dual, floor)
            return done + 1, mixed - dual, dual

        first = (0, before, slope * threshold)
        nearly = tf.while_loop(lambda done, *_: done < FIRST_STEPS + index - 1, step, first)
        _, x, dual = step(*nearly)
        is_still = tf.reduce_max(tf.abs(x - nearly[1]), 1) < STILL * threshold[:, 0]
        is_steady = tf.reduce_all(tf.sign(x) == tf.sign(before), 1)
        is_done = (is_still & (index > 1)) | (is_steady & (index + 1 >= STEADY_ROUNDS))
        return x, is_done, dual / threshold, matched(x, ridge), y, lam

    ridge, slope = 2 * problem.usual_ridge(y), tf.zeros_like(x)
    if is_warm:
        pull = problem.operator.matvec(problem.residual(x, y), adjoint=True) / problem.lam
        ridge, slope = (
            matched(x, ridge),
            tf.where(x == 0, tf.clip_by_value(pull, -1, 1), tf.sign(x)),
        )
    rows = (x, tf.zeros_like(x[:, 0], tf.bool), slope, ridge, y, problem.lam)
    return until_done(lambda rows: rows[1], advance, rows, MOST_ROUNDS, 1)[0]
