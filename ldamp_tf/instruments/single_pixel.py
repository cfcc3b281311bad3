"""Single-pixel cameras that show Hadamard patterns."""

import functools
import math
from typing import Any

import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.indices import from_zero
from ldamp_tf.instruments.layouts import arrange
from ldamp_tf.operators import Hadamard, Operator, hadamard

MANY_FRAMES = 32  # An axis this long could as well run over the patterns.
TABLE_BYTES = 40  # For each pattern, while an order is sorted.


def interpret(instrument: Description, y: np.ndarray | None) -> tuple[Any, Operator]:
    padded = tuple(hadamard.next_power(side) for side in instrument.plane)
    size = math.prod(padded)
    limits.check_bytes(size * TABLE_BYTES, "the order of patterns", "choose a smaller `shape`")
    patterns = _patterns(instrument, padded)
    kind = "signed"
    if y is not None:
        y, kind = _by_pattern(instrument, np.squeeze(y).astype(np.float64), patterns)
        patterns = patterns[: y.shape[-1]]
    elif isinstance(instrument.hadamard, str) and instrument.patterns is None:
        raise InputError(f"`hadamard={instrument.hadamard}` needs `patterns`, the count shown")
    if not isinstance(instrument.hadamard, str):
        tell = functools.partial(_first_row_number, y, padded)
        listed = from_zero(instrument.hadamard.ravel(), size, "hadamard", tell)
        patterns = listed[: len(patterns)]
    if y is not None and kind == "binary":
        y, patterns = _signed(y, patterns)
    return y, Hadamard(patterns, instrument.plane, _permutation(instrument, padded))


def _patterns(instrument: Description, padded: tuple[int, ...]) -> np.ndarray:
    """Rows of the natural Hadamard matrix, in the order shown."""
    if not isinstance(instrument.hadamard, str):
        return instrument.hadamard.ravel()[: instrument.patterns]
    if instrument.hadamard == "natural":
        return np.arange(math.prod(padded))[: instrument.patterns]
    if instrument.hadamard == "sequency":
        return hadamard.sequency_order(math.prod(padded))[: instrument.patterns]
    return hadamard.coarse_to_fine(padded)[: instrument.patterns]


def _permutation(instrument: Description, padded: tuple[int, ...]) -> np.ndarray | None:
    size = math.prod(padded)
    columnwise = np.arange(size).reshape(padded).ravel(order="F")
    if instrument.permutation is None:
        return columnwise if instrument.order == "F" else None
    permutation = from_zero(instrument.permutation.ravel(), size, "permutation")
    if not np.array_equal(np.sort(permutation), np.arange(size)):
        raise InputError(f"`permutation` must name each of {size} pixels once")
    return columnwise[permutation] if instrument.order == "F" else permutation


def _first_row_number(
    y: np.ndarray | None, padded: tuple[int, ...], listed: np.ndarray
) -> int | None:
    """0 or 1. The all-on pattern gives the largest reading, and coarse ones give large ones."""
    if y is None:
        return None
    y = y.reshape(-1, y.shape[-1])
    sizes = np.abs(y - np.nanmedian(y, -1, keepdims=True)).mean(0)
    known = np.isfinite(sizes)
    sizes, listed = sizes[known], listed[: len(known)][known]
    if 1 in listed:
        return int(listed[sizes.argmax()] == 1)
    ranks = np.argsort(hadamard.coarse_to_fine(padded))
    order = np.argsort(-sizes)
    trends = [np.corrcoef(ranks[listed[order] - first], np.arange(len(order))) for first in (0, 1)]
    lead = (trends[1][0, 1] - trends[0][0, 1]) * math.sqrt(len(order))  # In standard errors.
    return int(lead > 0) if abs(lead) > 3 else None


def _by_pattern(
    instrument: Description, y: np.ndarray, patterns: np.ndarray
) -> tuple[np.ndarray, str]:
    """One reading for each pattern, along the last axis, and the kind of the readings."""
    if y.ndim == 2 and 2 in y.shape and instrument.readings in (None, "differential"):
        interleaved = (y if y.shape[1] == 2 else y.T).ravel()
        y = interleaved if instrument.readings or _kind(interleaved) == "differential" else y
    y = arrange(y, (_series_length(instrument, y.shape, len(patterns)),), instrument.is_colour)
    kind = instrument.readings or _kind(y)
    if kind != "signed" and not instrument.readings:
        note(f"the readings look {kind}, and are taken so; see `readings`")
    if kind == "differential":
        if y.shape[-1] % 2:
            raise InputError(f"differential readings come in pairs, but y has {y.shape[-1]}")
        y = y[..., 0::2] - y[..., 1::2]
    _check_count(instrument, y.shape[-1], patterns)
    return y, kind


def _series_length(instrument: Description, shape: tuple[int, ...], shown: int) -> int:
    """Of the axis that runs over the patterns. Others hold frames, colours or wavelengths."""
    is_counted = instrument.patterns or not isinstance(instrument.hadamard, str)
    if is_counted and (counted := [size for size in (shown, 2 * shown) if size in shape]):
        return counted[0]
    possible = [size for size in shape if size <= 2 * shown] or [*shape, 1][:1]
    if "y" in instrument.transpose and shape[-1:] and shape[-1] >= MANY_FRAMES:
        return shape[-1]
    if len(rivals := {size for size in possible if size >= MANY_FRAMES}) > 1:
        note(f"y is {shape}, and is read as series of {max(rivals)} readings; see `patterns`")
    return max(possible)


def _check_count(instrument: Description, readings: int, patterns: np.ndarray) -> None:
    """A series may stop before the order ends, unless `patterns` says how long it is."""
    if readings > len(patterns) or instrument.patterns not in (None, readings):
        raise InputError(
            f"y has {readings} readings for {len(patterns)} patterns; check `shape` and `patterns`"
        )
    is_listed = not isinstance(instrument.hadamard, str)
    is_one_over = len(patterns) - 1 in (readings, math.prod(instrument.plane))
    if is_listed and is_one_over and readings < len(patterns) and patterns[0] == 0:
        raise InputError(
            f"`hadamard` lists {len(patterns)} rows for {readings} readings; remove its first line "
            f"if that is pandas' header, or give `patterns={readings}` if the series stopped early"
        )


def _signed(y: np.ndarray, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Readings of 0/1 patterns, as patterns of ±1 would give them."""
    is_all_on = patterns == 0
    total = 2 * np.nanmean(y[..., ~is_all_on], -1, keepdims=True)  # Each lights half of the scene.
    if not is_all_on.any():
        return np.concatenate([total, 2 * y - total], -1), np.concatenate([[0], patterns])
    measured = np.ma.masked_invalid(y[..., is_all_on]).mean(-1, keepdims=True)
    return 2 * y - measured.filled(total), patterns


def _kind(y: np.ndarray) -> str:
    """A pattern and its inverse add up to the whole scene, and light is never negative."""
    if np.mean(y < 0) > 0.05:
        return "signed"
    if y.shape[-1] % 2 == 0 and y.shape[-1] > 4:
        first, second = y[..., 0::2], y[..., 1::2]
        sums, differences = (np.nanstd(first + sign * second, -1).mean() for sign in (1, -1))
        if sums < 0.5 * differences:
            return "differential"
    return "binary"
