"""From any start to a certified LASSO solution, as one graph that drops rows as they finish."""

import dataclasses
from typing import Any, NamedTuple

import tensorflow as tf

from asista_tf.exact.active_set import newton_step
from asista_tf.exact.batching import until_done
from asista_tf.exact.support import find_support
from asista_tf.unfolded.dictionary import Dictionary
from asista_tf.unfolded.layers import State, Unfolded, admm_step
from asista_tf.unfolded.problem import Lasso

COHERENT_START = 2  # Entries kept of a learned start, where the columns are nearly alike.
ADMM_STEPS = 20
MOST_ADMM_ROUNDS = 2500


class Solution(NamedTuple):
    x: tf.Tensor
    gap: tf.Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class ExactSolver:
    """Float32 layers find each row's support; float64 then solves on it and certifies.

    `gram` is from `padded_gram`; without one, as for complex x, ADMM goes all the way.
    With `coherent` columns, ADMM spreads each entry over its look-alikes, so it is left out.
    """

    dictionary: Dictionary
    gram: tf.Tensor | None
    coherent: bool = False
    learned: Unfolded | None = None

    def __call__(self, y: tf.Tensor, lam: tf.Tensor, tolerance: tf.Tensor) -> Solution:
        problem, reduced, unit = self.dictionary.reduce(y, lam)
        x = tf.zeros([tf.shape(y)[0], problem.operator.shape[1]])
        if self.learned is not None:
            x = self.learned.unroll(reduced, problem)[0]
            x = _if_better(x, reduced, problem)
        if self.gram is None:
            return self._admm(tf.cast(x, tf.float64), y, lam, tolerance)
        if not self.coherent:
            x = _if_better(
                find_support(x, reduced, problem, self.learned is not None), reduced, problem
            )
        x = _strongest(x, COHERENT_START if self.coherent else problem.operator.shape[0])
        return self._active_set(tf.cast(x, tf.float64) * unit, y, lam, tolerance)

    def _active_set(
        self, x: tf.Tensor, y: tf.Tensor, lam: tf.Tensor, tolerance: tf.Tensor
    ) -> Solution:
        """The objective only falls and no support comes twice, so this ends."""
        problem = self.dictionary.problem(lam)

        def advance(_: tf.Tensor, rows: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
            x, _, y, correlation, settled = rows
            x, settled = newton_step(problem, self.gram, x, correlation, settled)
            gap, correlation = problem.gap(x, y)
            return x, gap, y, correlation, settled

        gap, correlation = problem.gap(x, y)
        rows = (x, gap, y, correlation, tf.ones_like(gap, tf.bool))
        most = 100 + 20 * min(problem.operator.shape)
        return Solution(*until_done(lambda rows: ~(rows[1] > tolerance), advance, rows, most, 2))

    def _admm(self, x: tf.Tensor, y: tf.Tensor, lam: tf.Tensor, tolerance: tf.Tensor) -> Solution:
        whole = self.dictionary.problem(lam)
        problem, reduced, unit = self.dictionary.reduce(y, lam, tf.float64)

        def advance(_: tf.Tensor, rows: tuple[Any, ...]) -> tuple[Any, ...]:
            _, _, state, y, reduced, lams, unit = rows
            own = dataclasses.replace(problem, lam=lams)
            _, state = tf.while_loop(
                lambda done, _: done < ADMM_STEPS,
                lambda done, state: (done + 1, admm_step(state, reduced, own)),
                (0, state),
            )
            return state.x * unit, whole.gap(state.x * unit, y)[0], state, y, reduced, lams, unit

        ridge = problem.usual_ridge(reduced)
        pushed = problem.gradient_step(x, reduced, 1 / ridge)
        state = State(x, (pushed - problem.shrink(pushed, 1 / ridge), ridge))
        rows = (x * unit, whole.gap(x * unit, y)[0], state, y, reduced, problem.lam, unit)
        return Solution(
            *until_done(lambda rows: ~(rows[1] > tolerance), advance, rows, MOST_ADMM_ROUNDS, 2)
        )


def _if_better(x: tf.Tensor, y: tf.Tensor, problem: Lasso) -> tf.Tensor:
    """x where it beats zero. Fast steps overshoot on purpose, and can fail on unusual rows."""
    x = tf.nn.relu(x) if problem.nonnegative else x
    helps = problem.objective(x, y) < tf.reduce_sum(tf.square(y), 1) / 2
    return tf.where(helps[:, None], x, 0)


def _strongest(x: tf.Tensor, count: int) -> tf.Tensor:
    """x with no more than `count` entries in a row."""
    if count >= x.shape[1]:
        return x
    crowded = tf.where(tf.math.count_nonzero(x, 1, dtype=tf.int32) > count)
    rows = tf.gather_nd(x, crowded)
    bar = tf.math.top_k(tf.abs(rows), count + 1).values[:, -1:]
    return tf.tensor_scatter_nd_update(x, crowded, tf.where(tf.abs(rows) > bar, rows, 0))
