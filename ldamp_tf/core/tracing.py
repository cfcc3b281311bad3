"""Inner solvers that an eager run calls again and again."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf

PATIENCE = 3  # Tracing costs about as much as so many eager calls.


def traced_when_busy[M: Callable[..., Any]](method: M) -> M:
    """For a method of an immutable object, from tensors to tensors."""
    calls = weakref.WeakKeyDictionary[Any, int]()
    graphs = weakref.WeakKeyDictionary[Any, Callable[..., Any]]()

    @functools.wraps(method)
    def call(self: Any, *tensors: tf.Tensor) -> Any:
        if not tf.executing_eagerly():
            return method(self, *tensors)
        calls[self] = calls.get(self, 0) + 1
        if calls[self] <= PATIENCE:
            return method(self, *tensors)
        if self not in graphs:
            owner = weakref.ref(self)
            graphs[self] = tf.function(
                lambda *own: method(owner(), *own), autograph=False, reduce_retracing=True
            )
        return graphs[self](*tensors)

    return call  # type: ignore[return-value]
