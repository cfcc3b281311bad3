"""Compiled steps first, and `Solver` for the rows that they leave uncertified."""

import functools

import numpy as np

from asista_tf.exact import arrays, pivots
from asista_tf.exact.design import Design
from asista_tf.exact.problem import Rows, Solution
from asista_tf.exact.rounds import select
from asista_tf.exact.solver import Solver

MOST_COLUMNS = 4096


def suits(design: Design) -> bool:
    return not design.pairs and design.width <= MOST_COLUMNS


def setup_cost(design: Design) -> float:
    """In dense multiplications."""
    return 3 * design.matrix.gram_cost() + 20 * design.width**2


class HeadStart:
    def __init__(self, design: Design) -> None:
        self.design, self.by_gram = design, design.by_gram()
        self.coherent = self.by_gram.coherent
        traits = (design.rank, design.nonnegative, self.coherent, design.is_path)
        self.columns = pivots.Columns.of(design.gram, design.lengths, design.weights, *traits)

    @functools.cached_property
    def by_factor(self) -> Solver:
        return self.design.by_factor()

    def __call__(
        self, rows: Rows, start: np.ndarray | None, tolerance: float, most_rounds: int
    ) -> Solution:
        if start is not None:
            start = self.by_gram.if_sane(start, rows)
            if np.count_nonzero(start, 1).min() > pivots.MOST_MEMBERS:
                return self._general(len(start))(rows, start, tolerance, most_rounds)
        x, correlation, rounds = self.columns.solve(rows, start, most_rounds)
        objective, gap, _ = self.by_gram.problem.certify(x, correlation, rows)
        found = Solution(x, objective, gap, rounds)
        if (late := np.flatnonzero(~(gap <= tolerance) & (rounds < most_rounds))).size:
            rest = self._general(len(late))(
                select(arrays, rows, late), x[late], tolerance, most_rounds
            )
            x[late], objective[late], gap[late] = rest[:3]
            rounds[late] += rest.rounds
        return found

    def _general(self, count: int) -> Solver:
        return self.by_factor if self.design.is_worth_factoring(count) else self.by_gram
