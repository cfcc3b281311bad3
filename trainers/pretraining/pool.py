"""All training images in one flat array, from which the accelerator cuts its own patches."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from ldamp_tf.core.errors import InputError
from trainers.data import drawings, synthetic

SIDE = 128  # No image is smaller, and no patch larger.
SCALES = (1.0, 0.75, 0.56, 0.43, 0.3)
HELD_OUT = ("cometassay", "percentpositive", "speckles")  # Microscopy to report on.
PAINTERS = (
    synthetic.dead_leaves,
    synthetic.phantom,
    drawings.text,
    drawings.chart,
    drawings.points,
)


class Pool:
    """`drawn` is the count of images in each family that is drawn, or sliced from the head."""

    def __init__(self, photos: Path, microscopy: Path, head: Path, drawn: int) -> None:
        cells = [f for f in _pictures(microscopy) if not f.name.startswith(HELD_OUT)]
        painters = {paint.__name__: paint for paint in PAINTERS}
        painters["head"] = functools.partial(_head_slice, head)
        with ProcessPoolExecutor() as workers:
            families = {
                name: [*itertools.chain(*workers.map(_pyramid, files, chunksize=8))]
                for name, files in {"photo": _pictures(photos), "cells": cells}.items()
            }
            for name, paint in painters.items():
                paint = functools.partial(_painted, paint)
                families[name] = [*workers.map(paint, range(drawn), chunksize=8)]
        images = [*itertools.chain(*families.values())]
        self.pixels = np.concatenate([image.ravel() for image in images])
        self._families = np.repeat([*families], [*map(len, families.values())])
        self._shapes = np.array([image.shape for image in images])
        self._starts = np.cumsum(self._shapes.prod(1)) - self._shapes.prod(1)

    def cuts(
        self, shares: Mapping[str, float], side: int, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """[count, 3]: where each patch starts in `pixels`, and its steps down and across."""
        chances = np.sqrt(self._shapes.prod(1))
        for name, share in shares.items():
            chances[self._families == name] *= share / chances[self._families == name].sum()
        chosen = rng.choice(len(chances), count, p=chances / chances.sum())
        shapes, is_flipped = self._shapes[chosen], rng.integers(2, size=(count, 2))
        strides = np.stack([shapes[:, 1], np.ones(count, int)], 1)
        corners = rng.integers(shapes - side + 1) + is_flipped * (side - 1)
        steps = rng.permuted(strides * (1 - 2 * is_flipped), axis=1)
        starts = self._starts[chosen] + (corners * strides).sum(1)
        return np.column_stack([starts, steps]).astype(np.int32)


def _pictures(folder: Path) -> list[Path]:
    if not (files := sorted(folder.glob("*.png"))):
        raise InputError(f"{folder} holds no .png files; name a folder of eight-bit pictures")
    return files


def _pyramid(file: Path) -> list[np.ndarray]:
    def levels(image: Image.Image) -> Iterator[np.ndarray]:
        for scale in SCALES:
            width, height = (round(side * scale) for side in image.size)
            if min(width, height) >= SIDE:
                yield np.asarray(image.resize((width, height), Image.Resampling.BICUBIC), "f2")

    with Image.open(file) as image:
        return [*levels(image.convert("F").point(lambda level: level / 255))]


def _painted(paint: Callable[[np.random.Generator], np.ndarray], seed: int) -> np.ndarray:
    return paint(np.random.default_rng(seed)).astype(np.float16)


def _head_slice(file: Path, rng: np.random.Generator) -> np.ndarray:
    """One head stands for many: cut at any angle, in another contrast, and under Rician noise."""
    volume = _volume(file)
    axes = np.linalg.qr(np.eye(3)[rng.permutation(3)] + rng.normal(0, 0.15, (3, 3))).Q
    grid = (np.mgrid[:224, :224] - 112) * rng.uniform(0.85, 1.35)
    centre = np.array(volume.shape) / 2 + axes[2] * rng.uniform(-55, 55)
    places = np.tensordot(axes[:2].T, grid, 1) + centre[:, None, None]
    image = ndimage.map_coordinates(volume, places, order=3, prefilter=False)
    image += rng.uniform(0.5, 2.5) * (image - ndimage.gaussian_filter(image, 0.9))
    levels = np.cumsum([0, *rng.uniform(0.05, 0.35, 5)])
    image = np.interp(image, [0, 0.15, 0.3, 0.45, 0.7, 1], levels)
    real, imaginary = np.exp(rng.uniform(-6, -4)) * rng.standard_normal((2, *image.shape))
    return np.hypot(image + real, imaginary)


@functools.cache
def _volume(file: Path) -> np.ndarray:
    import nibabel

    volume = nibabel.Nifti1Image.from_filename(file).get_fdata(dtype=np.float32)
    return volume / volume.max()
