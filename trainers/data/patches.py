"""Batches of patches as a tf.data pipeline. A batch depends on its index and the seed alone."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf
from PIL import Image

from ldamp_tf.core.errors import InputError
from trainers.data.sources import Source
from trainers.data.synthetic import dead_leaves

Painter = Callable[[np.random.Generator], np.ndarray]

SCALES = (1.0, 0.7, 0.5, 0.33)
POOL_PIXELS = 80_000_000
POOL_BATCHES = 1000
PREFETCH = 64
SYNTHETIC_IMAGES = 300


class Patches:
    """Cuts patches from a pool of images. Data larger than the pool stream through it in turn.

    A batch holds `image` [B,H,W,1], unit Gaussian `noise` and a random sign `probe` of
    that shape, and `level` [B], which covers [0, 1) evenly.
    """

    def __init__(
        self,
        source: Source,
        shape: Sequence[int],
        batch_size: int,
        seed: int = 0,
        scales: Sequence[float] = SCALES,
        synthetic: float = 0.0,
        painters: Sequence[Painter] = (dead_leaves,),
    ) -> None:
        self.source, self.shape, self.batch_size = source, shape, batch_size
        self.seed, self.scales, self.synthetic = seed, scales, synthetic
        sample = [image.size for image in itertools.islice(source, 8)]
        if not sample:
            raise InputError(f"{source.name} holds no readable image")
        self._pool_count = min(len(source), math.ceil(len(source) * np.mean(sample) / POOL_PIXELS))
        self._pool_index = -1
        self._pool: list[np.ndarray] = []
        self._chances = np.empty(0)
        rng = np.random.default_rng(seed)
        turns = itertools.islice(itertools.cycle(painters), SYNTHETIC_IMAGES if synthetic else 0)
        self._painted = [paint(rng) for paint in turns]

    def dataset(self, start: int) -> tf.data.Dataset:
        first = self.batch(start)

        def cut(index: tf.Tensor) -> dict[str, tf.Tensor]:
            parts = tf.numpy_function(
                lambda index: list(self.batch(int(index)).values()), [index], [tf.float32] * 4
            )
            return {
                name: tf.ensure_shape(part, first[name].shape)
                for name, part in zip(first, parts, strict=True)
            }

        options = tf.data.Options()
        options.experimental_optimization.map_parallelization = False  # The pool is shared state.
        return tf.data.Dataset.counter(start).map(cut).prefetch(PREFETCH).with_options(options)

    def batch(self, index: int) -> dict[str, np.ndarray]:
        self._fill_pool(index)
        rng = np.random.default_rng([self.seed, index])
        images = [
            self._painted[rng.integers(len(self._painted))]
            if rng.random() < self.synthetic
            else self._pool[choice]
            for choice in rng.choice(len(self._pool), self.batch_size, p=self._chances)
        ]
        patches = np.stack([self._cut(image, rng) for image in images], dtype=np.float32)[..., None]
        levels = (np.arange(self.batch_size) + rng.random(self.batch_size)) / self.batch_size
        return {
            "image": patches,
            "noise": rng.standard_normal(patches.shape, np.float32),
            "probe": rng.integers(2, size=patches.shape).astype(np.float32) * 2 - 1,
            "level": levels.astype(np.float32),
        }

    def _cut(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = self.shape
        turns = int(rng.integers(4))
        image = np.rot90(image, turns if height == width else turns & 2)
        missing = np.maximum(np.subtract(self.shape, image.shape), 0)
        if missing.any():
            image = np.pad(image, [(0, amount) for amount in missing], "symmetric")
        top, left = rng.integers(np.subtract(image.shape, self.shape) + 1)
        return image[top : top + height, left : left + width][:: rng.choice([-1, 1])]

    def _fill_pool(self, batch_index: int) -> None:
        index = batch_index // POOL_BATCHES % self._pool_count
        if index == self._pool_index:
            return
        for offset in range(self._pool_count):
            position = (index + offset) % self._pool_count
            start, stop = (len(self.source) * (position + k) // self._pool_count for k in (0, 1))
            self._pool = [level for im in self.source[start:stop] for level in self._pyramid(im)]
            if self._pool:
                break
        sides = np.sqrt([image.size for image in self._pool])
        self._pool_index, self._chances = index, sides / sides.sum()

    def _pyramid(self, image: np.ndarray) -> Iterator[np.ndarray]:
        yield image
        for scale in self.scales[1:]:
            height, width = (round(side * scale) for side in image.shape)
            if min(height, width) >= max(self.shape):
                resized = Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC)
                yield np.asarray(resized)
