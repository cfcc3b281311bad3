"""Reading and checking a matrix and its right-hand sides. Importing this loads no TensorFlow."""

import math
from typing import Any

import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, check_finite, note
from ldamp_tf.files.arrays import read_array


def read_matrix(spec: PathLike) -> np.ndarray:
    return checked_matrix(read_array(spec, lambda shape: len(shape) == 2 and min(shape) > 1))


def read_targets(spec: PathLike, matrix: np.ndarray) -> np.ndarray:
    """Y as [k, m] or [m]. It may be stored as [m, k], where only that fits."""
    targets = read_array(spec, lambda shape: len(matrix) in shape and shape != matrix.shape)
    if targets.ndim == 2 and targets.shape[1] != len(matrix) == len(targets):
        note(f"{spec} is {targets.shape}, so each of its columns is read as one right-hand side")
        return targets.T
    return targets


def checked_matrix(matrix: Any) -> np.ndarray:
    if hasattr(matrix, "toarray"):
        limits.check_array(matrix.shape, np.float64, "the matrix")
        matrix = matrix.toarray()
    matrix = np.asarray(matrix)
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "buifc":
        raise InputError(f"the matrix holds {matrix.dtype} {matrix.shape}; expected numbers [m, n]")
    limits.check_array(matrix.shape, np.result_type(matrix, float), "the matrix")
    check_finite(matrix, "the matrix")
    return matrix


def check_problem(targets: np.ndarray, matrix: np.ndarray, lam: float) -> None:
    check_lam(lam)
    if (
        targets.ndim not in (1, 2)
        or targets.shape[-1] != len(matrix)
        or targets.dtype.kind not in "buifc"
    ):
        raise InputError(
            f"Y holds {targets.dtype} {targets.shape}, but the matrix is {matrix.shape}; "
            f"expected rows of {len(matrix)} numbers"
        )
    bad = np.flatnonzero(~np.isfinite(np.atleast_2d(targets).sum(1)))
    if bad.size:
        raise InputError(
            f"Y holds NaN or infinity in {bad.size} row(s), first in row {bad[0]}; drop them"
        )


def check_lam(lam: float) -> None:
    if not 0 < lam < math.inf:
        raise InputError(f"lam is {lam}; expected a finite number above 0")
