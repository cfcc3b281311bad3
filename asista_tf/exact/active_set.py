"""Exact steps on each row's support: feature-sign search (Lee, Battle, Raina and Ng 2007)."""

from typing import Any

from asista_tf.exact.problem import TINY, Problem, Rows, Solution, until_certified
from asista_tf.exact.rounds import Array

DAMPING = 1e-11  # Turns a singular step into a long one, which ends by dropping an entry.


def finish(
    problem: Problem, gram: Array, rows: Rows, start: Solution, tolerance: Array, most_rounds: int
) -> Solution:
    """Moves to the optimum for the present signs, or as far as the first entry that reaches zero.

    A row that got all the way admits the entry that most wants in. The objective only falls and
    no support comes twice, so this ends.
    """
    xp, width = problem.xp, gram.shape[0]

    def advance(x: Array, rows: Rows) -> tuple[Any, ...]:
        x, got_there = _step(problem, gram, x, rows)
        correlation = problem.correlate(x, rows)
        objective, gap, pull = problem.certify(x, correlation, rows)

        flat = xp.reshape(x, [-1])
        best = xp.arange(xp.size(gap)) * width + xp.argmax(pull, 1)
        is_outside = xp.sign(xp.take(flat, best)) ** 2 < 1
        wants_in = is_outside & (xp.take(xp.reshape(pull, [-1]), best) > rows.lam)
        newcomers = xp.take(best, xp.flatnonzero(got_there & wants_in & (gap > tolerance)))
        # It enters with a value that is too small to matter, and only holds its sign.
        signs = xp.sign(xp.take(xp.reshape(correlation, [-1]), newcomers))
        x = xp.reshape(xp.put(flat, newcomers, TINY * signs), [-1, width])
        return False, objective, gap, x, rows

    return until_certified(xp, advance, start, (rows,), tolerance, most_rounds)


def _step(problem: Problem, gram: Array, x: Array, rows: Rows) -> tuple[Array, Array]:
    xp, width = problem.xp, gram.shape[0]
    flat = xp.reshape(x, [-1])
    members = xp.flatnonzero(flat != 0)
    row, column = members // width, members % width
    own = xp.take(flat, members)
    signs, damping = xp.sign(own), DAMPING * xp.take(problem.squares, column)
    wanted = (
        xp.take(xp.reshape(rows.correlation, [-1]), members)
        - xp.take(rows.lam, row) * xp.take(problem.weights, column) * signs
        + damping * own
    )
    move = xp.solve_blocks(gram, row, column, wanted, damping) - own

    reach = xp.abs(own) / xp.maximum(-move * signs, xp.abs(own) / 2)
    length = xp.minimum(xp.segment_min(reach, row, xp.size(rows.lam)), 1)
    taken = xp.take(length, row)
    moved = (own + taken * move) * xp.cast(reach > taken, xp.float64)
    return xp.reshape(xp.put(flat, members, moved), [-1, width]), length >= 1
