"""Finding the operator's axes in y, however it was saved."""

import math
from collections.abc import Iterator

import numpy as np

from ldamp_tf.core.errors import InputError, note


def arrange(y: np.ndarray, core: tuple[int, ...], colour: bool, flips: bool = False) -> np.ndarray:
    """y as [frames?, 3 if colour, *core].

    Further axes may lead, as in NumPy, or trail, as in MATLAB. With `flips`, the core may be
    transposed. Where several readings fit, the first of that list is taken, and named.
    """
    target = (3,) * colour + core
    readings = [
        reading
        for reading in _readings(np.squeeze(y), len(_squeezed(core)), flips)
        if _squeezed(target) in (reading.shape, reading.shape[1:])
    ]
    if not readings and np.squeeze(y).shape == (math.prod(target),):
        readings = [y.reshape(target)]
    if not readings:
        raise InputError(
            f"y has shape {y.shape}, but the instrument gives {target} for each frame; "
            "check `shape` and the operator's file"
        )
    chosen = readings[0]
    if any(not np.array_equal(other, chosen, equal_nan=True) for other in readings[1:]):
        note(
            f"y of shape {y.shape} fits either way round, and is read as stored; see `transpose=y`"
        )
    is_stack = chosen.size > math.prod(target)
    return chosen.reshape((-1, *target) if is_stack else target)


def _readings(y: np.ndarray, rank: int, flips: bool) -> Iterator[np.ndarray]:
    extra = y.ndim - rank
    if extra < 0:
        return
    leading = list(range(y.ndim))
    trailing = [*reversed(leading[rank:]), *leading[:rank]]
    for axes in (leading, trailing):
        yield y.transpose(axes)
        if flips and rank == 2:
            yield y.transpose(axes).swapaxes(-1, -2)
    if extra == 2:  # Frames first and colour last, as in a video.
        yield np.moveaxis(y, -1, 1)


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)
