"""Masked Fourier measurements."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg.spectra import Spectrum
from ldamp_tf.operators import checks, pairs, sampling
from ldamp_tf.operators.base import Operator, Size, shape_of

CENTRE = 0.04  # Frequencies this low carry the picture's outline, and are never withheld.


class Cartesian(Operator):
    """Samples of fft2(·, norm="ortho"), the zero frequency in the corner."""

    is_kspace = True

    def _sample(self, planes: tf.Tensor) -> tf.Tensor:
        spectra = tf.reshape(tf.signal.fft2d(planes), [-1, self._plane_size])
        samples = pairs.to_pairs(sampling.pick(spectra, self.arrays["samples"]))
        return tf.reshape(samples, [-1, self.equations]) * tf.math.rsqrt(self._area)

    def _spread(self, y: tf.Tensor) -> tf.Tensor:
        """Zero-filled spectra [B·coils,H,W], scaled for `ifft2d`."""
        values = pairs.to_complex(tf.reshape(y * tf.sqrt(self._area), [-1, 2 * self.y_shape[-1]]))
        spectra = sampling.place(values, self.arrays["samples"], self._plane_size)
        return tf.reshape(spectra, [-1, *self.image_shape[:2]])

    @property
    def _plane_size(self) -> int | tf.Tensor:
        return self.image_shape[0] * self.image_shape[1]

    @property
    def _area(self) -> tf.Tensor:
        return tf.cast(self._plane_size, tf.float32)

    @property
    def mask(self) -> tf.Tensor:
        ones = tf.ones([1, self.y_shape[-1]])
        flat = sampling.place(ones, self.arrays["samples"], self._plane_size)
        return tf.reshape(flat, self.image_shape[:2])

    def withholdable(self) -> tf.Tensor:
        # A sample goes with its conjugate and with the other coils', or they give it away.
        shape = self.image_shape[:2]
        draws = tf.where(radii(shape) > CENTRE, paired_draws(shape, (0, 0)), 1)
        own = tf.repeat(sampling.pick(draws[None], self.arrays["samples"])[0], 2)
        return tf.tile(own, [self.samples // self.y_shape[-1]])


class Fourier(Cartesian, kind="fourier"):
    """y = fft2(x, norm="ortho")[mask], for a complex image x or, if `real`, a real one."""

    simulated_as = "fourier"

    def __init__(self, mask: Any, real: bool = False) -> None:
        shape, samples = sampled(mask)
        arrays = {"samples": samples}
        super().__init__([*shape, 1 if real else 2], shape_of(samples), arrays, is_complex=True)

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["mask"], bool(np.all(arrays.get("real", False))))

    @classmethod
    def random(cls, shape: Sequence[int], rate: float, key: tf.Tensor) -> Self:
        """Denser towards low frequencies, and conjugate-symmetric so that y is Hermitian."""
        return cls.lowest(paired_draws(shape, key) * radii(shape) ** 3, sampling.count(shape, rate))

    @classmethod
    def lowest(cls, ranks: tf.Tensor, count: int | tf.Tensor) -> Self:
        """Samples a real image at the `count` frequencies of lowest rank, and any that tie."""
        last = tf.sort(tf.reshape(ranks, [-1]))[count - 1]
        return cls(tf.cast(ranks <= last, tf.float32), real=True)

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return self._sample(pairs.join(images))

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return pairs.split(tf.signal.ifft2d(self._spread(y)), self.image_shape[2])

    def _factor(self) -> dict[str, tf.Tensor]:
        # AᵀA is diagonal in frequency. For a real image, a sample also tells half of its conjugate.
        real = self.image_shape[2] == 1
        response = (self.mask + mirrored(self.mask)) / 2 if real else self.mask
        half, whole = (
            tf.reduce_sum(tf.cast(response == level, tf.float32)) * self.image_shape[2]
            for level in (0.5, 1)
        )
        null = tf.cast(self.equations, tf.float32) - half - whole
        spectrum = Spectrum(tf.constant([0, 0.5, 1]), tf.stack([null, half, whole]))
        return {"response": response, **spectrum._asdict()}

    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # A straight line through the two eigenvalues. What it gives the null space, Aᵀ erases.
        half, whole = 1 / (0.5 + ridge), 1 / (1 + ridge)
        null, slope = 2 * half - whole, 2 * (whole - half)
        return null * y + slope * self._gram(y), tf.concat([null, half, whole], 1)

    def least_squares(self, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        gains = tf.math.reciprocal_no_nan(self.factored.arrays["response"] + ridge[..., None])
        planes = tf.signal.ifft2d(self._spread(y) * tf.complex(gains, 0.0))
        return pairs.split(planes, self.image_shape[2])

    def stored_arrays(self) -> dict[str, np.ndarray]:
        return {"mask": self.mask.numpy() > 0, "real": np.array(self.image_shape[2] == 1)}


def mirrored(spectrum: tf.Tensor) -> tf.Tensor:
    """The value at frequency −k in the place of that at k."""
    return tf.roll(tf.reverse(spectrum, [-2, -1]), [1, 1], [-2, -1])


def paired_draws(shape: Sequence[int], key: Any) -> tf.Tensor:
    """Uniform in [0, 1), and the same at the frequencies k and −k."""
    draws = tf.random.stateless_uniform(shape, key)
    return (draws + mirrored(draws)) % 1


def radii(shape: Sequence[Size]) -> Any:
    """Each frequency's distance from zero, in cycles per pixel."""
    if any(map(tf.is_tensor, shape)):
        rows, columns = (tf.minimum(tf.range(n), n - tf.range(n)) / n for n in shape)
        return tf.cast(tf.sqrt(rows[:, None] ** 2 + columns**2), tf.float32)
    rows, columns = map(np.fft.fftfreq, shape)
    return np.hypot(rows[:, None], columns).astype(np.float32)


def sampled(mask: Any) -> tuple[tuple[Any, ...], tf.Tensor]:
    mask = tf.abs(checks.numbers(mask, "mask", [2])) > 0
    checks.require(tf.reduce_any(mask), "mask is all zeros; it must mark the sampled frequencies")
    samples = tf.cast(tf.where(tf.reshape(mask, [-1]))[:, 0], tf.int32)
    return checks.image_shape(shape_of(mask)), samples
