"""Finding the supports of many rows quickly, in float32, on a factor that they share."""

from typing import Any, NamedTuple

import numpy as np

from asista_tf.exact.problem import TINY, Problem, Rows
from asista_tf.exact.rounds import Array, repeat, until_done

RIDGES = np.geomspace(1e3, 1e-7, 256)
DAMPING = 0.93
LEAP = 13  # Places in `RIDGES` that a row may move in a round: a factor of 3.
# The first ρ is for GUESS · (‖y‖ / λ√m)^GUESS_POWER · m entries, and at most MOST_GUESS · m.
GUESS, GUESS_POWER, MOST_GUESS = 0.35, 0.45, 0.9
FIRST_STEPS, GROWTH, MOST_ROUNDS = 4, 4, 40  # Every GROWTH rounds, a round gains a step.
# Steps for each change of the support at which an exact step pays: BASE + PATIENCE · s² / mn.
BASE, PATIENCE = 0.65, 15.0
STILL = 2e-5  # A step that moves less, in thresholds, leaves a gap near the usual tolerance.


class Factor(NamedTuple):
    """Orthogonal rows R with RᵀR = AᵀA for unit columns, and what each ρ of `RIDGES` needs."""

    rows: Array
    columns: Array  # Rᵀ.
    inverses: Array  # Of the eigenvalues e.
    freedoms: Array  # Σ e / (e + ρ).
    gains: Array
    odds: Array
    steps: Array

    @classmethod
    def of(cls, rows: np.ndarray) -> Factor:
        eigenvalues = np.vecdot(rows, rows) + 1e-30
        gains = 1 / (eigenvalues + RIDGES[:, None])
        freedoms = gains @ eigenvalues
        share = np.clip(freedoms / rows.shape[1], 1e-6, 0.9)[:, None]
        odds = share / (1 - share)
        tables = (freedoms, gains * DAMPING / share, odds, 1 / (odds * RIDGES[:, None]))
        parts = (rows, rows.T, 1 / eigenvalues, *tables)
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))


def find_support(
    problem: Problem, factor: Factor, rows: Rows, start: Array | None, until_steady: bool
) -> Array:
    """ADMM with VAMP's two penalties, until a row's signs stay as they were, or else its values.

    Each round takes the ρ at which ridge regression has as many degrees of freedom as the row's
    x has. That is fast, but not sure to converge.
    """
    xp, penalty, (rank, width) = problem.xp, problem.penalty, factor.rows.shape

    def single(values: Array) -> Array:
        return xp.cast(values, xp.float32)

    def place_of(freedom: Array) -> Array:
        freedom = xp.minimum(xp.maximum(single(freedom), 1), 0.98 * rank)
        return xp.minimum(xp.searchsorted(factor.freedoms, freedom), len(RIDGES) - 1)

    def advance(index: Any, *fields: Array) -> tuple[Array, ...]:
        before, slope, place, quiet, y, lam = fields
        gains, odds, step_size = (xp.take(table, place) for table in factor[-3:])
        threshold = (lam * step_size) * weights
        clip = penalty.clipper(threshold)
        kept = (1 - DAMPING) - DAMPING * odds

        def step(x: Array, dual: Array, _: Array) -> tuple[Array, ...]:
            residual = y - (x - odds * dual) @ factor.columns
            residual *= gains
            z = residual @ factor.rows
            z += x
            z += kept * dual
            dual = clip(z)
            z -= dual
            return z, dual, x

        steps = FIRST_STEPS + index // GROWTH
        x, dual, last = repeat(xp, steps, step, before, slope * step_size, before)
        is_used = x != 0
        freedom = single(xp.count(is_used))
        if penalty.pairs:  # A complex entry is free in size, and only partly in phase.
            freedom = freedom / 2 + penalty.total(x / (penalty.sizes(x) + threshold), ones)
        if until_steady:
            changes = single(xp.count(is_used ^ (before != 0)))
            quiet = (quiet * single(changes < 1) + single(steps)) / xp.maximum(changes, 1)
            is_done = quiet > BASE + PATIENCE / (rank * width) * freedom**2
        else:
            is_done = xp.row_max(xp.abs(x - last) - STILL * threshold) <= 0
        place = xp.minimum(xp.maximum(place_of(freedom), place - LEAP), place + LEAP)
        return is_done, x, dual / step_size, place, quiet, y, lam

    # In units where the columns' lengths, and the mean of their weights, are 1.
    weights, ones = problem.weights / problem.lengths, xp.zeros_like(problem.lengths) + 1
    mean = xp.vecdot(weights, ones) / width + TINY
    lam = single(xp.minimum(rows.lam * mean, 1e20))[:, None]
    weights, ones = single(weights / mean), single(ones)
    correlation = single(rows.correlation / problem.lengths)
    y = (correlation @ factor.columns) * factor.inverses
    if start is None:
        x = slope = xp.zeros_like(correlation)
        strength = xp.sqrt(xp.vecdot(y, y) / rank) / (lam[:, 0] + 1e-20)
        place = place_of(rank * xp.minimum(GUESS * strength**GUESS_POWER, MOST_GUESS))
    else:
        x = single(start * problem.lengths)
        pull = correlation - (x @ factor.columns) @ factor.rows
        slope, place = penalty.clipper(lam * weights)(pull + 1e6 * x), place_of(xp.count(x != 0))
    quiet = xp.zeros_like(lam[:, 0])
    x = until_done(xp, advance, quiet > 0, (x, slope, place, quiet, y, lam), MOST_ROUNDS, 1)[0]
    return xp.cast(x, xp.float64) / problem.lengths
