"""A matrix, set up once for all the problems that share it."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from asista_tf.exact.factors import eigenvectors, real_form
from asista_tf.unfolded.problem import Lasso
from ldamp_tf.linalg.spectra import Spectrum


class Dense(tf.linalg.LinearOperatorFullMatrix):
    """Multiplies a batch of rows in one matrix product. `eigenvalues` is for orthogonal rows."""

    def __init__(self, matrix: tf.Tensor, eigenvalues: tf.Tensor | None = None) -> None:
        super().__init__(matrix)
        self.eigenvalues = eigenvalues

    @property
    def spectrum(self) -> Spectrum:
        return Spectrum(self.eigenvalues, tf.ones_like(self.eigenvalues))

    def least_squares(self, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        return self._matvec(y / (self.eigenvalues + ridge), adjoint=True)

    def _matvec(self, x: tf.Tensor, adjoint: bool = False) -> tf.Tensor:
        return tf.matmul(x, self._matrix, transpose_b=not adjoint)


class Reduced(NamedTuple):
    """The same problems with orthogonal rows, ‖A‖ = 1 and y near 1. Its x is in `unit`s."""

    problem: Lasso
    y: tf.Tensor
    unit: tf.Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class Dictionary:
    """A real float64 matrix A = norm · basis · rows, where the rows are orthogonal.

    That is the cached factor: an ADMM step costs two products with `rows`, whatever its ρ.
    """

    matrix: tf.Tensor
    basis: tf.Tensor
    rows: tf.Tensor
    norm: tf.Tensor
    nonnegative: bool = False
    pairs: bool = False

    def problem(self, lam: float | tf.Tensor) -> Lasso:
        return Lasso(Dense(self.matrix), lam, self.norm**2, self.nonnegative, self.pairs)

    def reduce(self, y: tf.Tensor, lam: float | tf.Tensor, dtype: tf.DType = tf.float32) -> Reduced:
        y = tf.cast(y, tf.float64) @ self.basis
        peak = tf.stop_gradient(tf.reduce_max(tf.abs(y), 1, keepdims=True))
        peak = tf.where(peak > 0, peak, 1)
        rows = tf.cast(self.rows, dtype)
        # Any λ above ‖Aᵀy‖∞ gives zero, so the cap changes nothing but keeps float32 finite.
        lams = tf.cast(tf.minimum(lam / (peak * self.norm), 1e6), dtype)
        operator = Dense(rows, tf.reduce_sum(tf.square(rows), 1))
        problem = Lasso(operator, lams, 1.0, self.nonnegative, self.pairs)
        return Reduced(problem, tf.cast(y / peak, dtype), peak / self.norm)


def factorise(matrix: np.ndarray, nonnegative: bool = False) -> Dictionary:
    """A complex matrix has complex solutions, unless they are to be non-negative."""
    pairs = np.iscomplexobj(matrix) and not nonnegative
    real = real_form(matrix, pairs)
    size = np.abs(real).max() or 1
    scaled = real / size
    if len(real) <= real.shape[1]:
        basis = eigenvectors(scaled @ scaled.T)[1]
    else:
        basis = np.linalg.svd(scaled, full_matrices=False).U
    rows = basis.T @ scaled
    norm = np.linalg.norm(rows, axis=1).max() or 1.0
    double = functools.partial(tf.constant, dtype=tf.float64)
    return Dictionary(
        double(real), double(basis), double(rows / norm), double(norm * size), nonnegative, pairs
    )
