"""The problem in its normal equations, and the certificate of an answer."""

import dataclasses
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from asista_tf.exact.penalty import Penalty
from asista_tf.exact.rounds import Array, until_done

TINY = 1e-100
IDLE_ROUNDS = 30
ROUNDING = 1e-13  # Of a correlation in double precision, relative to the terms of its sum.


class Rows(NamedTuple):
    """All that the solver needs of each right-hand side."""

    correlation: Array  # Aᵀy, [k, n].
    energy: Array  # ‖y‖², [k].
    lam: Array  # [k].


class Certificate(NamedTuple):
    objective: Array
    gap: Array  # Relative to the objective.
    pull: Array  # |Aᵀ(y − Ax)| / w, which no entry of the optimum has above λ.


class Solution(NamedTuple):
    x: Array
    objective: Array
    gap: Array
    rounds: Array


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Minimise ½‖y − Ax‖² + λ Σ wⱼ|xⱼ| for each row. A ridge is more rows of A, with y = 0."""

    normal: Callable[[Array], Array]  # x → AᵀA x, for each row.
    lengths: Array  # Of A's columns; all above zero.
    weights: Array
    penalty: Penalty
    is_weighted: bool = False
    has_free_entries: bool = False  # Some λw is zero.

    @property
    def xp(self) -> ModuleType:
        return self.penalty.xp

    @property
    def squares(self) -> Array:
        return self.lengths**2

    def correlate(self, x: Array, rows: Rows) -> Array:
        """Aᵀ(y − Ax)."""
        return rows.correlation - self.normal(x)

    def certify(self, x: Array, correlation: Array, rows: Rows) -> Certificate:
        """The duality gap, where the dual point is the residual, shrunk until |Aᵀθ| ≤ λw."""
        xp = self.xp
        if self.has_free_entries:
            # No shrinking brings rounding errors under a bound of zero, so they count as zero.
            terms = xp.sqrt(rows.energy) + xp.vecdot(xp.abs(x), self.lengths)
            is_real = xp.abs(correlation) > ROUNDING * terms[:, None] * self.lengths
            correlation = correlation * xp.cast(is_real, xp.float64)
        pull = self.penalty.pull(correlation)
        if self.is_weighted:
            pull = pull / xp.maximum(self.weights, TINY)
        strongest = xp.row_max(pull)
        shrunk_by = xp.maximum(strongest - rows.lam, 0) / xp.maximum(strongest, TINY)
        along = xp.vecdot(x, correlation)
        misfit = xp.maximum(rows.energy - xp.vecdot(x, rows.correlation) - along, 0) / 2
        cost = rows.lam * self.penalty.total(x, self.weights)
        gap = shrunk_by**2 * misfit + cost - (1 - shrunk_by) * along
        return Certificate(misfit + cost, gap / xp.maximum(misfit + cost, TINY), pull)


def until_certified(
    xp: ModuleType,
    advance: Callable[..., tuple[Any, ...]],
    start: Solution,
    state: tuple[Any, ...],
    tolerance: Array,
    most_rounds: int,
) -> Solution:
    """Calls `advance(x, *state)` → (stops, objective, gap, x, *state) until the gap is met.

    A row also stops once rounding has ended its progress, as a tolerance out of reach makes it.
    """

    def watched(_: Any, *fields: Any) -> tuple[Any, ...]:
        x, _, _, rounds, least_objective, least_gap, deadline, *state = fields
        stops, objective, gap, x, *state = advance(x, *state)
        has_gained = (objective < least_objective) | (gap < 0.99 * least_gap)
        deadline = xp.where(has_gained, 1.5 * rounds + IDLE_ROUNDS, deadline)
        is_done = ~(gap > tolerance) | (rounds > deadline) | stops
        least = (xp.minimum(objective, least_objective), xp.minimum(gap, least_gap))
        return is_done, x, objective, gap, rounds + 1, *least, deadline, *state

    first = (*start, start.objective, start.gap, start.rounds + IDLE_ROUNDS, *state)
    return Solution(*until_done(xp, watched, start.gap <= tolerance, first, most_rounds, 4))


def scaled(xp: ModuleType, y: Array, lam: Array) -> tuple[Array, Array, Array]:
    """y with a peak of 1 in each row, so that no square overflows; its λ; and x's unit [k, 1]."""
    peak = xp.row_max(xp.abs(y))
    peak = xp.where(peak > 0, peak, 1)
    return y / peak[:, None], xp.minimum(lam / peak, 1e200), peak[:, None]
