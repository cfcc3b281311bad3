"""Limits on sizes, checked before anything of that size is allocated."""

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import psutil

from ldamp_tf.core.errors import InputError

MOST_PIXELS = 8192 * 8192
# A dense matrix is held by NumPy and by TensorFlow, and its set-up needs two more copies.
MEMORY_SHARE = 1 / 6
BYTES_PER_PIXEL = 800  # At the peak of a recovery.
GIB = 2**30


def most_array_bytes() -> int:
    return int(psutil.virtual_memory().total * MEMORY_SHARE)


def check_array(
    shape: Sequence[int],
    dtype: npt.DTypeLike,
    what: object,
    advice: str = "split it or make it smaller",
) -> None:
    size = math.prod(map(int, shape)) * max(np.dtype(dtype).itemsize, 4)
    if size > most_array_bytes():
        raise InputError(
            f"{what} of shape {'×'.join(map(str, shape))} needs {size / GIB:.1f} GiB, and the "
            f"limit here is {most_array_bytes() / GIB:.1f} GiB; {advice}"
        )


def check_image(shape: Sequence[int], what: object) -> None:
    if min(shape, default=0) < 1 or math.prod(map(int, shape)) > MOST_PIXELS:
        raise InputError(
            f"{what} is {'×'.join(map(str, shape))}; an image has from 1 to {MOST_PIXELS:,} pixels"
        )


def check_recoverable(pixels: int) -> None:
    most = psutil.virtual_memory().total // BYTES_PER_PIXEL
    if pixels > most:
        raise InputError(
            f"the image has {pixels:,} values, and this machine's memory fits {most:,}"
        )


def check_gaussian(shape: Sequence[int], rate: float) -> None:
    pixels = shape[0] * shape[1]
    advice = "use --operator=cdp or block, or a smaller --size"
    check_array([*shape[2:], round(rate * pixels), pixels], np.float32, "a dense matrix", advice)


def check_rate(rate: float) -> None:
    if not 0 < rate <= 1:
        raise InputError(f"rate is {rate}; it is measurements per pixel, above 0 and at most 1")
