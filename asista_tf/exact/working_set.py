"""A few rows and a large matrix: solving on the columns that matter, and checking the rest."""

import math

import numpy as np

from asista_tf.exact import descent, head_start
from asista_tf.exact.design import MOST_GRAM, Design
from asista_tf.exact.matrices import FAST
from asista_tf.exact.problem import TINY, Rows, Solution

MOST_SETS = 200
FIRST_SIZE = 3  # Times √n. Its Gram matrix then costs less than a pass over all columns.
ROUGH = 0.2  # Of the present gap: enough for a set that is known to lack columns.
STEP_OVERHEAD, SET_OVERHEAD = 40_000, 200_000  # Python's time for each, in multiplications.


def solve_on_sets(
    design: Design, rows: Rows, start: np.ndarray | None, tolerance: float, most_rounds: int
) -> Solution:
    """Screens out all columns but the support and those nearest to entering it, and solves there.

    The certificate is always that of the whole matrix, so a column screened wrongly comes back.
    """
    whole = design.by_products().problem
    x = np.zeros_like(rows.correlation) if start is None else start
    correlation = whole.correlate(x, rows) if x.any() else rows.correlation
    rounds, chosen, is_final = np.zeros(len(x)), np.arange(0), False
    for remaining in reversed(range(MOST_SETS)):
        objective, gap, pull = whole.certify(x, correlation, rows)
        excess = (pull - rows.lam[:, None]).max(0) * np.maximum(design.weights, TINY)
        is_stuck = is_final and not np.delete(excess > 0, chosen).any()
        if not gap.max() > tolerance or is_stuck or not remaining:
            break
        chosen, is_final = _choose(design, x.any(0), excess / design.lengths)
        part = design.columns(chosen)
        found = _solve_part(
            part,
            rows._replace(correlation=rows.correlation[:, chosen]),
            x[:, chosen],
            tolerance / 2 if is_final else max(tolerance / 2, ROUGH * min(gap.max(), 1)),
            most_rounds,
        )
        x = np.zeros_like(x)
        x[:, chosen], rounds = found.x, rounds + found.rounds
        correlation = rows.correlation - design.matrix.adjoint(part.matrix.apply(found.x))
        correlation[:, chosen] -= design.ridge * found.x
    return Solution(x, objective, gap, rounds)


def _choose(design: Design, is_used: np.ndarray, excess: np.ndarray) -> tuple[np.ndarray, bool]:
    """The next set, and whether it has all the columns that want in."""
    group = 1 + design.pairs
    is_used, excess = is_used.reshape(-1, group).any(1), excess[::group]
    used, wanting = int(is_used.sum()), int(np.sum((excess > 0) & ~is_used))
    least = math.isqrt(SET_OVERHEAD * FAST // max(design.matrix.shape[0], 200))
    room = max(math.ceil(FIRST_SIZE * math.sqrt(len(excess))), min(used, 2 * wanting), least)
    left_out = max(len(excess) - used - room, 0)
    best = np.sort(np.argpartition(np.where(is_used, np.inf, excess), left_out)[left_out:])
    return (group * best[:, None] + np.arange(group)).ravel(), wanting <= room


def _solve_part(
    part: Design, rows: Rows, x: np.ndarray, tolerance: float, most_rounds: int
) -> Solution:
    """Goes by products until they have cost as much as the Gram matrix would, then forms it."""
    if part.width > MOST_GRAM:
        return part.by_products()(rows, x, tolerance, most_rounds)
    price = part.matrix.gram_cost() + 10 * part.width**2 + part.width**3 / FAST / 3
    rent = descent.STEPS * (2 * part.matrix.cost * len(x) + STEP_OVERHEAD)
    spent = 0
    if (affordable := min(int(price / rent), most_rounds)) > 1:
        found = part.by_products()(rows, x, tolerance, affordable)
        if found.gap.max() <= tolerance:
            return found
        x, spent = found.x, found.rounds
    method = head_start.HeadStart(part) if head_start.suits(part) else part.by_gram()
    found = method(rows, x, tolerance, most_rounds)
    return found._replace(rounds=found.rounds + spent)
