"""A loop over a batch that drops rows as they finish."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def until_done(
    is_done: Callable[[Any], tf.Tensor],
    advance: Callable[[tf.Tensor, Any], Any],
    rows: tuple[Any, ...],
    most_rounds: int,
    results: int,
) -> tuple[tf.Tensor, ...]:
    """Advances the rows that are not done. Returns the first `results` fields, for all rows."""

    def undone(rows: Any, numbers: tf.Tensor) -> tuple[Any, tf.Tensor]:
        kept = tf.where(~is_done(rows))[:, 0]
        return tf.nest.map_structure(lambda part: tf.gather(part, kept), (rows, numbers))

    def step(index: tf.Tensor, rows: Any, numbers: tf.Tensor, found: Any) -> tuple[Any, ...]:
        rows = advance(index, rows)
        found = tuple(
            tf.tensor_scatter_nd_update(whole, numbers[:, None], part)
            for whole, part in zip(found, rows, strict=False)
        )
        return index + 1, *undone(rows, numbers), found

    first = (0, *undone(rows, tf.range(tf.shape(rows[0])[0])), rows[:results])
    return tf.while_loop(
        lambda index, _, numbers, __: (tf.size(numbers) > 0) & (index < most_rounds), step, first
    )[3]
