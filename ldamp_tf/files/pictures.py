"""Pictures in and out. In memory they are float32 [H,W] or [H,W,3], white being 1."""

import re
from pathlib import Path

import imagecodecs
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
USUAL_DEPTHS = (1, 8, 10, 12, 14, 16, 24, 32, 64)
# TIFF's Orientation: whether rows and columns swap, and then the axes that run backwards.
ORIENTATIONS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}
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
        pixels, *others = _pages(Path(path), as_shown=True)
    if others:
        raise InputError(f"{path} holds {len(others) + 1} pages; expected one picture")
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


def read_numbers(path: Path) -> np.ndarray:
    """The values as stored, of every page, or of a folder's files with p2 before p10."""
    files = sorted(find_pictures(path), key=_by_numbers)
    pages: list[np.ndarray] = []
    for file in files:
        with reading(file, "picture"):
            pages += map(_without_spare_channels, _pages(file, as_shown=False))
        limits.check_array([len(files), *pages[0].shape], pages[0].dtype, path)
        if pages[-1].shape != pages[0].shape:
            raise InputError(f"{file} is {pages[-1].shape}, but the first is {pages[0].shape}")
    return np.stack(pages) if len(pages) > 1 else pages[0]


def to_unit_range(pixels: np.ndarray) -> np.ndarray:
    """A type wider than a byte says little of white: cameras keep 10 to 14 bits in 16."""
    white = 1
    if pixels.dtype.kind in "ui":
        white = np.iinfo(pixels.dtype).max
        if pixels.itemsize > 1:
            top = max(int(pixels.max()), -int(pixels.min()))
            white = min(white, next(2**bits - 1 for bits in USUAL_DEPTHS if top < 2**bits))
    return pixels.astype(np.float32) / np.float32(white)


def to_grey(picture: np.ndarray) -> np.ndarray:
    if picture.ndim == 2:
        return picture
    return picture[..., :3] @ LUMA if picture.shape[-1] >= 3 else picture[..., 0]


def _by_numbers(path: Path) -> list[str | int]:
    parts = re.split(r"(\d+)", str(path).lower())
    return [int(part) if part.isdecimal() else part for part in parts]


def _without_spare_channels(pixels: np.ndarray) -> np.ndarray:
    """Grey is often saved as colour, and with an alpha that hides nothing."""
    if pixels.ndim == 3 and pixels.shape[-1] in (2, 4) and (pixels[..., -1] == 255).all():
        pixels = pixels[..., :-1]
    return pixels[..., 0] if pixels.ndim == 3 and (pixels == pixels[..., :1]).all() else pixels


def _pages(path: Path, as_shown: bool) -> list[np.ndarray]:
    if path.suffix.lower() == ".npy":
        pixels = np.load(path, mmap_mode="r")
        limits.check_image(pixels.shape[:2], path)
        return [np.array(pixels)]
    if path.suffix.lower() in TIFF_SUFFIXES:
        return _tiff_pages(path, as_shown)
    with Image.open(path) as image:
        limits.check_image((image.height, image.width), path)
        # Pillow narrows deep colour to eight bits.
        if image.format == "PNG" and ";16" in str(image.tile[0].args):
            return [imagecodecs.png_decode(path.read_bytes())]
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(("I", "F")) or upright.mode == "1":
            return [np.asarray(upright)]
        return [np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))]


def _tiff_pages(path: Path, as_shown: bool) -> list[np.ndarray]:
    with tifffile.TiffFile(path) as file:
        first = file.pages.first
        limits.check_image((first.imagelength, first.imagewidth), path)
        limits.check_array([len(file.pages), *first.shape], first.dtype or "f8", path)
        if as_shown and first.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            with Image.open(path) as image:  # It knows inks.
                return [np.asarray(image.convert("RGB"))]
        pages = [page.aspage() for page in file.pages]
        full_size = [page for page in pages if not page.is_reduced]
        if any(page.shape != first.shape for page in full_size):
            if not as_shown:
                raise InputError(f"{path} holds pages of several sizes; expected one size")
            full_size = [first]  # The others are previews.
        return [_tiff_pixels(page, as_shown) for page in full_size]


def _tiff_pixels(page: tifffile.TiffPage, as_shown: bool) -> np.ndarray:
    pixels = page.asarray()
    if page.axes == "SYX":
        if not as_shown and page.is_shaped:  # tifffile's way to store three or four frames.
            return pixels
        pixels = np.moveaxis(pixels, 0, -1)
    swaps, flips = ORIENTATIONS.get(page.tags.valueof("Orientation"), (False, ()))
    pixels = np.flip(pixels.swapaxes(0, 1) if swaps else pixels, flips)
    if not as_shown or pixels.dtype.kind not in "bu":
        return pixels
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T[pixels.astype(int)]
        return (colours >> 8 if page.colormap.max() > 255 else colours).astype(np.uint8)
    white = 2**page.bitspersample - 1
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        pixels = ~pixels if pixels.dtype == bool else white - pixels
    return pixels / white if page.bitspersample < 8 else pixels


def square(picture: np.ndarray, size: int) -> np.ndarray:
    """The central square at size×size, bicubic and antialiased as in the paper."""
    limits.check_image((size, size), "`size`")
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
