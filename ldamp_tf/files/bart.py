"""BART's pairs of .cfl and .hdr files."""

import math
from pathlib import Path

import numpy as np

from ldamp_tf.core.atomic import replacing
from ldamp_tf.core.errors import InputError, reading
from ldamp_tf.files.containers import Entry

SUFFIXES = (".cfl", ".hdr")


def is_bart(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or Path(f"{path}.cfl").exists()


def files(path: Path) -> tuple[Path, Path]:
    """The data and the header. BART itself names a pair without a suffix."""
    stem = path.with_suffix("") if path.suffix.lower() in SUFFIXES else path
    return Path(f"{stem}.cfl"), Path(f"{stem}.hdr")


def mapped(path: Path) -> np.ndarray:
    """The array with every axis in BART's place for it, read from disk as it is used."""
    data, header = files(path)
    with reading(header, "BART header"):
        lines = header.read_text(encoding="utf-8-sig").splitlines()
        sizes = next(line for line in lines if line.strip() and not line.startswith("#"))
        shape = tuple(map(int, sizes.split()))
    with reading(data, "BART file"):
        if (size := data.stat().st_size) != 8 * math.prod(shape):
            raise InputError(f"{data} has {size} bytes, but {header} promises {shape}")
        return np.memmap(data, np.complex64, "r", shape=shape, order="F")


def entry(path: Path) -> Entry:
    stored = np.squeeze(mapped(path))

    def read() -> np.ndarray:
        values = np.array(stored)
        return values if values.imag.any() else values.real  # The format has no real type.

    return Entry(stored.shape, np.complex64, read)


def write(path: Path, array: np.ndarray) -> None:
    """The array's axes must be in BART's places."""
    with replacing(files(path)[1]) as header, replacing(files(path)[0]) as data:
        header.write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n")
        with data.open("wb") as file:
            for part in np.atleast_2d(array.T):
                file.write(part.astype(np.complex64).tobytes())
