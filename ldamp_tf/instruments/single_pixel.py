"""Single-pixel cameras that show Hadamard patterns."""

import math
from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments.description import Instrument
from ldamp_tf.instruments.layouts import arrange
from ldamp_tf.operators import Hadamard, Operator, hadamard

READINGS = ("signed", "binary", "differential")


def interpret(instrument: Instrument, y: np.ndarray | None) -> tuple[Any, Operator]:
    padded = tuple(hadamard.next_power(side) for side in instrument.plane)
    patterns = _patterns(instrument, padded)
    if y is None:
        if isinstance(instrument.hadamard, str) and instrument.patterns is None:
            raise InputError(f"--hadamard={instrument.hadamard} needs --patterns, the count shown")
    else:
        y, patterns = _signed(instrument, np.squeeze(y).astype(np.float64), patterns)
    permutation = None if instrument.permutation is None else instrument.permutation.ravel()
    if instrument.order == "F":
        columnwise = np.arange(math.prod(padded)).reshape(padded).ravel(order="F")
        if permutation is not None:
            Hadamard(patterns, instrument.plane, permutation)  # It checks the permutation.
        permutation = columnwise if permutation is None else columnwise[permutation.astype(int)]
    return y, Hadamard(patterns, instrument.plane, permutation)


def _patterns(instrument: Instrument, padded: tuple[int, ...]) -> np.ndarray:
    """Rows of the natural Hadamard matrix, in the order shown."""
    if not isinstance(instrument.hadamard, str):
        return instrument.hadamard.ravel()[: instrument.patterns]
    if instrument.hadamard == "natural":
        return np.arange(math.prod(padded))[: instrument.patterns]
    if instrument.hadamard == "sequency":
        return hadamard.sequency_order(math.prod(padded))[: instrument.patterns]
    return hadamard.coarse_to_fine(padded)[: instrument.patterns]


def _signed(
    instrument: Instrument, y: np.ndarray, patterns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The readings as patterns of ±1 would give them. A series may stop before the order ends."""
    if instrument.readings not in (None, *READINGS):
        raise InputError(f"--readings is {instrument.readings!r}; expected {', '.join(READINGS)}")
    if y.ndim == 2 and 2 in y.shape and instrument.readings in (None, "differential"):
        interleaved = (y if y.shape[1] == 2 else y.T).ravel()
        y = interleaved if instrument.readings or _kind(interleaved) == "differential" else y
    y = arrange(y, (max(y.shape, default=1),), instrument.is_colour)
    kind = instrument.readings or _kind(y)
    if kind != "signed" and not instrument.readings:
        note(f"the readings look {kind}, and are taken so; see --readings")
    if kind == "differential":
        if y.shape[-1] % 2:
            raise InputError(f"differential readings come in pairs, but y has {y.shape[-1]}")
        y = y[..., 0::2] - y[..., 1::2]
    if y.shape[-1] > len(patterns):
        raise InputError(
            f"y has {y.shape[-1]} readings for {len(patterns)} patterns; check --shape"
        )
    patterns = patterns[: y.shape[-1]]
    if kind != "binary":
        return y, patterns
    if 0 in patterns:
        return 2 * y - y[..., patterns == 0].mean(-1, keepdims=True), patterns
    total = 2 * y.mean(-1, keepdims=True)  # Each pattern lights half of the scene.
    return np.concatenate([total, 2 * y - total], -1), np.concatenate([[0], patterns])


def _kind(y: np.ndarray) -> str:
    """A pattern and its inverse add up to the whole scene, and light is never negative."""
    if np.mean(y < 0) > 0.05:
        return "signed"
    if y.shape[-1] % 2 == 0 and y.shape[-1] > 4:
        first, second = y[..., 0::2], y[..., 1::2]
        if np.std(first + second, axis=-1).mean() < 0.5 * np.std(first - second, axis=-1).mean():
            return "differential"
    return "binary"
