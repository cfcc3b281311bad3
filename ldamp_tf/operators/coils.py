"""What k-space from an array of coils has in common, on a grid or off it."""

from typing import Any, ClassVar, Self, override

import numpy as np
import tensorflow as tf

from ldamp_tf.core.display import merged_sets
from ldamp_tf.core.layout import Layout, Size
from ldamp_tf.linalg.batches import as_float
from ldamp_tf.linalg.chebyshev import chebyshev
from ldamp_tf.operators import checks, pairs
from ldamp_tf.operators.base import Operator, shape_of

OUTER_SHARE = 0.1  # Of the samples: those of highest frequency, which hold the least signal.
FAINT = 1e-3  # Of the typical sensitivity.


class Coils(Operator):
    """y[c] = T(maps[c] · x) for a sampled Fourier transform T, which a subclass supplies.

    With maps [sets,coils,H,W], x is a stack of one image for each set, and their signals add.
    `unmixing` [scanner's coils, coils] undoes any whitening or compression of the coils. With
    it, a recovery's magnitude is the root sum of squares of the scanner's coils.
    TᴴT is a convolution, so AᵀA needs only FFTs and T's `response`.
    """

    is_kspace = has_coils = True
    spreads_evenly = False
    most_solver_steps = 6
    padding = 1
    positions_name: ClassVar[str]  # Of the array that has a row for each sample.

    def _sample(self, planes: tf.Tensor) -> tf.Tensor:
        """T, from complex [B,coils,H,W] to [B, equations]."""
        raise NotImplementedError

    def _unsample(self, y: tf.Tensor) -> tf.Tensor:
        """Tᴴ, from [B, equations] to complex [B·coils,H,W]."""
        raise NotImplementedError

    def response(self) -> tf.Tensor:
        """The spectrum of TᴴT, on a grid `padding` times as fine as the image's."""
        raise NotImplementedError

    def radii(self) -> tf.Tensor:
        """Each sample's distance from the zero frequency, in cycles per pixel."""
        raise NotImplementedError

    def completed(self, images: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        """What to show for an estimate of x, which is arbitrary where no coil sees."""
        if "unmixing" in self.arrays:
            scanners = tf.einsum("rc,schw->srhw", self.arrays["unmixing"], self.maps)
            shading = tf.sqrt(tf.reduce_sum(power(scanners), 1))
        else:
            shading = tf.minimum(self.sensitivity / (FAINT * self.typical_sensitivity), 1)
        return images * per_part(shading)

    @override
    def shown(self, images: np.ndarray) -> np.ndarray:
        return merged_sets(images) if self.layout.stack else images

    @override
    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return self._sample(self._expand(images))

    @override
    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return self._combine(self._unsample(y))

    def normal(self, images: tf.Tensor, response: tf.Tensor) -> tf.Tensor:
        """AᵀA x."""
        spectra = tf.signal.fft2d(self._padded(self._expand(images))) * tf.complex(response, 0.0)
        planes = tf.signal.ifft2d(spectra)
        if self.padding > 1:
            planes = planes[..., : self.layout.height, : self.layout.width]
        return self._combine(planes)

    def density(self, response: tf.Tensor) -> tf.Tensor:
        """The diagonal of AᵀA among the image's frequencies: the response, blurred by the maps."""
        blur = tf.reduce_sum(power(tf.signal.fft2d(self._padded(self.maps[0]))), 0)
        spread, overlap = (tf.signal.ifft2d(tf.complex(part, 0.0)) for part in (response, blur))
        fine = tf.math.real(tf.signal.fft2d(spread * tf.math.conj(overlap)))
        return tf.nn.relu(fine[:: self.padding, :: self.padding]) / self._area

    @override
    def _factor(self) -> dict[str, tf.Tensor]:
        # Eigenvalues crowd at the top, so an overshoot there would hit much of the image.
        # As an array, the choice is stored with a model, whose answers then never change.
        return super()._factor() | {"falls_short": tf.constant(1.0)}

    @override
    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        steps, may_overshoot = self.most_solver_steps, "falls_short" not in self.factored.arrays
        return chebyshev(self._gram, self.spectrum, y, ridge, steps, may_overshoot)

    def at_samples(self, chosen: tf.Tensor) -> Self:
        """The same coils, with only the samples that `chosen` [m] marks."""
        arrays = {name: self.arrays[name] for name in ("maps", self.positions_name)}
        arrays[self.positions_name] = own = tf.boolean_mask(arrays[self.positions_name], chosen)
        return self.replace(arrays=arrays, y_shape=(self.y_shape[0], shape_of(own)[0]))

    def most_noise(self, y: tf.Tensor) -> tf.Tensor:
        """The variance [B] of the quietest mixture of coils at the highest frequencies."""
        count, coils = self.y_shape[-1], tf.shape(self.maps)[1]
        wanted = tf.maximum(tf.cast(OUTER_SHARE * as_float(count), tf.int32), 16 * coils)
        outer = tf.math.top_k(self.radii(), tf.minimum(wanted, count), sorted=False).indices
        samples = tf.gather(tf.reshape(pairs.to_complex(y), [-1, coils, count]), outer, axis=2)
        covariance = tf.stop_gradient(tf.matmul(samples, samples, adjoint_b=True))
        least = tf.nn.relu(tf.math.real(tf.linalg.eigvalsh(covariance)[:, 0]))
        # Marchenko and Pastur's lower edge, which one coil alone does not have.
        edge = tf.sqrt(as_float(tf.size(outer))) - tf.sqrt(as_float(coils - 1))
        return least / (2 * tf.maximum(edge, 1) ** 2)

    @property
    def maps(self) -> tf.Tensor:
        """[sets,coils,H,W]."""
        maps = self.arrays["maps"]
        return maps if len(maps.shape) == 4 else maps[None]

    @property
    def sensitivity(self) -> tf.Tensor:
        """Σ |maps|² over the coils, [sets,H,W]."""
        return tf.reduce_sum(power(self.maps), 1)

    @property
    def typical_sensitivity(self) -> tf.Tensor:
        """Its mean, in which pixels that no coil sees do not count."""
        sensitivity = self.sensitivity
        return tf.reduce_sum(sensitivity**2) / tf.reduce_sum(sensitivity)

    @property
    @override
    def energy(self) -> tf.Tensor:
        return 2 * tf.reduce_sum(self.sensitivity) * as_float(self.y_shape[-1]) / self._area

    @property
    def _area(self) -> tf.Tensor:
        return as_float(self.layout.height * self.layout.width)

    def _expand(self, images: tf.Tensor) -> tf.Tensor:
        """Each coil's image, [B,coils,H,W]."""
        sets = zip(tf.unstack(self.maps), to_sets(images), strict=True)
        return tf.add_n([maps * image[:, None] for maps, image in sets])

    def _combine(self, planes: tf.Tensor) -> tf.Tensor:
        planes = tf.reshape(planes, [-1, *shape_of(self.maps)[1:]])
        sets = tf.unstack(tf.math.conj(self.maps))
        return from_sets([tf.reduce_sum(maps * planes, 1) for maps in sets])

    def _padded(self, planes: tf.Tensor) -> tf.Tensor:
        if self.padding == 1:
            return planes
        more = [[0, (self.padding - 1) * side] for side in self.image_shape[:2]]
        return tf.pad(planes, [[0, 0]] * (len(planes.shape) - 2) + more)


def checked_maps(maps: Any, shape: tuple[Size, ...], other: str) -> tuple[tf.Tensor, Layout]:
    """The maps, and the layout of their image. `shape` is that of the argument named `other`."""
    maps = checks.numbers(maps, "maps", [3, 4], tf.complex64)
    own = tf.stack(shape_of(maps)[-2:])
    message = f"maps are {{}} in size, but {other} is {{}}; they must agree"
    checks.require(tf.reduce_all(own == tf.stack(shape)), message, own, tf.stack(shape))
    checks.require(tf.reduce_any(maps != 0), "maps are all zeros")
    height, width = shape
    return maps, Layout(height, width, is_complex=True, stack=tuple(maps.shape[:-3]))


def checked_unmixing(unmixing: Any, coils: Size) -> dict[str, tf.Tensor]:
    """As an operator's arrays: none, where the coils are the scanner's own."""
    if unmixing is None:
        return {}
    unmixing = checks.numbers(unmixing, "unmixing", [2], tf.complex64)
    found, message = shape_of(unmixing)[1], "unmixing has {} columns, but there are {} coils"
    checks.require(tf.equal(found, coils), message, found, coils)
    return {"unmixing": unmixing}


def per_part(planes: tf.Tensor) -> tf.Tensor:
    """[sets,H,W] → [H,W,2·sets], the same for a set's real and imaginary part."""
    return tf.repeat(tf.transpose(planes, [1, 2, 0]), 2, -1)


def to_sets(images: tf.Tensor) -> list[tf.Tensor]:
    """Real [B,H,W,2·sets] → a complex [B,H,W] for each set."""
    return [pairs.join(part) for part in tf.split(images, images.shape[-1] // 2, -1)]


def from_sets(sets: list[tf.Tensor]) -> tf.Tensor:
    return tf.concat([pairs.split(image, 2) for image in sets], -1)


def power(values: tf.Tensor) -> tf.Tensor:
    return tf.square(tf.math.real(values)) + tf.square(tf.math.imag(values))
