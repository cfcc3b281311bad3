"""A single-pixel camera that shows Haar wavelets."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.linalg.spectra import Spectrum
from ldamp_tf.operators import checks, sampling
from ldamp_tf.operators.base import Operator, Size, shape_of
from ldamp_tf.operators.fourier import sampled

# From a square of 2×2 pixels to its sum and its three differences. It is its own inverse.
BUTTERFLY = np.float32(np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) / 2)
OUTLINE = 8  # Coefficients each way that are never withheld.


class Haar(Operator, kind="haar"):
    """y = table[mask], for the orthonormal table that PyWavelets' `coeffs_to_array` makes of x.

    The levels go on while both sides are even.
    """

    def __init__(self, mask: Any) -> None:
        shape, samples = sampled(mask)
        if any(map(tf.is_tensor, shape)):
            raise InputError("the levels of a Haar table depend on its size; export it built in")
        super().__init__(checks.image_shape(shape), shape_of(samples), {"samples": samples})

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["mask"])

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return sampling.pick(analyse(images[..., 0]), self.arrays["samples"])

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        table = sampling.place(y, self.arrays["samples"], self.pixels)
        return synthesise(tf.reshape(table, [-1, *self.image_shape[:2]]))[..., None]

    def _factor(self) -> dict[str, tf.Tensor]:
        return Spectrum(*tf.constant([[1], [self.samples]], tf.float32))._asdict()

    def withholdable(self) -> tf.Tensor:
        samples, width = self.arrays["samples"], self.image_shape[1]
        is_coarse = (samples // width < OUTLINE) & (samples % width < OUTLINE)
        return tf.where(is_coarse, 1.0, super().withholdable())

    def stored_arrays(self) -> dict[str, np.ndarray]:
        mask = np.isin(np.arange(self.pixels), self.arrays["samples"])
        return {"mask": mask.reshape(self.image_shape[:2])}


def analyse(images: tf.Tensor) -> tf.Tensor:
    """[B,H,W] → its tables."""
    height, width = images.shape[1:]
    if height % 2 or width % 2:
        return images
    squares = tf.nn.space_to_depth(images[..., None], 2)
    sums, across, down, diagonal = tf.unstack(squares @ BUTTERFLY, axis=-1)
    return tf.concat([tf.concat([analyse(sums), across], 2), tf.concat([down, diagonal], 2)], 1)


def synthesise(tables: tf.Tensor) -> tf.Tensor:
    height, width = tables.shape[1:]
    if height % 2 or width % 2:
        return tables
    sums, *details = (part for half in tf.split(tables, 2, 1) for part in tf.split(half, 2, 2))
    return tf.nn.depth_to_space(tf.stack([synthesise(sums), *details], -1) @ BUTTERFLY, 2)[..., 0]
