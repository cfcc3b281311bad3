"""Which of the many conventions a table of Haar coefficients follows, as the picture shows it."""

import itertools

import numpy as np
import pywt

from ldamp_tf.core.errors import InputError, note

LEAST_SIDE = 4
LEAST_SLOPE = 0.6  # Of details against the slope of the coarser picture. Photographs give 1 to 1.3.


def standard(tables: np.ndarray) -> np.ndarray:
    """Tables [frames, H, W] as `operators.Haar` has them."""
    if tables.shape[1] % 2 or tables.shape[2] % 2:
        raise InputError(f"a Haar table has even sides, but y is {tables.shape[1:]}")
    mean = np.nan_to_num(tables).mean(0)
    sizes = _sizes(mean.shape)
    depth = next(
        (k for k, (h, w) in enumerate(sizes) if k and _is_light(mean[:h, :w])),
        len(sizes) - 1,
    )
    # Sides that small may be positive by chance.
    if max(sizes[depth]) < LEAST_SIDE:
        depth = len(sizes) - 1
    sizes = sizes[: depth + 1]

    def fit(swap: bool, gain: float) -> tuple[float, float]:
        return _fit(_restated(mean, sizes, swap, gain), sizes)

    swap, sign = max(itertools.product((False, True), (1.0, -1.0)), key=lambda own: fit(*own)[1])
    gain = 2.0 if fit(swap, sign)[0] < LEAST_SLOPE else 1.0
    habits = {"swapped": swap, "of the opposite sign": sign < 0, "of ±1 patterns": gain > 1}
    found = " and ".join(name for name, holds in habits.items() if holds) or "as in PyWavelets"
    note(f"the Haar table is read as {depth} level(s), with details {found}")
    tables = _restated(tables, sizes, swap, sign * gain)
    height, width = sizes[-1]
    if np.isnan(tables[:, :height, :width]).any():
        raise InputError(f"the table's first {height}×{width} are sums, and none may be NaN")
    if rest := len(_sizes(sizes[-1])) - 1:
        levels = pywt.wavedec2(tables[:, :height, :width], "haar", level=rest)
        tables[:, :height, :width] = pywt.coeffs_to_array(levels, axes=(1, 2))[0]
    return tables


def _is_light(corner: np.ndarray) -> bool:
    """A sum of light is positive, and a difference is so only half of the time."""
    return bool(np.sum(corner < 0) <= 0.1 * np.count_nonzero(corner))


def _sizes(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Of the whole table, and of its sums after each level."""
    is_last = any(side % 2 for side in shape)
    return [shape, *([] if is_last else _sizes(tuple(side // 2 for side in shape)))]


def _details(tables: np.ndarray, size: tuple[int, ...]) -> list[np.ndarray]:
    """Views of the differences down, across and along the diagonal, beside sums of that size."""
    (top, bottom), (left, right) = ((slice(side), slice(side, 2 * side)) for side in size)
    return [tables[..., bottom, left], tables[..., top, right], tables[..., bottom, right]]


def _restated(
    tables: np.ndarray, sizes: list[tuple[int, ...]], swap: bool, gain: float
) -> np.ndarray:
    """`gain` has the details' sign. It is ±2 for patterns of ±1, whose norm doubles each level."""
    tables = tables.copy()
    for size in sizes[1:]:
        tables[..., : 2 * size[0], : 2 * size[1]] /= abs(gain)
        down, across, _ = _details(tables, size)
        down[...], across[...] = np.sign(gain) * np.stack(
            [across, down] if swap else [down, across]
        )
    return tables


def _fit(table: np.ndarray, sizes: list[tuple[int, ...]]) -> tuple[float, float]:
    """Details against what the coarser picture foretells: the last slope, and all correlations."""
    picture, slope, score = table[: sizes[-1][0], : sizes[-1][1]], 1.0, 0.0
    for size in sizes[:0:-1]:
        details = _details(table, size)
        if min(size) >= LEAST_SIDE:
            seen = np.stack(details[:2])
            foretold = -np.stack(np.gradient(picture)) / 4 * (seen != 0)
            if norms := np.linalg.norm(seen) * np.linalg.norm(foretold):
                slope = np.sum(seen * foretold) / np.sum(foretold**2)
                score += np.sum(seen * foretold) / norms
        picture = pywt.idwt2((picture, details), "haar")
    return slope, score
