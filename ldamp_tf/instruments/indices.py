"""Lists that count from 0, as Python's do, or from 1, as MATLAB's do."""

from collections.abc import Callable

import numpy as np

from ldamp_tf.core.errors import InputError, note


def from_zero(
    indices: np.ndarray,
    bound: int | np.ndarray,
    name: str,
    readings_tell: Callable[[np.ndarray], int | None] = lambda indices: None,
) -> np.ndarray:
    """A 0 in the list settles it, and so does the bound itself. Else the readings may."""
    if indices.dtype.kind not in "uif" or (indices % 1).any():
        raise InputError(f"`{name}` must hold whole numbers")
    indices = indices.astype(np.int64)
    if indices.min() <= 0 or (indices > bound).any():
        return indices
    first = 1 if (indices == bound).any() else readings_tell(indices)
    if first is None:
        note(f"`{name}` holds no 0, but is read as counted from 0; subtract 1 if it counts from 1")
    elif first == 1:
        note(f"`{name}` counts from 1, and is read so")
    return indices - (first or 0)
