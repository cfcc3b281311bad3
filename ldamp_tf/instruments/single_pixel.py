"""Single-pixel cameras that show Hadamard patterns."""

import functools
import math
from typing import Any

import numpy as np
from skimage.transform import resize_local_mean

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments import kinds
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.indices import from_zero
from ldamp_tf.instruments.layouts import arrange
from ldamp_tf.likelihoods import Detector
from ldamp_tf.operators import Hadamard, Operator, hadamard

MANY_FRAMES = 32  # An axis this long could as well run over the patterns.
ROUGHER = 1.2
CELLS = 8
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
    if y is not None and kind == "binary" and 0 not in patterns:
        y, patterns = np.insert(y, y.shape[-1], np.nan, -1), np.append(patterns, 0)
    operator = Hadamard(patterns, instrument.plane, _permutation(instrument, padded))
    if y is not None and kind == "binary":
        y = np.apply_along_axis(as_signed, -1, y, patterns == 0, operator)
    return y, operator if kind == "signed" else operator.replace(detector=Detector(readings=kind))


def _patterns(instrument: Description, padded: tuple[int, ...]) -> np.ndarray:
    """Rows of the natural Hadamard matrix, in the order shown."""
    if not isinstance(instrument.hadamard, str):
        return instrument.hadamard.ravel()[: instrument.patterns]
    is_turned = instrument.hadamard == "cake_cutting" and instrument.order == "F"
    order = hadamard.ORDERS[instrument.hadamard](padded[::-1] if is_turned else padded)
    return order[: instrument.patterns]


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
    all_on = int(patterns.argmin()) if patterns.min() <= 1 else None  # A list may count from 1.
    if (
        y.ndim == 2
        and 2 in y.shape
        and instrument.readings in (None, "differential")
        and not instrument.joint
    ):
        series = kinds.interleaved(y)
        y = series if instrument.readings or kinds.are_pairs(series, all_on == 0) else y
    y = arrange(y, (_series_length(instrument, y, len(patterns)),), instrument.is_colour)
    kind = instrument.readings
    if kind is None and y.shape[-1] == 2 * len(patterns):
        kind = kinds.noted("differential")
    elif kind is None:
        all_on = all_on if all_on is not None and all_on < y.shape[-1] else None
        may_be_pairs = instrument.patterns != y.shape[-1]
        kind = kinds.find(y, math.prod(instrument.plane), all_on, may_be_pairs)
    if kind == "differential":
        y = kinds.differences(y)
    _check_count(instrument, y.shape[-1], patterns)
    return y, kind


def _series_length(instrument: Description, y: np.ndarray, shown: int) -> int:
    """Of the axis that runs over the patterns. Others hold frames, colours or wavelengths."""
    shape = y.shape
    is_counted = instrument.patterns or not isinstance(instrument.hadamard, str)
    if is_counted and (counted := [size for size in (shown, 2 * shown) if size in shape]):
        return counted[0]
    possible = [size for size in shape if size <= 2 * shown] or [*shape, 1][:1]
    if "y" in instrument.transpose and shape[-1:] and shape[-1] >= MANY_FRAMES:
        return shape[-1]
    if len(rivals := {size for size in possible if size >= MANY_FRAMES}) > 1:
        # Neighbouring bands or frames read alike, and neighbouring patterns do not.
        steps = {size: np.nanmedian(np.abs(np.diff(y, axis=shape.index(size)))) for size in rivals}
        roughest = max(rivals, key=steps.__getitem__)
        length = roughest if steps[roughest] > ROUGHER * steps[max(rivals)] else max(rivals)
        note(f"y is {shape}, and is read as series of {length} readings; see `patterns`")
        return length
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


def as_signed(y: np.ndarray, is_all_on: np.ndarray, operator: Operator) -> np.ndarray:
    """One series of 0/1 readings, as patterns of ±1 would give them. A dark level stays."""
    known = kinds.unclipped(y)
    implied = 2 * np.nanmean(known[~is_all_on])  # Each of the others lights half of the scene.
    total = known[is_all_on].mean()
    if np.isnan(total) or _is_saturated(total, implied, np.where(is_all_on, np.nan, y), operator):
        total = implied
    return np.where(is_all_on, total, 2 * known - total)


def _is_saturated(total: float, implied: float, others: np.ndarray, operator: Operator) -> bool:
    """An all-on reading falls short by a dark level too, but that leaves no negative light."""
    if not implied / 2 < total < implied:
        return False
    if total <= np.nanmax(others) or np.log2(total + 1).is_integer():
        return True
    details = np.nan_to_num(2 * others - implied)
    picture = operator.back_project(details[None].astype(np.float32))[0, ..., 0].numpy()
    picture += 2 * total - implied
    doubt = 5 * CELLS * np.median(np.abs(details[len(details) // 2 :]))
    return bool(resize_local_mean(picture, (CELLS, CELLS)).min() < -doubt)
