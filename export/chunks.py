"""Working through a request of any length in bounded memory."""

from collections.abc import Callable, Mapping

import tensorflow as tf

Tensors = Mapping[str, tf.Tensor]


def in_chunks(
    answer: Callable[[tf.Tensor], Tensors],
    rows: tf.Tensor,
    most: int | tf.Tensor,
    dtypes: Mapping[str, tf.DType],
) -> Tensors:
    """`answer` for at most `most` rows at a time, one chunk after another.

    XLA needs chunks of one size, so the last is filled up with copies of the last row.
    """
    count = tf.shape(rows)[0]
    chunks = tf.maximum(-(-count // most), 1)
    size = tf.maximum(-(-count // chunks), 1)
    places = tf.reshape(
        tf.minimum(tf.range(chunks * size), tf.maximum(count - 1, 0)), [chunks, size]
    )
    # An empty request is answered as a row of zeros is, and that answer is then dropped.
    rows = tf.ensure_shape(
        tf.pad(rows, [[0, tf.maximum(1 - count, 0)], *[[0, 0]] * (rows.shape.rank - 1)]), rows.shape
    )
    found = tf.map_fn(
        lambda own: answer(tf.gather(rows, own)),
        places,
        parallel_iterations=1,
        fn_output_signature=dict(dtypes),
    )
    return {name: _joined(parts)[:count] for name, parts in found.items()}


def _joined(parts: tf.Tensor) -> tf.Tensor:
    joined = tf.reshape(parts, tf.concat([[-1], tf.shape(parts)[2:]], 0))
    return tf.ensure_shape(joined, [None, *parts.shape[2:]])
