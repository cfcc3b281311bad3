"""Uneven noise levels, like those that a block camera's recovery hands to the denoiser."""

import numpy as np

UNEVEN_SHARE = 0.25
BLOCK_SIDES = (16, 32, 33, 33)
DETAIL_FLOOR = 0.01
JITTER = 0.25


def relief(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A factor on σ for each pixel: mostly all one, or else higher in the busier blocks."""
    if rng.random() >= UNEVEN_SHARE:
        return np.ones_like(patch)
    side = rng.choice(BLOCK_SIDES)
    rows, columns = ((np.arange(size) + rng.integers(side)) // side for size in patch.shape)
    blocks = np.unique(rows[:, None] * (columns[-1] + 1) + columns, return_inverse=True)[1].ravel()
    squares = sum(np.diff(patch, axis=axis, prepend=patch.take([0], axis)) ** 2 for axis in (0, 1))
    detail = np.sqrt(np.bincount(blocks, np.ravel(squares)) / np.bincount(blocks)) + DETAIL_FLOOR
    logs = (rng.uniform(0.2, 1.1) * np.log(detail) + rng.normal(0, JITTER, len(detail)))[blocks]
    return np.exp(logs - logs.mean()).reshape(patch.shape).astype(np.float32)
