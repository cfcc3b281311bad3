"""Limits on sizes, checked before anything of that size is allocated."""

import functools
import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
import psutil

from ldamp_tf.core.errors import InputError

MOST_PIXELS = 8192 * 8192
MOST_MISSING = 0.2  # The share of a frame's readings.
# A dense matrix is held by NumPy and by TensorFlow, and its set-up needs two more copies.
MEMORY_SHARE = 1 / 6
BYTES_PER_PIXEL = 800  # At the peak of a recovery.
GIB = 2**30
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory() -> int:
    """The bytes that this process may use: the least of the machine's, its group's and its own."""
    bounds = [psutil.virtual_memory().total, *_container_limits(CGROUPS, OWN_CGROUPS)]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        # Libraries and threads take address space too.
        used = {psutil.RLIMIT_AS: process.memory_info().vms, psutil.RLIMIT_DATA: 0}
        for kind, taken in used.items():
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                bounds.append(max(limit - taken, 0))
    return min(bounds)


@functools.cache
def _container_limits(root: Path, own: Path) -> list[int]:
    """Of this process's control groups and all above them, in version 1 or 2."""
    files = []
    for line in own.read_text().splitlines() if own.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            inner = Path(group.lstrip("/"))
            files += [root / controllers / folder / name for folder in (inner, *inner.parents)]
    texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(text) for text in texts if text.isdecimal()]


def most_array_bytes() -> int:
    return int(memory() * MEMORY_SHARE)


def check_bytes(size: int, what: object, advice: str) -> None:
    if size > (most := most_array_bytes()):
        raise InputError(
            f"{what} needs {size / GIB:.2f} GiB, and the limit here is {most / GIB:.2f} GiB; "
            f"{advice}"
        )


def check_array(
    shape: Sequence[int],
    dtype: npt.DTypeLike,
    what: object,
    advice: str = "split it or make it smaller",
) -> None:
    size = math.prod(map(int, shape)) * max(np.dtype(dtype).itemsize, 4)
    check_bytes(size, f"{what} of shape {'×'.join(map(str, shape))}", advice)


def roomy_array(shape: Sequence[int], dtype: npt.DTypeLike) -> np.ndarray:
    """Zeros, in a temporary file if they would crowd the memory."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= most_array_bytes() // 4:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=tuple(shape))


def check_image(shape: Sequence[int], what: object) -> None:
    if min(shape, default=0) < 1 or math.prod(map(int, shape)) > MOST_PIXELS:
        raise InputError(
            f"{what} is {'×'.join(map(str, shape))}; an image has from 1 to {MOST_PIXELS:,} pixels"
        )


def check_recoverable(pixels: int) -> None:
    most = memory() // BYTES_PER_PIXEL
    if pixels > most:
        raise InputError(
            f"the image has {pixels:,} values, and the memory of this process fits {most:,}"
        )


def check_gaussian(shape: Sequence[int], rate: float) -> None:
    pixels = shape[0] * shape[1]
    advice = "use `operator=cdp` or block, or a smaller `size`"
    check_array([*shape[2:], round(rate * pixels), pixels], np.float32, "a dense matrix", advice)


def check_rate(rate: float) -> None:
    if not 0 < rate <= 1:
        raise InputError(f"rate is {rate}; it is measurements per pixel, above 0 and at most 1")
