"""Coded diffraction, matrix-free."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.operators import checks, pairs, sampling
from ldamp_tf.operators.base import Operator, Size, shape_of


class CodedDiffraction(Operator, kind="cdp"):
    """y = fft2(phases * x, norm="ortho").ravel()[samples], for a real image x."""

    simulated_as = "cdp"
    stackable = ("phases", "samples")
    most_solver_steps = 12

    def __init__(self, phases: Any, samples: Any) -> None:
        phases = checks.numbers(phases, "phases", [2], tf.complex64)
        height, width = checks.image_shape(shape_of(phases))
        samples = checks.indices(samples, "samples", height * width)
        power = tf.reduce_mean(tf.square(tf.abs(phases)))
        checks.require(power > 0, "phases are all zero")
        energy = power * tf.cast(tf.size(samples), tf.float32)
        arrays = {"phases": phases, "samples": samples, "energy": energy}
        super().__init__([height, width], shape_of(samples), arrays, is_complex=True)

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["phases"], arrays["samples"])

    @classmethod
    def random(cls, shape: Sequence[int], rate: float, key: tf.Tensor) -> Self:
        turns, draws = tf.unstack(tf.random.stateless_uniform([2, *shape], key))
        samples = tf.sort(tf.argsort(tf.reshape(draws, [-1]))[: sampling.count(shape, rate)])
        return cls(tf.exp(tf.complex(0.0, 2 * np.pi * turns)), samples)

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        spectrum = tf.signal.fft2d(self.arrays["phases"] * pairs.join(images))
        return pairs.to_pairs(sampling.pick(spectrum, self.arrays["samples"])) / self._root

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        # Re(φ̄ · F⁻¹s) = Re(φ · F s̄), which spares conjugating a whole image.
        real, imaginary = tf.unstack(tf.reshape(y / self._root, [-1, self.samples, 2]), axis=-1)
        values = tf.complex(real, -imaginary)
        spectrum = sampling.place(values, self.arrays["samples"], self.pixels)
        field = tf.signal.fft2d(tf.reshape(spectrum, [-1, *self.image_shape[:2]]))
        return pairs.split(self.arrays["phases"] * field, 1)

    @property
    def _root(self) -> tf.Tensor:
        return tf.sqrt(tf.cast(self.pixels, tf.float32))

    def stored_arrays(self) -> dict[str, np.ndarray]:
        return {name: self.arrays[name].numpy() for name in ("phases", "samples")}
