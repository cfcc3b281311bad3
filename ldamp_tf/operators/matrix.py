"""Any dense matrix."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.core import limits
from ldamp_tf.linalg import spectra
from ldamp_tf.linalg.batches import times_rows
from ldamp_tf.operators import checks, probing, sampling
from ldamp_tf.operators.base import Operator, Size, shape_of


class Matrix(Operator, kind="matrix"):
    """y = matrix @ x.ravel(), for a real or complex matrix [m, n].

    x is real, unless complex readings show otherwise.
    """

    simulated_as = "gaussian"
    stackable = ("matrix",)
    is_flattened = True

    def __init__(self, matrix: Any, shape: Sequence[Size]) -> None:
        matrix = checks.numbers(matrix, "matrix", [2])
        rows, columns = shape_of(matrix)
        is_complex = matrix.dtype.is_complex
        if is_complex:
            parts = tf.stack([tf.math.real(matrix), tf.math.imag(matrix)], axis=1)
            matrix = tf.reshape(parts, [2 * rows, columns])
        arrays = {"matrix": matrix, "energy": 2 * tf.nn.l2_loss(matrix)}
        super().__init__(checks.image_shape(shape, (2, 3)), [rows], arrays, is_complex)
        checks.require(
            tf.equal(columns, self.pixels),
            "matrix has {} columns, but shape has {} pixels; they must agree",
            columns,
            self.pixels,
        )
        checks.require(tf.reduce_any(matrix != 0), "matrix is all zeros")
        self.may_be_complex = is_complex and self.layout.channels == 1

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        matrix = arrays["matrix"]
        is_grey = not tf.is_symbolic_tensor(matrix) and matrix.shape[-1:] == (shape[0] * shape[1],)
        return cls(matrix, shape[:2] if is_grey else shape)

    @classmethod
    def random(cls, shape: Sequence[int], rate: float, key: tf.Tensor) -> Self:
        limits.check_gaussian(shape, rate)
        rows, columns = sampling.count(shape, rate), shape[0] * shape[1]
        return cls(tf.random.stateless_normal([rows, columns], key, 0, rows**-0.5), shape)

    @property
    def has_independent_entries(self) -> bool:
        return probing.has_independent_entries(self)

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return times_rows(self.arrays["matrix"], tf.reshape(images, [-1, self.pixels]))

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return tf.reshape(y @ self.arrays["matrix"], [-1, *self.image_shape])

    def _factor(self) -> dict[str, tf.Tensor]:
        return spectra.factor(self.arrays["matrix"])

    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        arrays = self.factored.arrays
        return spectra.invert_factored(arrays["basis"], arrays["eigenvalues"], y, ridge)

    def stored_arrays(self) -> dict[str, np.ndarray]:
        matrix = self.arrays["matrix"].numpy()
        if not self.is_complex:
            return {"matrix": matrix}
        is_declared = {} if self.may_be_complex else {"real": np.array(True)}
        return {"matrix": matrix[0::2] + 1j * matrix[1::2], **is_declared}
