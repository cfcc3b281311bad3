"""Signs in the data that the image's shape or its pixel order was given wrongly."""

import math

import numpy as np

from ldamp_tf.diagnostics.orders import better_order
from ldamp_tf.operators import Blocks, Operator
from ldamp_tf.operators.levels import flat_fit

MOST_ASPECT = 6
MOST_SEAM = 1.5


def doubts(operator: Operator, y: np.ndarray, images: np.ndarray) -> list[str | None]:
    """What looks wrong in each frame, and what to try. y is real, and images are [B,H,W]."""
    if operator.cameras:
        return [_seams(operator.cameras[0], image) for image in images]
    if operator.kind == "hadamard":
        return [better_order(operator, row) for row in y]
    if not operator.is_flattened or operator.image_shape[2] != 1:
        return [None] * len(y)
    residual = y - operator.measure(flat_fit(y, operator))
    if operator.is_factored:
        details = operator.least_squares(residual, operator.least_ridge)
    else:
        details = operator.back_project(residual)
    return [_row_length(detail.ravel(), *operator.image_shape[:2]) for detail in details.numpy()]


def _row_length(pixels: np.ndarray, height: int, width: int) -> str | None:
    """A flattened picture resembles itself one row later, even in a noisy back-projection."""
    size = len(pixels)
    likeness = np.fft.irfft(np.abs(np.fft.rfft(pixels.astype(float) - pixels.mean())) ** 2, size)
    likeness /= likeness[0] or 1

    def peak(lag: int) -> float:
        sides = likeness.take([lag - lag // 4 - 1, lag + lag // 4 + 1], mode="wrap")
        return likeness[lag % size] - sides.mean()

    lengths = [
        k
        for k in range(4, size // 3)
        if size % k == 0 and 1 / MOST_ASPECT <= k * k / size <= MOST_ASPECT
    ]
    if not lengths:
        return None
    best = max(lengths, key=lambda lag: likeness[lag])
    chance = 1 / math.sqrt(size)
    if likeness[best] < likeness[width % size] + 2 * chance or peak(best) < max(
        4 * chance, 2 * peak(width)
    ):
        return None
    other_order = "the other `order` (F is MATLAB's), or " if best == height else ""
    advice = f"try {other_order}`shape={size // best}x{best}`"
    return f"the data repeat every {best} pixels, not {width}; {advice}"


def _seams(operator: Blocks, image: np.ndarray) -> str | None:
    """Blocks that are transposed or out of place do not meet their neighbours."""
    side = operator.side
    rows, columns = (size // side for size in image.shape)
    if side < 8 or not rows * columns:
        return None
    measured = np.isin(np.arange(math.prod(operator.grid)), operator.arrays["slots"])
    measured = measured.reshape(operator.grid)[:rows, :columns]
    tiles = image[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    as_given, transposed = (_seam_ratio(t, measured) for t in (tiles, tiles.swapaxes(2, 3)))
    if transposed < 0.8 * as_given:
        return "the blocks meet better when transposed; try the other `order` (F is MATLAB's)"
    if as_given > max(MOST_SEAM, 0.4 * transposed):
        return "the blocks do not meet their neighbours; check `shape` and the blocks' order"
    return None


def _seam_ratio(tiles: np.ndarray, measured: np.ndarray) -> float:
    """The typical step across two blocks' edge over the steps beside it, in the worse axis."""
    ratios = []
    floor = 1e-3 * np.abs(tiles).mean() + 1e-30
    for grid, present in ((tiles, measured), (tiles.transpose(1, 0, 3, 2), measured.T)):
        pairs = present[1:] & present[:-1]
        if pairs.sum() >= 4:
            # Lines a little way in from the edge, since the denoiser smooths a seam over.
            lines = np.stack([grid[:-1, :, -5], grid[:-1, :, -2], grid[1:, :, 1], grid[1:, :, 4]])
            before, across, after = np.abs(np.diff(lines, axis=0)).mean(-1)[:, pairs] + floor
            ratios.append(np.exp(np.mean(np.log(2 * across / (before + after)))))
    return max(ratios, default=0.0)
