"""Real forms and orthogonal factors of a matrix."""

from typing import Any

import numpy as np
import scipy.sparse

RANK_TOLERANCE = 1e-14


def real_form(matrix: Any, pairs: bool) -> Any:
    """The float64 matrix that acts on (real, imaginary) neighbours as a complex one does."""
    if not np.iscomplexobj(matrix):
        return matrix.astype(np.float64, copy=False)
    kron = scipy.sparse.kron if scipy.sparse.issparse(matrix) else np.kron
    one, turn = np.eye(2)[:, : 1 + pairs], np.array([[0.0, -1.0], [1.0, 0.0]])[:, : 1 + pairs]
    return kron(matrix.real, one) + kron(matrix.imag, turn)


def real_rows(y: Any, is_complex: bool) -> np.ndarray:
    return np.ascontiguousarray(y, np.complex128 if is_complex else np.float64).view(np.float64)


def eigenvectors(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues above rounding, and their vectors as columns."""
    values, vectors = np.linalg.eigh(gram)
    kept = values >= RANK_TOLERANCE * values[-1]
    return values[kept], vectors[:, kept]
