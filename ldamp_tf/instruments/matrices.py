"""Instruments that a matrix describes: for the whole image, or for each block."""

import dataclasses
import math
from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.indices import from_zero
from ldamp_tf.instruments.layouts import arrange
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
    return y, operator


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
