"""Single-pixel readings that were saved as a table of the image's coefficients."""

from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError
from ldamp_tf.instruments import haar_tables
from ldamp_tf.instruments.description import Description
from ldamp_tf.operators import Fourier, Haar, Hadamard, Operator, hadamard

PHASE_STEPS = (3, 4)
MOST_CHANCE_ZEROS = 0.05  # In a table of whole counts, so many may be zero and yet measured.


def interpret(instrument: Description, y: np.ndarray | None) -> tuple[Any, Operator]:
    if y is None:
        raise InputError("a table shows what was measured; save it first, and give `measurements`")
    basis, y = instrument.coefficients, np.squeeze(y)
    y = y.astype(complex if np.iscomplexobj(y) else float)
    if np.iscomplexobj(y) and basis != "fourier":
        raise InputError(f"y is complex, but `coefficients={basis}` are real")
    is_stepped = basis == "fourier" and not np.iscomplexobj(y)
    tables = _as_tables(_steps_first(y) if is_stepped else y[None], instrument)
    if basis == "haar" and np.nan_to_num(tables).any():
        tables = haar_tables.standard(tables[0])[None]
    is_read = np.isfinite(tables) & (tables != 0)
    mask = is_read.any((0, 1))
    if not mask.any():
        raise InputError("y holds only zeros or NaN, which mark what was not measured")
    if np.mean(~mask) < MOST_CHANCE_ZEROS:
        mask = np.isfinite(tables).any((0, 1))
    tables = np.where(mask, tables, np.nan)
    read = {"fourier": _fourier, "haar": _haar}.get(str(basis), _walsh)
    rows, operator = read(_spectra(tables) if is_stepped else tables[0], instrument)
    rows = rows.reshape(-1, *[3] * instrument.is_colour, operator.samples)
    return rows[0] if len(rows) == 1 else rows, operator


def _steps_first(y: np.ndarray) -> np.ndarray:
    axes = [axis for axis in (-1, 0) if y.ndim > 2 and y.shape[axis] in PHASE_STEPS]
    if not axes:
        raise InputError(
            f"y is real, of shape {y.shape}; `coefficients=fourier` expects complex numbers, or "
            "a first or last axis of three or four phase steps"
        )
    return np.moveaxis(y, axes[0], 0)


def _as_tables(y: np.ndarray, instrument: Description) -> np.ndarray:
    """[steps, ...] → [steps, frames and colours, H, W]. A small table is the coarse corner."""
    sides = y.shape[1:]
    if len(sides) not in (2, 3) or (instrument.is_colour and (len(sides) < 3 or 3 not in sides)):
        wanted = "three tables" if instrument.is_colour else "a table [H, W], or a stack of them"
        raise InputError(f"y has shape {sides}; `coefficients` expects {wanted}")
    if len(sides) == 3:
        plane = instrument.plane if instrument.shape else None
        is_trailing = sides[:2] == plane or (sides[0] == sides[1] or sides[2] < min(sides[:2]))
        y = np.moveaxis(y, -1, 1) if is_trailing and plane != sides[1:] != sides[:2] else y
    y = y.reshape(len(y), -1, *y.shape[-2:])
    if not instrument.shape or instrument.plane == y.shape[2:]:
        return y
    extra = np.subtract(instrument.plane, y.shape[2:])
    if extra.min() < 0 or instrument.coefficients not in ("walsh", "haar"):
        raise InputError(f"the table is {y.shape[2:]}, but `shape` is {instrument.plane}")
    return np.pad(y, [(0, 0), (0, 0), *((0, size) for size in extra)], constant_values=np.nan)


def _spectra(steps: np.ndarray) -> np.ndarray:
    """Step k showed (1 + cos(2π (u·row / H + v·column / W) + 2π k / steps)) / 2."""
    turns = np.exp(2j * np.pi * np.arange(len(steps)) / len(steps))
    return np.tensordot(turns, steps, 1) * 4 / len(steps)


def _fourier(spectra: np.ndarray, instrument: Description) -> tuple[np.ndarray, Operator]:
    height, width = spectra.shape[1:]
    is_centred = instrument.centered
    if is_centred is None:  # No frequency holds more light than zero does.
        sizes = np.abs(np.nan_to_num(spectra)).sum(0)
        is_centred = (
            np.roll(sizes, (1, 1), (0, 1))[:3, :3].sum()
            < sizes[height // 2 - 1 : height // 2 + 2, width // 2 - 1 : width // 2 + 2].sum()
        )
    spectra = np.fft.ifftshift(spectra, (1, 2)) if is_centred else spectra
    mask = np.isfinite(spectra).any(0)
    return spectra[:, mask] / np.sqrt(height * width), Fourier(mask, real=True)


def _haar(tables: np.ndarray, _: Description) -> tuple[np.ndarray, Operator]:
    mask = np.isfinite(tables).any(0)
    return tables[:, mask], Haar(mask)


def _walsh(tables: np.ndarray, instrument: Description) -> tuple[np.ndarray, Operator]:
    height, width = shape = tables.shape[1:]
    if any(side != hadamard.next_power(side) for side in shape):
        raise InputError(f"the table is {shape}; give `shape`, with sides that are powers of two")
    if instrument.coefficients == "walsh":
        down, across = map(hadamard.sign_changes, shape)
        tables = tables[:, down][:, :, across]
    tables, order = tables.reshape(-1, height * width), hadamard.coarse_to_fine(shape)
    patterns = order[np.isfinite(tables).any(0)[order]]
    return tables[:, patterns], Hadamard(patterns, shape)
