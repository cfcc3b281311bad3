"""The operations of `arrays`, on TensorFlow: with these the solver becomes an export's graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow import (  # noqa: F401
    abs,
    argmax,
    cast,
    float32,
    float64,
    maximum,
    minimum,
    repeat,
    reshape,
    sign,
    sqrt,
    where,
    zeros_like,
)

constant = tf.convert_to_tensor
take = tf.gather
segment_min = tf.math.unsorted_segment_min


def arange(length: tf.Tensor) -> tf.Tensor:
    return tf.range(length, dtype=tf.int64)


def count(flags: tf.Tensor) -> tf.Tensor:
    return tf.math.count_nonzero(flags, 1)


def size(values: tf.Tensor) -> tf.Tensor:
    return tf.size(values, tf.int64)


def flatnonzero(values: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.reshape(values, [-1]))[:, 0]


def searchsorted(ordered: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return tf.searchsorted(ordered, values, out_type=tf.int64)


def vecdot(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(first * second, -1)


def row_max(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(values, 1)


def put(values: tf.Tensor, indices: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(values, indices[:, None], new)


def loop(goes_on: Callable[..., Any], advance: Callable[..., Any], state: tuple[Any, ...]) -> Any:
    state = tf.nest.map_structure(tf.convert_to_tensor, state)
    any_sizes = tf.nest.map_structure(lambda part: tf.TensorShape([None] * part.shape.rank), state)
    return tf.while_loop(goes_on, advance, state, any_sizes, parallel_iterations=1)


def solve_blocks(
    gram: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor, wanted: tf.Tensor, damping: tf.Tensor
) -> tf.Tensor:
    """Packs each row's entries to the left of a table as wide as the largest support."""
    _, numbers, counts = tf.unique_with_counts(rows, tf.int64)
    places = arange(size(rows)) - tf.gather(tf.cumsum(counts, exclusive=True), numbers)
    slots = tf.stack([numbers, places], 1)
    table = tf.stack([size(counts), tf.maximum(tf.reduce_max(counts), 1)])
    own, used, wanted, damping = (
        tf.scatter_nd(slots, part, table)
        for part in (columns, tf.ones_like(wanted), wanted, damping)
    )
    systems = tf.gather(tf.reshape(gram, [-1]), own[:, :, None] * gram.shape[0] + own[:, None])
    diagonal = tf.linalg.diag_part(systems) * used + damping + (1 - used)
    systems = tf.linalg.set_diag(systems * (used[:, :, None] * used[:, None]), diagonal)
    found = tf.linalg.cholesky_solve(tf.linalg.cholesky(systems), wanted[..., None])
    return tf.gather_nd(found[..., 0], slots)
