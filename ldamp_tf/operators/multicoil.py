"""Cartesian k-space from several coils."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, override

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg.batches import TINY, as_float
from ldamp_tf.operators.base import Operator, Size, shape_of
from ldamp_tf.operators.coils import FAINT, Coils, checked_maps, checked_unmixing, per_part, power
from ldamp_tf.operators.fourier import Cartesian, sampled

LOUD = 10.0  # A coil with more than this many times the usual noise power is not shown as it is.


class MultiCoil(Cartesian, Coils, kind="multicoil"):
    """y[c] = fft2(maps[c] * x, norm="ortho")[mask], for a complex image x."""

    positions_name = "samples"

    def __init__(self, mask: Any, maps: Any, unmixing: Any = None) -> None:
        shape, samples = sampled(mask)
        maps, layout = checked_maps(maps, shape, "mask")
        coils, arrays = shape_of(maps)[-3], {"samples": samples, "maps": maps}
        arrays |= checked_unmixing(unmixing, coils)
        Operator.__init__(self, layout, [coils, *shape_of(samples)], arrays, is_complex=True)

    @classmethod
    @override
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["mask"], arrays["maps"], arrays.get("unmixing"))

    @override
    def stored_arrays(self) -> dict[str, np.ndarray]:
        names = [name for name in ("maps", "unmixing") if name in self.arrays]
        return {"mask": self.mask.numpy() > 0} | {name: self.arrays[name].numpy() for name in names}

    @override
    def _unsample(self, y: tf.Tensor) -> tf.Tensor:
        return tf.signal.ifft2d(self._spread(y))

    @override
    def response(self) -> tf.Tensor:
        return self.mask

    @override
    def radii(self) -> tf.Tensor:
        height, width = self.image_shape[:2]
        rows, columns = self.arrays["samples"] // width, self.arrays["samples"] % width
        turns = tf.stack([as_float(rows) / as_float(height), as_float(columns) / as_float(width)])
        return tf.norm(turns - tf.round(turns), axis=0)

    @override
    def completed(self, images: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        """The coils combined, from the measured samples and the estimate's for all the others."""
        misfit = self._unsample(y - self.measure(images))
        seen = per_part(self.sensitivity)
        faint = FAINT * self.typical_sensitivity
        combined = (seen * images + self._combine(misfit)) / tf.maximum(seen, faint)
        if "unmixing" not in self.arrays:
            return combined
        unmixing, fitted = self.arrays["unmixing"], self._expand(images)
        noise = tf.reduce_sum(power(unmixing), 1, keepdims=True)
        usual = tf.sort(noise, 0)[(tf.shape(noise)[0] - 1) // 2]
        trust = tf.complex(tf.where(noise > LOUD * usual, usual / noise, 1), 0.0)
        coils = sum(
            tf.einsum("rc,bchw->brhw", weights, tf.reshape(planes, tf.shape(fitted)))
            for weights, planes in ((unmixing, fitted), (trust * unmixing, misfit))
        )
        size = tf.sqrt(tf.reduce_sum(power(coils), 1) + TINY)[..., None]
        # Where no map reaches, the image has no phase of its own.
        combined += 1e-6 * tf.one_hot(0, combined.shape[-1])
        return size * tf.math.l2_normalize(combined, -1, epsilon=1e-30)
