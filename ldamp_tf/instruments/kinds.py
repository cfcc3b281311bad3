"""The kinds of a single-pixel camera's readings: of ±1 patterns, of 0/1 patterns, or in pairs.

Readings run along the last axis. Frames share one kind, which the liveliest of them decides.
"""

import numpy as np

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.likelihoods import outliers

SURE, UNSURE = 4.0, 3.2  # In standard errors.
GROUPS = (12, 48, 192, None)  # Of the strongest pairs.
CHUNK = 64
LEAST_LEVEL = 0.1  # A scene's mean over its contrast.


def find(y: np.ndarray, pixels: int, all_on: int | None, may_be_pairs: bool) -> str:
    """`all_on` is the place of the pattern that lights the whole scene, if one does."""
    series = _liveliest(y)
    if min(np.mean(series < 0), np.mean(series > 0)) > 0.05:
        return "signed"
    if may_be_pairs and are_pairs(y, all_on == 0):
        return noted("differential")
    # An offset on ±1 readings and a dark level on 0/1 ones look alike. The smaller is likelier.
    others = series if all_on is None else np.delete(series, all_on)
    level = np.nanmean(others) if others.size else 0
    if all_on is None or np.isnan(series[all_on]):
        reach = LEAST_LEVEL * np.sqrt(pixels) * np.nanstd(others)
    else:
        reach = abs(series[all_on] - level)
    return "signed" if abs(level) <= reach / 2 else noted("binary")


def noted(kind: str) -> str:
    note(f"the readings look {kind}, and are taken so; see `readings`")
    return kind


def are_pairs(y: np.ndarray, starts_all_on: bool) -> bool:
    """A pattern and its inverse add up to the whole scene, so they stray in opposite ways."""
    series = _liveliest(y)
    if len(series) % 2 or len(series) < 6:
        return False
    pairs = unclipped(series).reshape(-1, 2)
    level = _baseline(pairs.mean(1))
    first, second = (pairs - level[:, None])[np.isfinite(pairs).all(1)].T
    sizes = first**2 + second**2
    opposed = (-2 * first * second / (sizes + 1e-300))[np.argsort(-sizes)]
    evidence = max(opposed[:k].sum() / np.sqrt(len(opposed[:k]) / 2 + 1e-9) for k in GROUPS)
    sums = np.abs(first + second)
    only_noise = np.quantile(sums, 0.99) <= 6 * np.median(sums) + 1e-5 * abs(level[0])
    on, off = series[:2] - level[0]
    starts_dark = starts_all_on and on * off < 0 and abs(off) > 0.75 * max(abs(on), abs(level[0]))
    if evidence > SURE or (only_noise and (starts_dark or opposed.mean() > 0.99)):
        return True
    if evidence > UNSURE and not starts_all_on:
        raise InputError(
            "the readings may or may not be pairs of a pattern and its inverse; "
            "give `readings=differential` or `readings=binary`"
        )
    return False


def interleaved(y: np.ndarray) -> np.ndarray:
    """Two columns, or two rows, as one series."""
    return (y if y.shape[1] == 2 else y.T).ravel()


def differences(y: np.ndarray) -> np.ndarray:
    """Of each pair. Where one of the two is clipped or missing, their usual sum gives it."""
    if y.shape[-1] % 2:
        raise InputError(f"differential readings come in pairs, but y has {y.shape[-1]}")
    y = unclipped(y)
    first, second = y[..., 0::2], y[..., 1::2]
    sums = np.apply_along_axis(_baseline, -1, first + second)
    first = np.where(np.isnan(first), sums - second, first)
    return first - np.where(np.isnan(second), sums - first, second)


def unclipped(y: np.ndarray) -> np.ndarray:
    """NaN where the detector was saturated."""
    rows = y.reshape(-1, y.shape[-1])
    return np.where(np.reshape(outliers.clipped(rows), y.shape) != 0, np.nan, y)


def _baseline(values: np.ndarray) -> np.ndarray:
    """It follows a slow drift."""
    known = np.flatnonzero(np.isfinite(values))
    if not known.size:
        return values
    chunks = np.array_split(known, np.clip(len(known) // CHUNK, 1, 16))
    places, levels = np.transpose([[np.median(at), np.median(values[at])] for at in chunks])
    return np.interp(np.arange(len(values)), places, levels)


def _liveliest(y: np.ndarray) -> np.ndarray:
    rows = y.reshape(-1, y.shape[-1])
    return rows[np.argmax(np.nanstd(rows, 1))]
