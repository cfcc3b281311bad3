"""The eigenvalues of AAᵀ, and solving with AAᵀ + ridge by a factor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg.batches import times_rows
from ldamp_tf.linalg.probes import signs

Gram = Callable[[tf.Tensor], tf.Tensor]

LANCZOS_STEPS = 14
RANK_TOLERANCE = 1e-10  # Weaker directions drown in the rounding of float32 products.


class Spectrum(NamedTuple):
    """Eigenvalues and how often each occurs, so that tr f(AAᵀ) = Σ counts · f(eigenvalues)."""

    eigenvalues: tf.Tensor
    counts: tf.Tensor


def lanczos(gram: Gram, size: int | tf.Tensor) -> Spectrum:
    """Gauss quadrature for the spectrum, from one fixed probe (Golub and Meurant 1994)."""
    count = tf.cast(size, tf.float32)
    first = signs([1, size], 0) / tf.sqrt(count)

    def step(before: tuple[tf.Tensor, ...], _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        previous, vector, _, beta = before
        product = tf.ensure_shape(gram(vector), first.shape) - beta * previous
        alpha = tf.reduce_sum(product * vector)
        product -= alpha * vector
        beta = tf.sqrt(tf.reduce_sum(product**2))
        return vector, tf.math.divide_no_nan(product, beta), alpha, beta

    # As a loop, since a graph that takes any size would hold every step.
    *_, alphas, betas = tf.scan(step, tf.range(LANCZOS_STEPS), (0 * first, first, 0.0, 0.0))
    lower = tf.linalg.diag(alphas) + tf.linalg.diag(betas[:-1], k=-1)
    eigenvalues, vectors = tf.linalg.eigh(lower)
    return Spectrum(tf.maximum(eigenvalues, 0), count * tf.square(vectors[0]))


def flat_or_lanczos(gram: Gram, size: int | tf.Tensor) -> Spectrum:
    """One eigenvalue where the rows turn out orthogonal, which makes every solve a division."""
    probe = signs([1, size], 0)
    product = gram(probe)
    level = tf.reduce_mean(product * probe)
    if tf.is_symbolic_tensor(level) or np.abs(product - level * probe).max() > 1e-4 * level:
        return lanczos(gram, size)
    return Spectrum(level[None], tf.cast([size], tf.float32))


def factor(matrix: tf.Tensor) -> dict[str, tf.Tensor]:
    """AAᵀ = U diag(λ) Uᵀ in float64, from the smaller Gram matrix. The last λ is the null space."""
    matrix = tf.cast(matrix, tf.float64)
    rows, columns = tf.shape(matrix)[-2], tf.shape(matrix)[-1]

    def wide() -> tuple[tf.Tensor, tf.Tensor]:
        return _gram_eigenpairs(matrix)

    def tall() -> tuple[tf.Tensor, tf.Tensor]:
        values, right = _gram_eigenpairs(tf.linalg.matrix_transpose(matrix))
        return values, tf.math.l2_normalize(matrix @ right, axis=-2, epsilon=1e-300)

    values, basis = tf.cond(rows <= columns, wide, tall)
    kept = tf.cast(values > RANK_TOLERANCE * tf.reduce_max(values), tf.float64)
    nullity = tf.cast(rows, tf.float64) - tf.reduce_sum(kept, -1, keepdims=True)
    parts = {
        "basis": basis * kept[..., None, :],
        "eigenvalues": tf.concat([values * kept, 0 * nullity], -1),
        "counts": tf.concat([kept, nullity], -1),
    }
    return {name: tf.cast(part, tf.float32) for name, part in parts.items()}


def _gram_eigenpairs(matrix: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    if tf.is_symbolic_tensor(matrix):
        return tuple(tf.linalg.eigh(tf.matmul(matrix, matrix, transpose_b=True)))
    rows = np.asarray(matrix)  # LAPACK is many times faster than TensorFlow's own routine.
    return tuple(map(tf.constant, np.linalg.eigh(rows @ rows.mT)))


def invert_factored(
    basis: tf.Tensor, eigenvalues: tf.Tensor, y: tf.Tensor, ridge: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """(AAᵀ + ridge)⁻¹ y from `factor`, and 1 / (λ + ridge), which stays finite where λ = 0."""
    # Aᵀ erases the null space anyway, and a large gain there would magnify the rounding.
    typical = tf.reduce_mean(eigenvalues) + 1e-30
    gains = 1 / (tf.where(eigenvalues > 0, eigenvalues, typical) + ridge)
    inside = y @ basis
    weighted = inside * (gains[..., :-1] - gains[..., -1:])
    return times_rows(basis, weighted) + y * gains[..., -1:], gains
