"""One operator for each channel of an image, or the same one for all. y is [channels, ...]."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.core.layout import Layout
from ldamp_tf.linalg.spectra import Spectrum
from ldamp_tf.operators.base import Composite, Operator


class Stack(Composite):
    """Part k measures the k-th group of `layout`'s channels."""

    def __init__(self, parts: Sequence[Operator], layout: Layout) -> None:
        first = parts[0]
        if any(not part.shape.is_compatible_with(first.shape) for part in parts):
            raise InputError("the channels' operators differ in size")
        super().__init__(layout, [len(parts), *first.y_shape], {}, first.is_complex, parts)

    @property
    def channels(self) -> Sequence[Operator]:
        return self.parts

    @property
    def cameras(self) -> Sequence[Any]:
        return [camera for part in self.channels for camera in part.cameras]

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return tf.concat([part.measure(x) for part, x in self._shared_out(images, -1)], 1)

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return tf.concat([part.back_project(own) for part, own in self._shared_out(y, 1)], -1)

    @property
    def spectrum(self) -> Spectrum:
        spectra = [part.spectrum for part in self.factored.channels]
        return Spectrum(*(tf.concat(fields, 0) for fields in zip(*spectra, strict=True)))

    @property
    def energy(self) -> tf.Tensor:
        return tf.add_n([part.energy for part in self.channels])

    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        solved = [part.invert_gram(own, ridge) for part, own in self.factored._shared_out(y, 1)]
        duals, gains = zip(*solved, strict=True)
        return tf.concat(duals, 1), tf.concat(gains, 1)

    def withholdable(self) -> tf.Tensor:
        return tf.concat([part.withholdable() for part in self.channels], 0)

    def _shared_out(self, whole: tf.Tensor, axis: int) -> list[tuple[Operator, tf.Tensor]]:
        return [*zip(self.channels, tf.split(whole, len(self.channels), axis), strict=True)]


class PerChannel(Stack):
    """Other patterns for each colour. The detail that they share is then measured three times."""

    kind = property(lambda self: self.parts[0].kind)

    def __init__(self, channels: Sequence[Operator]) -> None:
        classes = [type(channel) for channel in channels]
        if classes != classes[:1] * 3 or not hasattr(classes[0], "stackable"):
            raise InputError(
                "expected three operators of one kind: Matrix, CodedDiffraction or Blocks"
            )
        super().__init__(channels, _in_colour(channels[0]))

    def stored_arrays(self) -> dict[str, np.ndarray]:
        stored = [channel.stored_arrays() for channel in self.channels]
        names = stored[0].keys() & self.parts[0].stackable
        return {name: np.stack([arrays[name] for arrays in stored]) for name in names}


class Colour(Stack):
    """The same patterns for red, green and blue, as with three detectors behind one mask."""

    def __init__(self, grey: Operator) -> None:
        Operator.__init__(self, _in_colour(grey), [3, *grey.y_shape], {}, grey.is_complex, [grey])

    @property
    def grey(self) -> Operator:
        return self.parts[0]

    @property
    def channels(self) -> Sequence[Operator]:
        return self.parts * self.y_shape[0]


per_channel = PerChannel


def _in_colour(grey: Operator) -> Layout:
    if grey.layout.channels != 1:
        raise InputError("colour needs an operator on real grey images")
    return copy.replace(grey.layout, colours=3)
