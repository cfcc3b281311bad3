"""Colour: one grey operator for all three channels, or one for each. y is [3, ...]."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.linalg.spectra import Spectrum
from ldamp_tf.operators.base import Operator
from ldamp_tf.operators.blocks import Blocks
from ldamp_tf.operators.diffraction import CodedDiffraction
from ldamp_tf.operators.matrix import Matrix


class Colour(Operator):
    """The same patterns for red, green and blue, as with three detectors behind one mask."""

    def __init__(self, grey: Operator) -> None:
        if grey.image_shape[2] != 1:
            raise InputError("colour needs an operator on real grey images")
        self._grey = grey
        super().__init__([*grey.image_shape[:2], 3], [3, *grey.y_shape], {}, grey.is_complex)

    @property
    def grey(self) -> Operator:
        return self._grey

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        planes = tf.reshape(tf.transpose(images, [0, 3, 1, 2]), [-1, *self.grey.image_shape])
        return tf.reshape(self.grey.measure(planes), [-1, self.equations])

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        planes = self.grey.back_project(tf.reshape(y, [-1, self.grey.equations]))
        return tf.transpose(tf.reshape(planes, [-1, 3, *self.image_shape[:2]]), [0, 2, 3, 1])

    def with_arrays(self, arrays: Mapping[str, Any]) -> Self:
        operator = super().with_arrays(arrays)
        operator._grey = self.grey
        return operator


class PerChannel(Operator):
    """Other patterns for each channel. The detail that they share is then measured three times."""

    grey_class: ClassVar[type[Operator]]

    def __init__(self, channels: Sequence[Operator]) -> None:
        first = channels[0]
        arrays = _labelled([channel.arrays for channel in channels])
        super().__init__([*first.image_shape[:2], 3], [3, *first.y_shape], arrays, first.is_complex)

    @property
    def channels(self) -> list[Operator]:
        def channel(label: str) -> Operator:
            own = {name[1:]: array for name, array in self.arrays.items() if name[0] == label}
            return self.grey_class.assemble(
                self.image_shape[:2], self.y_shape[1:], own, self.is_complex
            )

        return list(map(channel, "rgb"))

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        planes = tf.split(images, 3, axis=-1)
        return tf.concat([c.measure(x) for c, x in zip(self.channels, planes, strict=True)], 1)

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        parts = tf.split(y, 3, axis=1)
        return tf.concat([c.back_project(y) for c, y in zip(self.channels, parts, strict=True)], -1)

    @property
    def is_factored(self) -> bool:
        return self.channels[0].is_factored

    def _factor(self) -> dict[str, tf.Tensor]:
        return _labelled([channel.factored.arrays for channel in self.channels])

    @property
    def spectrum(self) -> Spectrum:
        spectra = [channel.spectrum for channel in self.factored.channels]
        return Spectrum(*(tf.concat(parts, 0) for parts in zip(*spectra, strict=True)))

    @property
    def energy(self) -> tf.Tensor:
        return tf.add_n([channel.energy for channel in self.channels])

    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        pairs = zip(self.factored.channels, tf.split(y, 3, axis=1), strict=True)
        duals, gains = zip(*(c.invert_gram(part, ridge) for c, part in pairs), strict=True)
        return tf.concat(duals, 1), tf.concat(gains, 1)

    def stored_arrays(self) -> dict[str, np.ndarray]:
        stored = [channel.stored_arrays() for channel in self.channels]
        return {name: np.stack([arrays[name] for arrays in stored]) for name in stored[0]}


class MatrixPerChannel(PerChannel):
    kind, grey_class = Matrix.kind, Matrix


class DiffractionPerChannel(PerChannel):
    kind, grey_class = CodedDiffraction.kind, CodedDiffraction


class BlocksPerChannel(PerChannel):
    kind, grey_class = Blocks.kind, Blocks


def per_channel(channels: Sequence[Operator]) -> PerChannel:
    """Joins three dense, coded-diffraction or block operators of one size."""
    for joined in (MatrixPerChannel, DiffractionPerChannel, BlocksPerChannel):
        if [type(channel) for channel in channels] == [joined.grey_class] * 3:
            if any(not channel.shape.is_compatible_with(channels[0].shape) for channel in channels):
                raise InputError("the channels' operators differ in size")
            return joined(channels)
    raise InputError("expected three operators of one kind: Matrix, CodedDiffraction or Blocks")


def _labelled(arrays: Sequence[Mapping[str, tf.Tensor]]) -> dict[str, tf.Tensor]:
    return {label + k: v for label, own in zip("rgb", arrays, strict=True) for k, v in own.items()}
