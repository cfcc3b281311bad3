"""Reading and checking a matrix and its right-hand sides. Importing this loads no TensorFlow."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from ldamp_tf.core import limits
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, check_finite, note
from ldamp_tf.files import arrays

WORK_VECTORS = 8


def read_matrix(spec: PathLike) -> Any:
    """An array, or the sparse matrix of a file from `scipy.sparse.save_npz`."""
    path, _ = arrays.split_name(spec)
    if path.suffix.lower() == ".npz":
        with arrays.open_arrays(path) as entries:
            if "" in entries:  # Any other .npz names its arrays.
                matrix = checked_matrix(scipy.sparse.load_npz(path))
                if hasattr(matrix, "check_format"):
                    matrix.check_format(full_check=True)
                check_finite(matrix.data, path)
                return matrix
    return checked_matrix(arrays.read_array(spec, lambda shape: len(shape) == 2 and min(shape) > 1))


def read_targets(spec: PathLike, matrix: Any) -> np.ndarray:
    """Y as [k, m] or [m]. It may be stored as [m, k], where only that fits."""
    height = matrix.shape[0]
    targets = arrays.read_array(spec, lambda shape: height in shape and shape != matrix.shape)
    if targets.ndim == 2 and targets.shape[1] != height == len(targets):
        note(f"{spec} is {targets.shape}, so each of its columns is read as one right-hand side")
        return targets.T
    return targets


def checked_matrix(matrix: Any) -> Any:
    """An array, a sparse matrix or a SciPy operator. Its values are not looked at yet."""
    if hasattr(matrix, "range_dimension"):
        matrix = _from_tensorflow(matrix)
    elif hasattr(matrix, "matvec"):
        matrix = aslinearoperator(matrix)
    elif not scipy.sparse.issparse(matrix):
        matrix = np.asarray(matrix)
    if len(matrix.shape) != 2 or 0 in matrix.shape or matrix.dtype.kind not in "buifc":
        raise InputError(f"the matrix holds {matrix.dtype} {matrix.shape}; expected numbers [m, n]")
    if not isinstance(matrix, np.ndarray):
        limits.check_array([max(matrix.shape), WORK_VECTORS], float, "the work on a matrix")
    elif matrix.dtype != float:
        limits.check_array(matrix.shape, np.result_type(matrix, float), "the matrix")
    return matrix


def dense_matrix(matrix: Any) -> np.ndarray:
    """The matrix as a finite array, which is what a learned model holds."""
    matrix = checked_matrix(matrix)
    limits.check_array(matrix.shape, np.result_type(matrix.dtype, float), "the matrix")
    if isinstance(matrix, LinearOperator):
        matrix = matrix.rmatmat(np.eye(matrix.shape[0])).conj().T
    matrix = matrix.toarray() if scipy.sparse.issparse(matrix) else matrix
    check_finite(matrix, "the matrix")
    return matrix


def checked_rows(targets: Any, shape: tuple[int, int]) -> np.ndarray:
    """[k, m] from [k, m], [m] or a column [m, 1]."""
    targets = targets.toarray() if scipy.sparse.issparse(targets) else np.asarray(targets)
    rows = np.atleast_2d(targets.T if is_column(targets, shape) else targets)
    if targets.ndim not in (1, 2) or rows.shape[1] != shape[0] or rows.dtype.kind not in "buifc":
        raise InputError(
            f"Y holds {targets.dtype} {targets.shape}, but the matrix is {shape}; "
            f"expected rows of {shape[0]} numbers"
        )
    with np.errstate(all="ignore"):
        bad = np.flatnonzero(~np.isfinite(rows @ np.full(shape[0], 0.5 / shape[0], np.float32)))
    if bad.size:
        raise InputError(
            f"Y holds NaN or infinity in {bad.size} row(s), first in row {bad[0]}; drop them"
        )
    return rows


def is_column(targets: Any, shape: tuple[int, int]) -> bool:
    return shape[0] > 1 and np.shape(targets) == (shape[0], 1)


def amounts(values: Any, name: str, count: int, of: str = "") -> np.ndarray:
    """[count] finite numbers of at least 0, from as many or from one."""
    array = np.asarray(values)
    if array.dtype.kind not in "buif" or array.shape not in ((), (count,), (count, 1)):
        raise InputError(
            f"`{name}` holds {array.dtype} {array.shape}; expected a number"
            + (f", or one for each of the {count} {of}" if of else "")
        )
    array = array.astype(float).ravel()
    if (bad := array[~(np.isfinite(array) & (array >= 0))]).size:
        raise InputError(f"`{name}` is {bad[0]}; expected a finite number of at least 0")
    return np.broadcast_to(array, count)


def check_lam(lam: float) -> None:
    if not 0 < lam < np.inf:
        raise InputError(f"`lam` is {lam}; expected a finite number above 0")


def check_share(value: float, name: str) -> None:
    if not 0 < value < 1:
        raise InputError(f"`{name}` is {value}; expected a number between 0 and 1")


def _from_tensorflow(operator: Any) -> LinearOperator:
    dtype = operator.dtype.as_numpy_dtype
    return LinearOperator(
        tuple(operator.shape),
        lambda x: np.asarray(operator.matvec(x.astype(dtype).reshape(1, -1))),
        lambda y: np.asarray(operator.matvec(y.astype(dtype).reshape(1, -1), adjoint=True)),
        dtype=dtype,
    )
