"""Writing recovered images."""

import io
import types
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from ldamp_tf.core.atomic import PathLike, replacing
from ldamp_tf.core.display import visible, white_level
from ldamp_tf.core.errors import InputError, note
from ldamp_tf.files import volumes
from ldamp_tf.files.pictures import TIFF_SUFFIXES
from ldamp_tf.files.scan import Geometry

EIGHT_BIT_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
STACK_SUFFIXES = (".npy", *TIFF_SUFFIXES, *volumes.SUFFIXES)
SUFFIXES = (*EIGHT_BIT_SUFFIXES, *STACK_SUFFIXES)


def check_holds_stack(path: PathLike, frames: int) -> None:
    if not str(path).lower().endswith(STACK_SUFFIXES):
        raise InputError(f"{path} cannot hold {frames} frames; write .npy, .tif or .nii.gz")


def write_image(
    path: PathLike,
    image: np.ndarray,
    colour: bool,
    white: float | None = None,
    geometry: Geometry | None = None,
) -> None:
    """Pictures of eight bits clip to [0, white]. The other formats keep the floats as they are."""
    if str(path).lower().endswith(volumes.SUFFIXES):
        volumes.write_volume(Path(path), image, geometry or volumes.plain_geometry(image, colour))
        return
    suffix = Path(path).suffix.lower()
    if suffix == ".npy":
        write_array(path, image)
        return
    encoded = io.BytesIO()
    if suffix in TIFF_SUFFIXES:
        tifffile.imwrite(encoded, visible(image), photometric="rgb" if colour else "minisblack")
    else:
        if white is None and (white := white_level(image)) != 1:
            note(f"{path} shows {white:.5g} as white")
        levels = (np.clip(visible(image) / white, 0, 1) * 255).round().astype(np.uint8)
        Image.fromarray(levels).save(encoded, Image.registered_extensions()[suffix], quality=95)
    with replacing(path) as scratch:
        scratch.write_bytes(encoded.getbuffer())


def write_array(path: PathLike, array: np.ndarray) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        # Given a real file, NumPy writes past Python and overlooks a disk that fills at the end.
        np.save(types.SimpleNamespace(write=file.write), array)
