"""FISTA with backtracking and restarts. It needs only products, and always converges."""

from typing import Any

from asista_tf.exact.problem import TINY, Problem, Rows, Solution, until_certified
from asista_tf.exact.rounds import Array, repeat

STEPS = 8  # Between certificates.
EASING, BACKTRACKING = 0.9, 1.5
STEADY = 1  # A round that changes no more signs is no better than an active-set step.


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
        bounds = rows.lam[:, None] * problem.weights / squares

        def step(
            x: Array, at_x: Array, v: Array, at_v: Array, lipschitz: Array, age: Array
        ) -> tuple[Array, ...]:
            z = v + at_v / (squares * lipschitz)
            new = z - problem.penalty.clipper(bounds / lipschitz)(z)
            at_new = problem.correlate(new, rows)
            move, progress = new - v, new - x
            weighted = move * squares
            curvature = (xp.vecdot(move, at_v - at_new) / (xp.vecdot(move, weighted) + TINY))[
                :, None
            ]
            holds = curvature <= lipschitz
            age = xp.where(xp.vecdot(weighted, progress)[:, None] >= 0, age + 1, 0)
            momentum = age / (age + 3)
            return (
                xp.where(holds, new, x),
                xp.where(holds, at_new, at_x),
                xp.where(holds, new + momentum * progress, v),
                xp.where(holds, at_new + momentum * (at_new - at_x), at_v),
                xp.where(holds, xp.maximum(EASING * lipschitz, 1e-3), BACKTRACKING * curvature),
                age,
            )

        x, *state = repeat(xp, STEPS, step, before, *state)
        objective, gap, _ = problem.certify(x, state[0], rows)
        is_steady = until_steady and xp.count(xp.sign(x) != xp.sign(before)) <= STEADY
        return is_steady, objective, gap, x, rows, *state

    correlation = problem.correlate(x, rows)
    objective, gap, _ = problem.certify(x, correlation, rows)
    zero = xp.zeros_like(gap)
    state = (rows, correlation, x, correlation, zero[:, None] + 2, zero[:, None])
    start = Solution(x, objective, gap, zero)
    return until_certified(xp, advance, start, state, tolerance, most_rounds)
