"""The errors that users are meant to read."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np


class InputError(ValueError):
    """A mistake in a file, flag or argument. The message names it and says what to do."""


class RecoveryError(RuntimeError):
    """The input was well formed, but the algorithm gave no usable answer."""


class InputNote(UserWarning):
    """The input allowed several readings, or suggests that a flag is wrong."""


def note(message: str) -> None:
    warnings.warn(message, InputNote, stacklevel=3)


@contextlib.contextmanager
def reading(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    """Names the file in whatever a library raises on it; each has its own exceptions."""
    if not Path(path).exists():
        raise InputError(f"{path} does not exist; check the path")
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:160]
        raise InputError(
            f"cannot read {path} as a {kind} ({cause}); is it truncated, or of another kind?"
        ) from error


def check_format(path: str | os.PathLike[str], found: object, supported: int) -> None:
    if found not in range(1, supported + 1):
        raise InputError(
            f"{path} has format {found}, and this version reads up to {supported}; upgrade ldamp-tf"
        )


def check_finite(array: np.ndarray, what: object) -> None:
    if array.dtype.kind in "fc" and not np.isfinite(array).all():
        bad = ~np.isfinite(array)
        first = [int(index) for index in np.unravel_index(np.argmax(bad), array.shape)]
        raise InputError(
            f"{what} holds {bad.sum()} NaN or infinite value(s), the first at {first}; "
            "drop or repeat those measurements"
        )
