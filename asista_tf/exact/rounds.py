"""Loops: a fixed number of steps, and rounds over a batch that drops rows as they finish."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

type Array = Any  # Of NumPy or of TensorFlow, as the namespace `xp` beside it says.


def repeat(xp: ModuleType, count: Any, step: Callable[..., Any], *state: Array) -> Any:
    return xp.loop(
        lambda done, *_: done < count, lambda done, *now: (done + 1, *step(*now)), (0, *state)
    )[1:]


def until_done(
    xp: ModuleType,
    advance: Callable[..., tuple[Any, ...]],
    is_done: Array,
    rows: tuple[Any, ...],
    most_rounds: int,
    results: int,
) -> tuple[Array, ...]:
    """Calls `advance(round, *rows)` → (is_done, *rows) on the rows that are not done.

    Returns the first `results` fields for all rows, and may write them into those given.
    """

    def step(index: Any, numbers: Array, rows: Any, found: Any) -> tuple[Any, ...]:
        is_done, *rows = advance(index, *rows)
        is_done |= index + 1 >= most_rounds
        leaving = xp.flatnonzero(is_done)
        found = tuple(
            xp.put(whole, xp.take(numbers, leaving), xp.take(part, leaving))
            for whole, part in zip(found, rows, strict=False)
        )
        return index + 1, *select(xp, (numbers, tuple(rows)), xp.flatnonzero(~is_done)), found

    numbers = xp.flatnonzero(~is_done)
    first = (0, numbers, select(xp, rows, numbers), rows[:results])
    return xp.loop(lambda _, numbers, *__: xp.size(numbers) > 0, step, first)[3]


def select(xp: ModuleType, fields: Any, numbers: Array) -> Any:
    """These rows of an array, or of each array in nested tuples."""
    if not isinstance(fields, tuple):
        return xp.take(fields, numbers)
    parts = (select(xp, field, numbers) for field in fields)
    return fields._make(parts) if hasattr(fields, "_make") else tuple(parts)
