"""The operations that the solver is written in, on NumPy. `tensors` has the same on TensorFlow."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import (  # noqa: F401
    abs,
    argmax,
    flatnonzero,
    float32,
    float64,
    maximum,
    minimum,
    repeat,
    reshape,
    searchsorted,
    sign,
    size,
    sqrt,
    vecdot,
    where,
    zeros_like,
)
from scipy.linalg import blas

SYSTEM_VALUES = 2**15  # Gathered at a time, so that they stay in the cache.
FEW_ENTRIES = 32  # Up to here one call for many systems beats Cholesky's method on each.

constant = np.asarray
arange = np.arange


def cast(values: Any, dtype: Any) -> np.ndarray:
    return np.asarray(values, dtype)


def count(flags: np.ndarray) -> np.ndarray:
    """How many of each row's flags are set."""
    return flags.astype(np.float32) @ np.ones(flags.shape[1], np.float32)


def row_max(values: np.ndarray) -> np.ndarray:
    return values[np.arange(len(values)), values.argmax(1)]  # Twice as fast as `max`.


def take(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return values.take(indices, 0)


def put(values: np.ndarray, indices: np.ndarray, new: np.ndarray) -> np.ndarray:
    """May write into `values`."""
    values[indices] = new
    return values


def segment_min(values: np.ndarray, segments: np.ndarray, length: int) -> np.ndarray:
    least = np.full(length, np.inf)
    np.minimum.at(least, segments, values)
    return least


def loop(goes_on: Callable[..., Any], advance: Callable[..., Any], state: tuple[Any, ...]) -> Any:
    while goes_on(*state):
        state = advance(*state)
    return state


def solve_blocks(
    gram: np.ndarray, rows: np.ndarray, columns: np.ndarray, wanted: np.ndarray, damping: np.ndarray
) -> np.ndarray:
    """Solves each row's block of `gram`, plus `damping` on its diagonal, for its part of `wanted`.

    All but `gram` list the entries of all supports, row after row.
    """
    counts = np.bincount(rows)
    starts, found = np.cumsum(counts) - counts, np.empty_like(wanted)
    for entries in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        alike, most = starts[counts == entries, None], SYSTEM_VALUES // entries**2 + 1
        for first in range(0, len(alike), most):
            slots = alike[first : first + most] + np.arange(entries)
            own = columns[slots]
            systems = gram.take((own * len(gram))[:, :, None] + own[:, None], mode="clip")
            systems.reshape(len(own), -1)[:, :: entries + 1] += damping[slots]
            found[slots] = _solve_definite(systems, wanted[slots])
    return found


def _solve_definite(systems: np.ndarray, wanted: np.ndarray) -> Any:
    """SciPy's `posv` is a little faster, but holds the GIL and wakes a second pool of threads."""
    if wanted.shape[1] > FEW_ENTRIES:
        with contextlib.suppress(np.linalg.LinAlgError):
            uppers = np.linalg.cholesky(systems).mT
            return [
                blas.dtrsv(upper, blas.dtrsv(upper, own, trans=1))
                for upper, own in zip(uppers, wanted, strict=True)
            ]
    return np.linalg.solve(systems, wanted[..., None])[..., 0]
