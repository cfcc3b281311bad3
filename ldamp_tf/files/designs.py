"""Files of designed patterns: the design itself, and the stack for a modulator's software."""

import itertools
import math
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from ldamp_tf.core.atomic import PathLike, replacing
from ldamp_tf.core.errors import InputError, check_format
from ldamp_tf.core.limits import GIB
from ldamp_tf.files import arrays
from ldamp_tf.files.measurements import FORMAT
from ldamp_tf.files.pictures import TIFF_SUFFIXES

STACK_SUFFIXES = (".npy", *TIFF_SUFFIXES, ".zip")


def write_design(path: PathLike, shape: tuple[int, ...], own: Mapping[str, np.ndarray]) -> None:
    """A measurement file without its y."""
    fields: dict[str, Any] = {"format": FORMAT, "operator": "designed", "shape": shape, **own}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **fields)


def read_design(path: PathLike) -> dict[str, np.ndarray]:
    with arrays.open_arrays(Path(path)) as entries:
        fields = {}
        if {"format", "operator", "shape"} <= entries.keys():
            fields = {name: arrays.load(entry, f"{path}:{name}") for name, entry in entries.items()}
    if str(fields.get("operator")) != "designed" or fields["shape"].shape not in ((2,), (3,)):
        raise InputError(f"{path} is not the output of ldamp-design; a stack goes in `matrix`")
    check_format(path, fields["format"].squeeze().tolist(), FORMAT)
    return fields


def write_stack(path: PathLike, chunks: Iterable[np.ndarray], count: int) -> None:
    """`count` patterns, from chunks [few, H, W]. Those of bool become pictures of one bit."""
    pages = itertools.chain.from_iterable(chunks)
    first, suffix = next(pages), Path(path).suffix.lower()
    pages, shape = itertools.chain([first], pages), (count, *first.shape)
    size = (
        math.prod(shape) * first.itemsize // (8 if first.dtype == bool and suffix != ".npy" else 1)
    )
    if size > shutil.disk_usage(Path(path).parent).free:
        raise InputError(f"{path} needs {size / GIB:.1f} GiB, which the disk does not have")
    with replacing(path) as scratch:
        if suffix in TIFF_SUFFIXES:
            with tifffile.TiffWriter(scratch, bigtiff=size > 3 * GIB) as tiff:
                for page in pages:
                    tiff.write(page, photometric="minisblack", metadata=None)
        elif suffix == ".zip":
            with zipfile.ZipFile(scratch, "w") as archive:
                for index, page in enumerate(pages):
                    with archive.open(f"{index:0{len(str(count))}}.bmp", "w") as member:
                        Image.fromarray(page).save(member, "BMP")
        else:
            dtype = np.dtype(np.uint8) if first.dtype == bool else first.dtype
            with scratch.open("wb") as file:
                header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(page.tobytes() for page in pages)
