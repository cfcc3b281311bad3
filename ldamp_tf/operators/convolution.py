"""Blur, and cameras that have a diffuser or a mask in place of a lens."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.fft
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.linalg.spectra import Spectrum
from ldamp_tf.operators import checks
from ldamp_tf.operators.base import Operator, Size

type Sides = Sequence[int]

EDGES = ("open", "black", "wrapped")


class Convolution(Operator, kind="convolution"):
    """y = scipy.ndimage.convolve(x, psf, mode="constant"), as far as the `sensor` reaches.

    `psf` is [h,w], or [h,w,3] with one for each colour. It, the scene and the sensor all have their
    centre at index N // 2. The transforms run on a canvas on which nothing wraps into view.

    `edges` says what a recovery expects beyond the image: more of the scene, black, or the image's
    other side. With the last, mode is "wrap".
    """

    is_convolution = True
    spreads_evenly = property(lambda self: False)

    def __init__(
        self, psf: Any, shape: Sequence[Size], sensor: Sides | None = None, edges: str = "open"
    ) -> None:
        if any(map(tf.is_symbolic_tensor, (psf, *shape))):
            raise InputError("a convolution's canvas depends on its size; export it built in")
        shape, kernel = checks.image_shape(shape, (2, 3)), checks.numbers(psf, "psf", [2, 3])
        kernel = kernel if len(kernel.shape) == 3 else kernel[..., None]
        colours = [3] * (shape[2:] == (3,))
        if kernel.dtype.is_complex or kernel.shape[2] not in (1, *colours):
            raise InputError(f"psf has shape {kernel.shape}; expected real [h, w], or [h, w, 3]")
        checks.require(tf.reduce_all(tf.reduce_sum(kernel, [0, 1]) > 0), "psf holds no light")
        sensor = checks.image_shape(shape[:2] if sensor is None else sensor)
        if np.greater(sensor, shape[:2]).any():
            raise InputError(f"`shape` is {shape[:2]}, but it must cover the sensor's {sensor}")
        if edges not in EDGES:
            raise InputError(f"`edges` is {edges!r}; expected {', '.join(EDGES)}")
        # They shape the graph, which only an array's name or shape can do.
        super().__init__(shape, [*sensor, *colours], {"psf": kernel, edges: 1.0})
        canvas = [
            2 * scipy.fft.next_fast_len(-(-max(side, (side + seen + size) // 2 + 1) // 2), True)
            for side, seen, size in zip(self.scene, sensor, kernel.shape, strict=False)
        ]
        canvas = [*shape[:2]] if edges == "wrapped" else canvas
        self.arrays["kernel"] = tf.constant(_wrapped(kernel.numpy(), canvas))
        response = np.abs(scipy.fft.fft2(_wrapped(kernel.numpy(), sensor))) ** 2
        self.arrays["response"] = tf.constant(response, tf.float32)

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        sensor = arrays.get("sensor", shape[:2])
        if not any(map(tf.is_symbolic_tensor, shape)):
            sensor = checks.indices(sensor, "sensor", 2**31 - 1).numpy()
        edges = next((name for name in EDGES if name in arrays), "open")
        return cls(arrays["psf"], shape, sensor, edges)

    @property
    def is_lensless(self) -> bool:
        """Whether a point lights more than half of the sensor's height or width."""
        return bool(np.greater(self.arrays["psf"].shape[:2], np.divide(self.sensor, 2)).any())

    @property
    def sensor(self) -> Sides:
        return self.y_shape[:2]

    @property
    def scene(self) -> Sides:
        """The sides of all that can light the sensor. Behind a lens, that exceeds the image."""
        if self.is_lensless or "open" not in self.arrays:
            return self.image_shape[:2]
        sides = zip(self.image_shape, self.sensor, self.arrays["psf"].shape[:2], strict=False)
        return [max(side, seen + size // 2 * 2) for side, seen, size in sides]

    @property
    def transfer(self) -> tf.Tensor:
        return tf.signal.rfft2d(self.arrays["kernel"])

    def filtered(self, images: tf.Tensor, gains: tf.Tensor, sides: Sides) -> tf.Tensor:
        """[B,·,·,C] → [B, *sides, C], by `gains` on the canvas's half of the spectrum."""
        canvas = self.arrays["kernel"].shape[1:]
        planes = tf.transpose(centred(images, canvas), [0, 3, 1, 2])
        planes = tf.signal.irfft2d(tf.cast(gains, tf.complex64) * tf.signal.rfft2d(planes), canvas)
        return centred(tf.transpose(planes, [0, 2, 3, 1]), sides)

    def as_frames(self, y: tf.Tensor) -> tf.Tensor:
        return tf.reshape(y, [-1, *self.sensor, self.image_shape[2]])

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return tf.reshape(self.filtered(images, self.transfer, self.sensor), [-1, self.equations])

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return self.filtered(self.as_frames(y), tf.math.conj(self.transfer), self.image_shape[:2])

    @property
    def energy(self) -> tf.Tensor:
        """As if the sensor caught all of each point's light."""
        return self.equations * tf.reduce_mean(self.arrays["response"])

    def _factor(self) -> dict[str, tf.Tensor]:
        # One probe would miss the few strong eigenvalues, on which Chebyshev's steps diverge.
        eigenvalues, counts = Spectrum(**super()._factor())
        top = tf.reduce_max(tf.abs(self.transfer)) ** 2
        return Spectrum(tf.concat([eigenvalues, [top]], 0), tf.concat([counts, [0]], 0))._asdict()

    def stored_arrays(self) -> dict[str, np.ndarray]:
        edges = {name: np.array(True) for name in EDGES if name in self.arrays}
        return {"psf": self.arrays["psf"].numpy(), "sensor": np.array(self.sensor), **edges}


def centred(images: tf.Tensor, sides: Sides) -> tf.Tensor:
    """Cut, or padded with zeros, to [B, *sides, C]. Index N // 2 stays the centre."""
    height, width = images.shape[1:3]
    top, left = sides[0] // 2 - height // 2, sides[1] // 2 - width // 2
    if sides[0] <= height and sides[1] <= width:
        return images[:, -top : sides[0] - top, -left : sides[1] - left]
    return tf.image.pad_to_bounding_box(images, top, left, *sides)


def _wrapped(psf: np.ndarray, sides: Sides) -> np.ndarray:
    """[C, *sides], with the centre in the corner."""
    places = [
        (np.arange(size) - size // 2) % side for size, side in zip(psf.shape, sides, strict=False)
    ]
    kernel = np.zeros((*sides, psf.shape[2]), np.float32)
    np.add.at(kernel, np.ix_(*places), psf)
    return np.moveaxis(kernel, -1, 0)
