"""A user's own LinearOperator, and the check of its adjoint."""

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import checks, pairs
from ldamp_tf.operators.base import Operator

ADJOINT_TOLERANCE = 1e-3


class Custom(Operator):
    """Any `tf.linalg.LinearOperator`, real or complex, on images flattened row by row."""

    holds_code = True

    def __init__(self, linear: tf.linalg.LinearOperator, shape: Sequence[int]) -> None:
        self.kind = "matrix"  # A file holds no code, so this is stored in its dense form.
        self.linear, self._takes_any_batch = linear, _takes_any_batch(linear)
        rows, columns = linear.shape
        super().__init__(checks.image_shape(shape, (2, 3)), [rows], {}, linear.dtype.is_complex)
        if columns != self.pixels:
            raise InputError(f"the operator takes {columns} pixels, but shape has {self.pixels}")
        self.may_be_complex = self.is_complex and self.layout.channels == 1
        check_adjoint(self)

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        y = self._apply(tf.reshape(images, [-1, self.pixels]), adjoint=False)
        return tf.cast(pairs.to_pairs(y) if self.is_complex else y, tf.float32)

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        rows = self._apply(pairs.to_complex(y) if self.is_complex else y, adjoint=True)
        return tf.reshape(tf.cast(tf.math.real(rows), tf.float32), [-1, *self.image_shape])

    def _apply(self, rows: tf.Tensor, adjoint: bool) -> tf.Tensor:
        if rows.shape[0] is None and not self._takes_any_batch:
            result = tf.TensorSpec([self.linear.shape[adjoint]], self.linear.dtype)
            one = functools.partial(self._apply, adjoint=adjoint)
            return tf.map_fn(lambda row: one(row[None])[0], rows, fn_output_signature=result)
        columns = tf.cast(tf.transpose(rows), self.linear.dtype)
        return tf.transpose(self.linear.matmul(columns, adjoint=adjoint))

    def stored_arrays(self) -> dict[str, np.ndarray]:
        limits.check_array(self.linear.shape, self.linear.dtype.as_numpy_dtype, "its dense form")
        identity = tf.eye(self.samples, dtype=self.linear.dtype)
        return {"matrix": self.linear.matmul(identity, adjoint=True).numpy().conj().T}


def check_adjoint(operator: tf.linalg.LinearOperator) -> float:
    """Raises InputError unless ⟨Ax, y⟩ = ⟨x, Aᴴy⟩, and returns the relative gap."""
    rows, columns = operator.shape
    draw = functools.partial(_draw, dtype=operator.dtype)
    x = draw([columns, 4], 1)
    ax = operator.matmul(x)
    # Mixing Ax into y makes the inner product large, so that a wrong scale shows too.
    y = ax + draw([rows, 4], 3) * tf.cast(np.std(ax), operator.dtype)
    left = np.sum(np.conj(ax) * np.asarray(y), axis=0)
    right = np.sum(np.conj(x) * np.asarray(operator.matmul(y, adjoint=True)), axis=0)
    gap = float(np.max(np.abs(left - right)) / np.max(np.abs(left)))
    if not gap < ADJOINT_TOLERANCE:
        raise InputError(
            f"the operator's adjoint is wrong: ⟨Ax, y⟩ and ⟨x, Aᴴy⟩ differ by {gap:.1%}; "
            "check the case adjoint=True"
        )
    return gap


def _takes_any_batch(linear: tf.linalg.LinearOperator) -> bool:
    """Some, such as Kronecker products, must know the count of columns while they are traced."""
    spec = tf.TensorSpec([linear.shape[1], None], linear.dtype)
    try:
        tf.function(lambda x: linear.matmul(x), autograph=False).get_concrete_function(spec)
    except Exception:
        return False
    return True


def _draw(shape: Sequence[int], seed: int, dtype: tf.DType) -> tf.Tensor:
    values = signs(shape, seed)
    return tf.cast(
        tf.complex(values, signs(shape, seed + 1)) if dtype.is_complex else values, dtype
    )
