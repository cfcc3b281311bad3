"""Instruments that a matrix describes: for the whole image, or for each block."""

import dataclasses
import math
from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments import kinds
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.indices import from_zero
from ldamp_tf.instruments.layouts import arrange
from ldamp_tf.likelihoods import Detector
from ldamp_tf.operators import Blocks, Matrix, Operator, per_channel
from ldamp_tf.operators.complex_images import declared, settled
from ldamp_tf.operators.measured import as_rows


def interpret(instrument: Description, y: np.ndarray | None) -> tuple[Any, Operator]:
    block = instrument.block
    tile: tuple[int, ...] = (block, block) if block else instrument.plane
    if instrument.is_colour and not block and 3 * math.prod(tile) in instrument.matrix.shape:
        tile = (*tile, 3)  # One matrix mixes the channels.
    elif instrument.is_colour and instrument.matrix.shape[::2] == (3, math.prod(tile)):
        greys = (
            dataclasses.replace(instrument, matrix=own, shape=instrument.plane)
            for own in instrument.matrix
        )
        joined = per_channel([interpret(grey, None)[1] for grey in greys])
        return None if y is None else arrange(y, joined.y_shape[1:], True, flips=True), joined
    matrix = _patterns(instrument, tile)

    detector = None
    if y is not None and not block and not np.iscomplexobj(y):
        y, matrix, detector = _as_shown(instrument, y, matrix)

    operator: Operator
    if block:
        operator = Blocks(matrix, instrument.plane, _positions(instrument, block))
    else:
        operator = Matrix(matrix, tile)
    if y is not None:
        y = arrange(y, operator.y_shape, instrument.is_colour and len(tile) == 2, flips=True)
    if instrument.real is not None:
        operator = declared(operator, instrument.real)
    elif y is not None and np.iscomplexobj(y) and not instrument.is_colour:
        operator = settled(operator, as_rows(y, operator)[0])
    return y, operator.replace(detector=detector) if detector else operator


def _as_shown(
    instrument: Description, y: np.ndarray, matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Detector | None]:
    """A micromirror device shows ±1 as 0/1, or as a pair, whichever form the file has."""
    y, count, kind = np.squeeze(y).astype(float), len(matrix), instrument.readings
    sample = matrix[:: len(matrix) // 16 + 1]
    low, high = sample.min(), sample.max()
    is_two_level = not np.iscomplexobj(matrix) and np.isin(sample, (low, high)).all()
    is_signed, is_binary = (is_two_level and high > 0 and low == at for at in (-float(high), 0))
    series = kinds.interleaved(y) if sorted(y.shape) == [2, count] else y
    if series.shape[-1:] == (2 * count,) and kind in (None, "differential"):
        kind = kind or (kinds.noted("differential") if kinds.are_pairs(series, False) else None)
    elif kind == "differential":
        raise InputError(f"y has shape {y.shape}, but {count} pairs make {2 * count} readings")
    if kind is None and is_signed and count in y.shape:
        all_on = next(iter(np.flatnonzero(matrix.min(1) > 0).tolist()), None)
        kind = kinds.find(np.moveaxis(y, y.shape.index(count), -1), matrix.shape[1], all_on, False)
    if is_binary and kind in ("signed", "differential"):
        matrix = 2 * matrix.astype(np.float32) - high
    if is_signed and kind == "binary":
        matrix = (matrix.astype(np.float32) + high) / 2
    if kind == "differential":
        return kinds.differences(series), matrix, Detector(readings=kind)
    return y, matrix, None


def _patterns(instrument: Description, tile: tuple[int, ...]) -> np.ndarray:
    """The matrix as [m, n], its pixels row by row. It may also be a stack of patterns."""
    matrix, pixels = instrument.matrix, math.prod(tile)
    if "matrix" in instrument.transpose:
        matrix = matrix.T
    if matrix.ndim == 3 and tile in (matrix.shape[1:], matrix.shape[:2]):
        patterns = matrix if matrix.shape[1:] == tile else np.moveaxis(matrix, -1, 0)
        return patterns.reshape(-1, pixels)
    if matrix.ndim != 2 or pixels not in matrix.shape:
        flag = "`block`" if instrument.block else "`shape`"
        raise InputError(
            f"the matrix has shape {matrix.shape}, but {flag} makes {pixels} pixels; "
            "one of its sides must be that long"
        )
    if matrix.shape == (pixels, pixels) and "matrix" not in instrument.transpose:
        note("the matrix is square, and each row is read as one pattern; see `transpose=matrix`")
    matrix = matrix if matrix.shape[1] == pixels else matrix.T
    if instrument.order == "F":
        return matrix[:, np.arange(pixels).reshape(tile, order="F").ravel()]
    return matrix


def _positions(instrument: Description, block: int) -> np.ndarray | None:
    if (positions := instrument.positions) is None:
        return None
    if positions.ndim != 2 or 2 not in positions.shape:
        raise InputError(
            f"`positions` has shape {positions.shape}; expected a row and column for each block"
        )
    grid = -(-np.array(instrument.plane) // block)
    return from_zero(positions if positions.shape[1] == 2 else positions.T, grid, "positions")
