"""Bands or frames that are recovered together."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError
from ldamp_tf.instruments.description import Description
from ldamp_tf.operators import Bands, Film, Operator

type Reader = Callable[[Any, np.ndarray | None], tuple[Any, Operator]]


def interpret(read: Reader, instrument: Description, y: np.ndarray | None) -> tuple[Any, Operator]:
    """`read` interprets the instrument as it would without `joint`."""
    if frames := _frames(instrument):
        return _film(read, frames, y)
    if y is None:
        raise InputError("y says how many bands `joint` has; save it, and give `measurements`")
    y, grey = read(instrument, y)
    bands = Bands(grey, np.size(y) // grey.samples)
    return _completed(np.asarray(y)), bands.replace(detector=grey.detector)


def _frames(instrument: Description) -> list[Description]:
    """One description for each frame, if each has its own patterns."""
    matrix, rows = instrument.matrix, instrument.hadamard
    if (
        np.ndim(matrix) == 3
        and not instrument.block
        and matrix.shape[2] == np.prod(instrument.plane)
    ):
        return [copy.replace(instrument, matrix=own) for own in matrix]
    if np.ndim(rows) == 2 and min(rows.shape) > 1:
        rows = rows.T if rows.shape[0] > rows.shape[1] else rows
        return [copy.replace(instrument, hadamard=own) for own in rows]
    return []


def _film(read: Reader, frames: list[Description], y: np.ndarray | None) -> tuple[Any, Operator]:
    series: Any = [None] * len(frames)
    if y is not None:
        if y.ndim != 2 or len(frames) not in y.shape:
            raise InputError(f"y has shape {y.shape}, but the patterns are of {len(frames)} frames")
        series = y if len(y) == len(frames) else y.T
    rows, parts = zip(*map(read, frames, series, strict=True), strict=True)
    film = Film(parts).replace(detector=parts[0].detector)
    return None if y is None else np.stack(rows), film


def _completed(y: np.ndarray) -> np.ndarray:
    """The other bands foretell a reading that only some lack. Mixing would spread its gap."""
    table = y.reshape(len(y), -1)
    is_missing = np.isnan(table)
    is_partial, whole = is_missing.any(0) & ~is_missing.all(0), table[:, ~is_missing.any(0)]
    if not is_partial.any():
        return y
    if whole.shape[1] < len(table):
        raise InputError("too few patterns have a reading in every band for `joint`")
    table, covariance = table.copy(), whole @ whole.conj().T
    for place in np.flatnonzero(is_partial):
        lost, seen = is_missing[:, place], ~is_missing[:, place]
        weights = np.linalg.lstsq(covariance[seen][:, seen], table[seen, place])[0]
        table[lost, place] = covariance[lost][:, seen] @ weights
    return table.reshape(y.shape)
