"""From any start to a certified solution: the algorithm, for Python and for exports."""

import dataclasses

import numpy as np

from asista_tf.exact import active_set
from asista_tf.exact.admm import Factor, find_support
from asista_tf.exact.descent import descend
from asista_tf.exact.problem import Problem, Rows, Solution
from asista_tf.exact.rounds import Array

COHERENCE = 0.9
MOST_ROUNDS = 20_000


@dataclasses.dataclass(frozen=True, eq=False)
class Solver:
    """Cheap steps find each row's support, and exact steps on it finish.

    The cheap steps are ADMM's given a `factor`, and else FISTA's. Exact steps need the `gram`
    matrix; without it FISTA finishes. On `coherent` columns, cheap steps spread each entry over
    its look-alikes, so they are left out.
    """

    problem: Problem
    rank: int  # At least that of A.
    gram: Array | None = None
    factor: Factor | None = None
    coherent: bool = False

    def __call__(
        self, rows: Rows, start: Array | None, tolerance: Array, most_rounds: int = MOST_ROUNDS
    ) -> Solution:
        problem, xp = self.problem, self.problem.xp
        x = xp.zeros_like(rows.correlation) if start is None else self.if_sane(start, rows)
        if self.factor is not None:
            warm = None if start is None else x
            x = find_support(problem, self.factor, rows, warm, self.gram is not None)
            x = self.if_sane(x, rows)
        if self.gram is None:
            return descend(problem, rows, x, tolerance, most_rounds)
        zero = xp.zeros_like(rows.lam)
        found = Solution(x, zero + np.inf, zero + np.inf, zero)
        if self.factor is None and not self.coherent:
            found = descend(problem, rows, x, tolerance, most_rounds, until_steady=True)
        return active_set.finish(problem, self.gram, rows, found, tolerance, most_rounds)

    def if_sane(self, x: Array, rows: Rows) -> Array:
        """Zero where x is plainly worse. Fast steps overshoot on purpose, and fail on some rows."""
        xp, penalty = self.problem.xp, self.problem.penalty
        x = xp.maximum(x, 0) if penalty.nonnegative else x
        is_sane = rows.lam * penalty.total(x, self.problem.weights) <= rows.energy / 2
        if self.gram is not None:
            is_sane &= xp.count(x != 0) <= 2 * self.rank
        return xp.where(is_sane[:, None], x, 0)


def is_coherent(gram: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether most columns have a near twin."""
    sample = np.arange(0, len(gram), max(len(gram) // 32, 1))
    cosines = np.abs(gram[sample]) / lengths / lengths[sample, None]
    cosines[np.arange(len(sample)), sample] = 0
    return bool(np.mean(cosines.max(1) > COHERENCE) > 0.5)
