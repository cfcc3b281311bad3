"""FISTA with backtracking and restarts. It needs only products, and always converges."""

from typing import Any

from asista_tf.exact.problem import ROUNDING, TINY, Problem, Rows, Solution, until_certified
from asista_tf.exact.rounds import Array, repeat

STEPS = 10  # In a round. The checks cost several steps of a small problem, so they come once.
FIRST_LIPSCHITZ = 2.5  # Near ‖A‖² on a support, for unit columns that are little correlated.
EASING, MARGIN = 0.9, 1.1
STEADY = 4  # A round that changes no more signs is no better than an active-set step.


def descend(
    problem: Problem,
    rows: Rows,
    x: Array,
    tolerance: Array,
    most_rounds: int,
    until_steady: bool = False,
) -> Solution:
    """x' = S(v + Aᵀ(y − Av) / L‖a‖²);   v' = x' + β (x' − x),   with L from the curvature met.

    Beck and Teboulle (2009). A row restarts when it moves uphill (O'Donoghue and Candès 2015).
    """
    xp, squares = problem.xp, problem.squares

    def advance(before: Array, rows: Rows, *state: Array) -> tuple[Any, ...]:
        ahead, lipschitz, age, last_objective, last_gap = state
        step_size, momentum = 1 / (lipschitz[:, None] * squares), 1 - 3 / (age[:, None] + 5)
        clip = problem.penalty.clipper(rows.lam[:, None] * problem.weights * step_size)

        def step(x: Array, v: Array, *_: Array) -> tuple[Array, ...]:
            downhill = problem.correlate(v, rows)
            z = v + step_size * downhill
            z -= clip(z)
            return z, z + momentum * (z - x), v, downhill

        x, v, origin, downhill = repeat(xp, STEPS, step, before, ahead, ahead, ahead)
        correlation = problem.correlate(x, rows)
        objective, gap, _ = problem.certify(x, correlation, rows)

        # Steps that are too long blow up the steepest direction, so the last one measures it.
        move = x - origin
        weighted = move * squares
        curvature = xp.vecdot(move, downhill - correlation) / (xp.vecdot(move, weighted) + TINY)
        fell = objective <= last_objective + ROUNDING * rows.energy
        was_short = curvature <= lipschitz
        restarts = was_short & (~fell | (xp.vecdot(weighted, x - before) < 0))
        lipschitz = xp.maximum(
            xp.where(fell, EASING * lipschitz, MARGIN * lipschitz), MARGIN * curvature
        )

        is_steady = until_steady and fell & (xp.count(xp.sign(x) != xp.sign(before)) <= STEADY)
        x, v = xp.where(fell[:, None], x, before), xp.where(fell[:, None], v, ahead)
        v, age = xp.where(restarts[:, None], x, v), xp.where(~restarts, age + STEPS, 0)
        objective, gap = xp.where(fell, objective, last_objective), xp.where(fell, gap, last_gap)
        return is_steady, objective, gap, x, rows, v, lipschitz, age, objective, gap

    objective, gap, _ = problem.certify(x, problem.correlate(x, rows), rows)
    zero = xp.zeros_like(gap)
    state = (rows, x, zero + FIRST_LIPSCHITZ, zero, objective, gap)
    start = Solution(x, objective, gap, zero)
    return until_certified(xp, advance, start, state, tolerance, most_rounds)
