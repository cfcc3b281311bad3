"""A first x for each row, in machine code: active-set steps that update a Cholesky factor.

Arrays cannot express work that differs in each row and step, so this alone goes through Numba. It
promises nothing: `HeadStart` checks its answers. Indices are unsigned where that saves a test.
Numba's cache watches only this file, so all that is compiled stays in it.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy import ndarray

from asista_tf.exact.active_set import DAMPING
from asista_tf.exact.lanes import BYTES, aligned, fused, load, store, total
from asista_tf.exact.problem import ROUNDING, TINY, Rows

ENTRY = 0.65  # Of the strongest claim: all columns above it try to enter in the same round.
LANES = BYTES // 8
MOST_MEMBERS = 320  # On larger supports, steps for many entries at once are cheaper.
# Rows of `Support.lists`, each with an entry for each member.
VALUE, SIGN, INVERSE, HALF, TARGET, WORK = range(6)

# NaN and infinity keep their meaning, which `fastmath=True` would not promise.
_compiled = functools.partial(
    numba.njit, fastmath={"reassoc", "contract"}, error_model="numpy", nogil=True, _nrt=False
)
_inner = _compiled(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


class Columns(NamedTuple):
    """The problem with columns of unit length."""

    gram: ndarray
    rough_gram: ndarray  # In float32. It proposes columns, at half the traffic.
    scales: ndarray  # 1 / each length.
    weights: ndarray
    rank: int
    nonnegative: bool
    coherent: bool  # Then columns enter one at a time.
    is_path: bool  # Then each row starts from the one before it, and keeps its factor.

    @classmethod
    def of(cls, gram: ndarray, lengths: ndarray, weights: ndarray, *traits: Any) -> Columns:
        width, scales = len(gram), 1 / lengths
        unit, rough = (aligned(width, width, dtype) for dtype in (np.float64, np.float32))
        np.multiply(gram, scales, out=unit[:, :width])
        unit *= scales[:, None]
        rough[:, :width] = unit[:, :width]
        return cls(unit, rough, scales, weights * scales, *traits)

    def solve(self, rows: Rows, start: ndarray | None, most_rounds: int) -> tuple[ndarray, ...]:
        """x, its Aᵀ(y − Ax), and the rounds taken."""
        given = [np.require(part, float, ["C", "W"]) for part in rows]
        x = np.zeros_like(given[0]) if start is None else np.array(start, order="C")
        correlation, rounds, width = np.empty_like(x), np.empty(len(x)), x.shape[1]
        most = min(self.rank + LANES, width, MOST_MEMBERS)
        tables = (aligned(height, most + LANES, float) for height in (most, WORK + 1))
        support = Support(np.empty(most, np.uintp), *tables)
        lines = aligned(2, width, np.float64), aligned(2, width, np.float32)
        scratch = (*lines, np.empty(width, np.float32), np.empty(width + 1, np.uintp))
        _solve_rows(self, support, *scratch, *given, int(most_rounds), x, correlation, rounds)
        return x, correlation, rounds


class Support(NamedTuple):
    """RᵀR is the members' block of the Gram matrix, and HALF is R⁻ᵀ(Aᵀy − λw · SIGN).

    `factor` holds R above its diagonal, and INVERSE 1 / the diagonal.
    """

    members: ndarray
    factor: ndarray
    lists: ndarray


def _cached(function: Callable[..., Any]) -> Any:
    try:
        return _compiled(cache=True)(function)
    except RuntimeError:  # No folder can be written, so each process compiles anew.
        return _compiled()(function)


@_cached
def _solve_rows(
    columns: Columns,
    support: Support,
    exact: ndarray,
    rough: ndarray,
    claims: ndarray,
    wanting: ndarray,
    pulls: ndarray,
    energies: ndarray,
    lams: ndarray,
    most_rounds: int,
    xs: ndarray,
    correlations: ndarray,
    rounds: ndarray,
) -> None:
    """`exact` and `rough` hold Aᵀy above Aᵀ(y − Ax)."""
    (members, _, lists), scales, size = support, columns.scales, 0
    width, most = len(scales), len(members)
    for row in range(len(xs)):
        lam, floor = lams[row], ROUNDING / 4 * np.sqrt(energies[row])
        for j in range(width):
            rough[0, j] = exact[0, j] = pulls[row, j] * scales[j]
        if columns.is_path and row:
            for at in range(size):
                j = members[at]
                lists[WORK, at] = exact[0, j] - lam * columns.weights[j] * lists[SIGN, at]
            _forward(support, size, HALF)
        else:
            size = 0
            for j in range(width):
                if xs[row, j] != 0 and size < most:
                    _extend(columns, support, size, j, exact[0, j], lam, np.sign(xs[row, j]))
                    lists[VALUE, size], size = xs[row, j] / scales[j], size + 1

        taken, is_rough, has_grown = 0, True, True
        while True:
            if has_grown:
                size, taken = _settle(support, size), taken + 1
            is_last = taken >= most_rounds or taken > 10 * most
            is_rough = is_rough and has_grown and not is_last
            if is_rough:
                _correlate(columns.rough_gram, support, size, rough)
                count = _propose(columns, support, size, rough, lam, claims, wanting)
            else:
                _correlate(columns.gram, support, size, exact)
                count = _propose(columns, support, size, exact, lam, claims, wanting)
            before, room = size, min(max(columns.rank, size + 1), most)
            for index in range(0 if is_last else count):
                j = wanting[index]
                sign = np.sign(rough[1, j] if is_rough else exact[1, j])
                if size < room:
                    size += _extend(columns, support, size, j, exact[0, j], lam, sign) > floor
            has_grown = size > before
            if not (has_grown or is_rough):
                break

        for j in range(width):
            xs[row, j], correlations[row, j] = 0, exact[1, j] / scales[j]
        for at in range(size):
            xs[row, members[at]] = lists[VALUE, at] * scales[members[at]]
        rounds[row] = taken


@_inner
def _correlate(gram: ndarray, support: Support, size: int, lines: ndarray) -> None:
    """The second of `lines` becomes the first less Gx."""
    (members, _, lists), step = support, BYTES // gram.itemsize
    last = gram.shape[1] - step
    for k in range(0, last + 1, 4 * step):
        # Four sums at once hide each other's latency. At the end, some do the same work.
        p, q, r = min(k + step, last), min(k + 2 * step, last), min(k + 3 * step, last)
        a, b, c, d = load(lines, 0, k), load(lines, 0, p), load(lines, 0, q), load(lines, 0, r)
        for at in range(size):
            j, value = members[at], -lists[VALUE, at]
            a, b = fused(value, load(gram, j, k), a), fused(value, load(gram, j, p), b)
            c, d = fused(value, load(gram, j, q), c), fused(value, load(gram, j, r), d)
        store(lines, 1, k, a)
        store(lines, 1, p, b)
        store(lines, 1, q, c)
        store(lines, 1, r, d)


@_inner
def _propose(
    columns: Columns,
    support: Support,
    size: int,
    lines: ndarray,
    lam: float,
    claims: ndarray,
    wanting: ndarray,
) -> int:
    """Lists the columns that most want to enter, with the strongest first, and counts them."""
    for j in range(len(claims)):
        pull = lines[1, j] if columns.nonnegative else abs(lines[1, j])
        claims[j] = pull - lam * columns.weights[j]
    for at in range(size):
        claims[support.members[at]] = 0
    # Positive floats are ordered as their bits are, and only a maximum of integers vectorises.
    strongest = np.int32(0)
    for j in range(len(claims)):
        strongest = max(strongest, np.float32(claims[j]).view(np.int32))
    if not strongest:
        return 0
    top, count = np.int32(strongest).view(np.float32), 0
    bar = top if columns.coherent else np.float32(ENTRY * top)
    for j in range(len(claims)):
        if claims[j] >= bar:
            wanting[count] = j
            if claims[j] == top:
                wanting[count], wanting[0] = wanting[0], j
            count += 1
    return count


@_inner
def _extend(
    columns: Columns, support: Support, size: int, j: int, pull: float, lam: float, sign: float
) -> float:
    """Writes column j after the last member. Returns its claim at the members' optimum."""
    members, factor, lists = support
    for at in range(size):
        lists[WORK, at] = columns.gram[j, members[at]]
    _forward(support, size, TARGET)
    rest, wish = columns.gram[j, j], pull - lam * columns.weights[j] * sign
    for at in range(size):
        part = factor[at, size] = lists[TARGET, at]
        rest, wish = rest - part * part, wish - part * lists[HALF, at]
    inverse = 1 / np.sqrt(max(rest, DAMPING))
    members[size], lists[VALUE, size], lists[SIGN, size] = j, 0, sign
    lists[INVERSE, size], lists[HALF, size] = inverse, wish * inverse
    return wish * sign


