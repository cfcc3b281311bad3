"""Checks on an operator's arrays, written once for Python and for a served graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError


def require(condition: Any, message: str, *values: Any) -> list[tf.Operation]:
    """Raises InputError, or in a graph INVALID_ARGUMENT. `values` fill the message's braces.

    What has to wait for the check takes the result as its control dependencies.
    """
    if tf.is_symbolic_tensor(condition):
        words = message.split("{}")
        parts = [part for pair in zip(words, [*values, ""], strict=True) for part in pair]
        return [tf.debugging.Assert(condition, parts)]
    if not condition:
        raise InputError(message.format(*(np.asarray(value) for value in values)))
    return []


def numbers(array: Any, name: str, ranks: Sequence[int], dtype: Any = None) -> tf.Tensor:
    """A finite tensor, float32 or complex64 unless `dtype` says otherwise."""
    if not tf.is_tensor(array):
        array = array if hasattr(array, "toarray") else np.asarray(array)
        if array.ndim not in ranks or array.dtype.kind not in "buifc" or 0 in array.shape:
            raise InputError(
                f"{name} holds {array.dtype} of shape {array.shape}; "
                f"expected numbers in {' or '.join(map(str, ranks))} dimensions"
            )
        own = np.complex64 if array.dtype.kind == "c" else np.float32
        limits.check_array(array.shape, own, name)
        with np.errstate(over="ignore"):
            array = array.astype(own, copy=False)
        array = tf.constant(array.toarray() if hasattr(array, "toarray") else array)
    finite = tf.math.is_finite(tf.abs(tf.reduce_sum(array)))
    require(finite, f"{name} holds NaN or infinity; remove or replace those values")
    return tf.cast(array, dtype) if dtype else array


def indices(array: Any, name: str, bound: Any, rank: int = 1) -> tf.Tensor:
    """Whole numbers from 0 to below `bound`, as int32."""
    if not tf.is_tensor(array):
        array = np.asarray(array)
        whole = array.dtype.kind in "ui" or (array.dtype.kind == "f" and (array % 1 == 0).all())
        if array.ndim != rank or not array.size or not whole:
            raise InputError(
                f"{name} holds {array.dtype} of shape {array.shape}; "
                f"expected whole numbers in {rank} dimension(s)"
            )
        array = tf.constant(array.astype(np.int64))
    require(
        tf.reduce_all((array >= 0) & (array < tf.cast(bound, array.dtype))),
        f"{name} run from {{}} to {{}}; they must count from 0 and stay below {{}}",
        tf.reduce_min(array, 0),
        tf.reduce_max(array, 0),
        bound,
    )
    return tf.cast(array, tf.int32)


def image_shape(shape: Sequence[Any], lengths: Sequence[int] = (2,)) -> tuple[Any, ...]:
    if any(map(tf.is_symbolic_tensor, shape)):
        sides = tf.cast(tf.stack(shape[:2]), tf.int64)
        fits = tf.reduce_all(sides > 0) & (tf.reduce_prod(sides) <= limits.MOST_PIXELS)
        require(fits, "shape is {}; an image has from 1 to {} pixels", sides, limits.MOST_PIXELS)
        return tuple(shape)
    if len(shape) not in lengths:
        raise InputError(f"shape is {tuple(shape)}; expected (height, width)")
    limits.check_image(shape[:2], "shape")
    return tuple(map(int, shape))
