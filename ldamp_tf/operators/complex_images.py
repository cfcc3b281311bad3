"""Complex images through an operator with complex entries, and whether readings call for one."""

import copy
import math
import weakref

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.operators import pairs, probing
from ldamp_tf.operators.base import Operator

HIGHEST_WAVE = 2  # In cycles across the image.
SIGNIFICANCE = 8.0
LEAST_SHARE = 1e-4  # Of the readings' energy. A smaller imaginary part is not worth the equations.


class OnComplexImages(Operator):
    """A (u + iv) = A u + i A v."""

    kind = property(lambda self: self.parts[0].kind)
    holds_code = property(lambda self: self.parts[0].holds_code)
    energy = property(lambda self: 2 * self.parts[0].energy)
    has_independent_entries = property(probing.has_independent_entries)

    def __init__(self, real: Operator) -> None:
        if not real.is_complex or real.layout.channels != 1:
            raise InputError("a complex image needs complex readings, and one colour")
        layout = copy.replace(real.layout, is_complex=True)
        super().__init__(layout, real.y_shape, {}, True, [real])

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        real, imaginary = map(self.parts[0].measure, tf.split(images, 2, -1))
        return real + _times(1j, imaginary)

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return tf.concat([*map(self.parts[0].back_project, (y, _times(-1j, y)))], -1)

    def stored_arrays(self) -> dict[str, np.ndarray]:
        return {**self.parts[0].stored_arrays(), "real": np.array(False)}


_twins = weakref.WeakKeyDictionary[Operator, Operator]()


def declared(operator: Operator, real: bool) -> Operator:
    """The operator for images that are known to be real, or complex."""
    if real:
        return operator.replace(may_be_complex=False) if operator.may_be_complex else operator
    return operator if operator.layout.is_complex else OnComplexImages(operator)


def settled(operator: Operator, rows: np.ndarray) -> Operator:
    """The operator for complex images, if that is open and the readings [B, m] show one."""
    if not operator.may_be_complex or not _shows_imaginary_part(operator, np.nan_to_num(rows)):
        return operator
    if operator not in _twins:
        _twins[operator] = OnComplexImages(operator.replace()).replace(detector=operator.detector)
    return _twins[operator]


def _shows_imaginary_part(operator: Operator, rows: np.ndarray) -> bool:
    """An F test: whether coarse waves fit far better with complex amounts than with real ones."""
    height, width, _ = operator.image_shape
    cycles = np.mgrid[-HIGHEST_WAVE : HIGHEST_WAVE + 1, -HIGHEST_WAVE : HIGHEST_WAVE + 1]
    places = np.mgrid[:height, :width] / [[[height]], [[width]]]
    waves = np.cos(2 * np.pi * np.tensordot(cycles.reshape(2, -1).T, places, 1) - np.pi / 4)
    real = operator.measure(waves[..., None].astype(np.float32))
    both = np.concatenate([real, _times(1j, real)]).astype(float)
    y = rows.astype(float)
    by_real, by_both = (
        np.square(y - np.linalg.lstsq(basis.T, y.T, 1e-4)[0].T @ basis).sum(1)
        for basis in (both[: len(waves)], both)
    )
    spare = max(operator.equations - len(both), 0)
    chance = by_both * (len(waves) + SIGNIFICANCE * math.sqrt(2 * len(waves)))
    gain = by_real - by_both
    return bool(np.any((gain * spare > chance) & (gain > LEAST_SHARE * np.square(y).sum(1))))


def _times(factor: complex, rows: tf.Tensor) -> tf.Tensor:
    return pairs.to_pairs(factor * pairs.to_complex(rows))