@_inner
def _settle(support: Support, size: int) -> int:
    """Moves to the members' optimum, dropping each that reaches zero. Returns how many stay."""
    lists = support.lists
    while True:
        _backward(support, size)
        blocked = -1
        length = 1.0
        for at in range(size):
            value, sign, target = lists[VALUE, at], lists[SIGN, at], lists[TARGET, at]
            if target * sign <= 0:
                reach = value / (value - target + TINY * sign)
                if reach <= length:
                    blocked = at
                    length = reach
        for at in range(size):
            value, sign, target = lists[VALUE, at], lists[SIGN, at], lists[TARGET, at]
            lists[VALUE, at] = sign * max(sign * (value + length * (target - value)), 0.0)
        if blocked < 0:
            return size
        size -= 1
        _drop(support, size, blocked)


@_inner
def _forward(support: Support, size: int, into: int) -> None:
    """The list `into` becomes R⁻ᵀ WORK."""
    _, factor, lists = support
    store(lists, WORK, size, fused(0.0, load(lists, SIGN, 0), 0.0))
    for at in range(size):
        amount = lists[into, at] = lists[WORK, at] * lists[INVERSE, at]
        for k in range(at + 1 & -LANES, size, LANES):
            store(lists, WORK, k, fused(-amount, load(factor, at, k), load(lists, WORK, k)))


