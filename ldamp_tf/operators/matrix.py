"""Any dense matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg import spectra
from ldamp_tf.operators import checks
from ldamp_tf.operators.base import Operator, Size, shape_of


class Matrix(Operator):
    """y = matrix @ x.ravel(), for a real image x and a real or complex matrix [m, n]."""

    kind = "matrix"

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
        checks.require(arrays["energy"] > 0, "matrix is all zeros")

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(images, [-1, self.pixels])
        return tf.matmul(rows, self.arrays["matrix"], transpose_b=True)

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return tf.reshape(y @ self.arrays["matrix"], [-1, *self.image_shape])

    def _factor(self) -> dict[str, tf.Tensor]:
        return spectra.factor(self.arrays["matrix"])

    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        arrays = self.factored.arrays
        return spectra.invert_factored(arrays["basis"], arrays["eigenvalues"], y, ridge)

    def stored_arrays(self) -> dict[str, np.ndarray]:
        matrix = self.arrays["matrix"].numpy()
        return {"matrix": matrix[0::2] + 1j * matrix[1::2] if self.is_complex else matrix}
