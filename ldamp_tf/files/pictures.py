"""Pictures in and out. In memory they are float32 [H,W] or [H,W,3], white being 1."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageOps

from ldamp_tf.core import limits
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, reading

TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".bmp",
    ".gif",
    ".webp",
    ".pgm",
    ".ppm",
    *TIFF_SUFFIXES,
)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def find_pictures(folder: PathLike) -> list[Path]:
    """The pictures at any depth of a folder, less hidden files. A file stands for itself."""
    root = Path(folder)
    if not root.exists():
        raise InputError(f"{root} does not exist; check the path")
    if root.is_file():
        return [root]
    found = sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() in (*PICTURE_SUFFIXES, ".npy")
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )
    if not found:
        raise InputError(f"{root} holds no images; expected files such as .png, .jpg or .tif")
    return found


def read_picture(path: PathLike) -> np.ndarray:
    """Integers are scaled to [0, 1], floats stay, and what is transparent shows white."""
    with reading(path, "picture"):
        pixels = _decode(Path(path))
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if (
        pixels.ndim != 3
        or pixels.shape[-1] > 4
        or not pixels.size
        or pixels.dtype.kind not in "buif"
    ):
        raise InputError(
            f"{path} holds {pixels.dtype} {pixels.shape}; expected one grey or colour picture"
        )
    picture = to_unit_range(pixels)
    if not np.isfinite(picture).all():
        raise InputError(f"{path} holds NaN or infinity; replace those pixels")
    if picture.shape[-1] in (2, 4):
        alpha = picture[..., -1:]
        picture = picture[..., :-1] * alpha + (1 - alpha)
    return picture[..., 0] if (picture == picture[..., :1]).all() else picture


def to_unit_range(pixels: np.ndarray) -> np.ndarray:
    white = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "ui" else 1
    return pixels.astype(np.float32) / np.float32(white)


def to_grey(picture: np.ndarray) -> np.ndarray:
    if picture.ndim == 2:
        return picture
    return picture[..., :3] @ LUMA if picture.shape[-1] >= 3 else picture[..., 0]


def _decode(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        pixels = np.load(path, mmap_mode="r")
        limits.check_image(pixels.shape[:2], path)
        return np.array(pixels)
    if path.suffix.lower() in TIFF_SUFFIXES:
        with tifffile.TiffFile(path) as file:
            series, page = file.series[0], file.pages.first
            limits.check_image((page.imagelength, page.imagewidth), path)
            limits.check_array(series.shape, series.dtype, path)
            # Pillow knows palettes and codecs, but narrows deep colour to eight bits.
            if page.bitspersample > 8 and page.compression in tifffile.TIFF.DECOMPRESSORS:
                pixels = series.asarray()
                return np.moveaxis(pixels, 0, -1) if series.axes == "SYX" else pixels
            if len(file.pages) > 1 and series.shape != page.shape:
                raise InputError(f"{path} holds {len(file.pages)} pages; expected one picture")
    with Image.open(path) as image:
        limits.check_image((image.height, image.width), path)
        upright = ImageOps.exif_transpose(image)
        if upright.mode == "I":
            return np.asarray(upright).astype(np.uint16)
        if upright.mode.startswith(("I;16", "F")):
            return np.asarray(upright)
        return np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))


def square(picture: np.ndarray, size: int) -> np.ndarray:
    """The central square at size×size, bicubic and antialiased as in the paper."""
    limits.check_image((size, size), "--size")
    if picture.ndim == 3:
        return np.stack([square(plane, size) for plane in np.moveaxis(picture, -1, 0)], axis=-1)
    side = min(picture.shape)
    top, left = ((extent - side) // 2 for extent in picture.shape)
    centre = Image.fromarray(np.ascontiguousarray(picture[top : top + side, left : left + side]))
    return np.clip(
        np.asarray(centre.resize((size, size), Image.Resampling.BICUBIC)),
        picture.min(),
        picture.max(),
    )