@_inner
def _backward(support: Support, size: int) -> None:
    """TARGET becomes R⁻¹ HALF."""
    _, factor, lists = support
    zero = fused(0.0, load(lists, SIGN, 0), 0.0)
    store(lists, TARGET, size, zero)
    for first in range(size - 1 & -LANES, -1, -LANES):
        end = min(first + LANES, size)
        for at in range(first, end):
            sums = zero
            for k in range(first + LANES, size, LANES):
                sums = fused(load(factor, at, k), load(lists, TARGET, k), sums)
            lists[TARGET, numba.uintp(at)] = lists[HALF, numba.uintp(at)] - total(sums)
        for at in range(end - 1, first - 1, -1):
            a = numba.uintp(at)
            amount = lists[TARGET, a] = lists[TARGET, a] * lists[INVERSE, a]
            for above in range(numba.uintp(first), a):
                lists[TARGET, above] -= amount * factor[above, a]


@_inner
def _drop(support: Support, size: int, gone: int) -> None:
    """Closes the gap at `gone`, which leaves `size` members, and rotates R back to a triangle."""
    members, factor, lists = support
    for at in range(gone + 1):
        for k in range(gone, size, LANES):
            store(factor, at, k, load(factor, at, k + 1))
    for at in range(numba.uintp(gone), numba.uintp(size)):
        below = at + numba.uintp(1)
        members[at] = members[below]
        lists[VALUE, at], lists[SIGN, at] = lists[VALUE, below], lists[SIGN, below]
        upper, lower = factor[at, at], 1 / lists[INVERSE, below]
        inverse = lists[INVERSE, at] = 1 / np.sqrt(upper * upper + lower * lower)
        cosine, sine = upper * inverse, lower * inverse
        high, low = lists[HALF, at], lists[HALF, below]
        lists[HALF, at], lists[HALF, below] = cosine * high + sine * low, cosine * low - sine * high
        for k in range(numba.intp(below) & -LANES, size, LANES):
            highs, lows = load(factor, at, k), load(factor, below, k + 1)
            store(factor, at, k, fused(cosine, highs, fused(sine, lows, 0.0)))
            store(factor, below, k, fused(cosine, lows, fused(-sine, highs, 0.0)))
