"""Cameras that record the intensity of a light field, and lose its phase."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.core.layout import Size
from ldamp_tf.linalg.batches import as_float
from ldamp_tf.linalg.spectra import Spectrum
from ldamp_tf.operators import checks, pairs
from ldamp_tf.operators.base import Composite, Operator, shape_of
from ldamp_tf.operators.matrix import Matrix


class MaskedFields(Operator, kind="fields"):
    """y = fft2(phases * x, norm="ortho"), for masks [K,H,W] and a real image x."""

    def __init__(self, phases: Any) -> None:
        phases = checks.numbers(phases, "phases", [3], tf.complex64)
        checks.require(tf.reduce_any(tf.abs(phases) > 0), "phases are all zero")
        shape = shape_of(phases)
        super().__init__(checks.image_shape(shape[1:]), shape, {"phases": phases}, is_complex=True)

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["phases"])

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        fields = tf.signal.fft2d(self.arrays["phases"] * pairs.join(images)[:, None])
        return pairs.to_pairs(fields) * tf.math.rsqrt(as_float(self.pixels))

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        fields = tf.reshape(pairs.to_complex(y), [-1, *self.y_shape])
        images = tf.reduce_sum(tf.math.conj(self.arrays["phases"]) * tf.signal.ifft2d(fields), 1)
        return pairs.split(images, 1) * tf.sqrt(as_float(self.pixels))

    def _factor(self) -> dict[str, tf.Tensor]:
        # AᵀA is diagonal: the light that all the masks let through each pixel.
        light = tf.reshape(tf.reduce_sum(tf.abs(self.arrays["phases"]) ** 2, 0), [-1])
        counts = tf.concat([tf.ones_like(light), [as_float(self.equations - self.pixels)]], 0)
        return Spectrum(tf.concat([light, [0]], 0), counts)._asdict()

    def least_squares(self, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        light = tf.reshape(self.spectrum.eigenvalues[:-1], self.image_shape)
        return self.back_project(y) / (light + ridge[..., None, None])

    def stored_arrays(self) -> dict[str, np.ndarray]:
        return {"phases": self.arrays["phases"].numpy()}


class Intensities(Composite, kind="intensity"):
    """y = |A x|², for a complex operator A on real grey images. Only `field`, A, is linear."""

    degree = 2
    spreads_evenly = has_independent_entries = is_kspace = property(lambda self: False)

    def __init__(self, field: Operator) -> None:
        if not field.is_complex or field.layout.channels != 1:
            raise InputError("`intensity` needs a complex operator, on a real grey image")
        super().__init__(field.layout, field.y_shape, {}, parts=[field])

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        if tuple(shape[2:]) not in ((), (1,)):
            raise InputError("`intensity` takes grey images; give each colour as a frame")
        return cls((Matrix if "matrix" in arrays else MaskedFields).from_stored(shape, arrays))

    @property
    def field(self) -> Operator:
        return self.parts[0]

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.reshape(self.field.measure(images), [-1, self.samples, 2]) ** 2, 2)

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        raise InputError("intensities are not linear in the image, so they have no back-projection")

    def stored_arrays(self) -> dict[str, np.ndarray]:
        if not isinstance(self.field, Matrix | MaskedFields):
            raise InputError("a file holds the intensities of a Matrix or of MaskedFields only")
        return self.field.stored_arrays()
