"""A single-pixel camera that shows Hadamard patterns, by the fast transform."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.linalg
import tensorflow as tf

from ldamp_tf.linalg import spectra
from ldamp_tf.operators import checks, sampling
from ldamp_tf.operators.base import Operator, Size, shape_of

RADIX = 32
SYLVESTER = scipy.linalg.hadamard(RADIX, np.float32)


class Hadamard(Operator, kind="hadamard"):
    """y = scipy.linalg.hadamard(N)[patterns] @ x.ravel(), with entries ±1.

    Sides that are no power of two are first padded with zeros to the next. `permutation`, if
    given, scrambles the pixels: column j of the matrix then meets pixel `permutation[j]`.
    """

    simulated_as = "hadamard"
    most_solver_steps = 8

    def __init__(self, patterns: Any, shape: Sequence[Size], permutation: Any = None) -> None:
        shape = checks.image_shape(shape)
        size = next_power(shape[0]) * next_power(shape[1])
        arrays = {"patterns": checks.indices(patterns, "patterns", size)}
        if permutation is not None:
            arrays["permutation"] = checks.indices(permutation, "permutation", size)
            distinct = tf.size(tf.unique(arrays["permutation"]).y)
            complete = (distinct == size) & (tf.size(arrays["permutation"]) == size)
            checks.require(complete, "permutation must name each of {} pixels once", size)
        super().__init__(shape, shape_of(arrays["patterns"]), arrays)

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["patterns"], shape[:2], arrays.get("permutation"))

    @classmethod
    def random(cls, shape: Sequence[int], rate: float, key: tf.Tensor) -> Self:
        return cls(coarse_to_fine(shape)[: sampling.count(shape, rate)], shape)

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        padding = [[0, next_power(side) - side] for side in self.image_shape[:2]]
        pixels = tf.reshape(tf.pad(images[..., 0], [[0, 0], *padding]), [-1, self._size])
        if "permutation" in self.arrays:
            pixels = sampling.pick(pixels, self.arrays["permutation"])
        return sampling.pick(_transform(pixels, self._size), self.arrays["patterns"])

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        pixels = _transform(sampling.place(y, self.arrays["patterns"], self._size), self._size)
        if "permutation" in self.arrays:
            pixels = sampling.place(pixels, self.arrays["permutation"], self._size)
        height, width, _ = self.image_shape
        padded = tf.reshape(pixels, [-1, next_power(height), next_power(width), 1])
        return padded[:, :height, :width]

    @property
    def resolved_share(self) -> tf.Tensor:
        return tf.cast(self.samples / self._size, tf.float32)

    @property
    def _size(self) -> Size:
        return next_power(self.image_shape[0]) * next_power(self.image_shape[1])

    def _factor(self) -> dict[str, tf.Tensor]:
        return spectra.flat_or_lanczos(self._gram, self.equations)._asdict()

    def withholdable(self) -> tf.Tensor:
        # The coarsest patterns carry the picture's outline.
        height, width = map(next_power, self.image_shape[:2])
        rows, columns = self.arrays["patterns"] // width, self.arrays["patterns"] % width
        cells = tf.where(self.samples < 512, 4, 8)
        is_coarse = rows % tf.maximum(height // cells, 1) == 0
        is_coarse &= columns % tf.maximum(width // cells, 1) == 0
        return tf.where(is_coarse, 1.0, super().withholdable())

    def stored_arrays(self) -> dict[str, np.ndarray]:
        names = {"patterns", "permutation"} & self.arrays.keys()
        return {name: self.arrays[name].numpy() for name in names}


def next_power(size: Size) -> Size:
    if isinstance(size, int):
        return 1 << (size - 1).bit_length()
    return _next_power(size)


@tf.function(input_signature=[tf.TensorSpec([], tf.int32)], autograph=False)
def _next_power(size: tf.Tensor) -> tf.Tensor:
    powers = 2 ** tf.range(31)
    return tf.reduce_min(tf.where(powers >= size, powers, 2**30))


def sequency_order(size: int) -> np.ndarray:
    """The rows of the Hadamard matrix by their count of sign changes: Gray code, bits reversed."""
    gray = np.arange(size) ^ (np.arange(size) >> 1)
    bits = size.bit_length() - 1
    return sum(((gray >> bit & 1) << (bits - 1 - bit) for bit in range(bits)), np.zeros_like(gray))


def sign_changes(size: int) -> np.ndarray:
    """In each row of the Hadamard matrix."""
    return np.argsort(sequency_order(size))


def coarse_to_fine(shape: Sequence[int]) -> np.ndarray:
    """The patterns by their spatial frequency in two dimensions."""
    height, width = map(next_power, shape)
    rows, columns = (sign_changes(side) / side for side in (height, width))
    return np.argsort(np.sqrt(rows[:, None]) + np.sqrt(columns), axis=None, kind="stable")


def cake_cutting(shape: Sequence[int]) -> np.ndarray:
    """The patterns by their count of connected pieces. Ties keep the natural order."""
    rows, columns = (sign_changes(next_power(side)) + 1 for side in shape)
    return np.argsort(np.outer(rows, columns), axis=None, kind="stable")


# Rows of the natural Hadamard matrix in the order shown, for a shape of powers of two.
ORDERS: dict[str, Callable[[Sequence[int]], np.ndarray]] = {
    "natural": lambda shape: np.arange(math.prod(shape)),
    "sequency": lambda shape: sequency_order(math.prod(shape)),
    "coarse_to_fine": coarse_to_fine,
    "cake_cutting": cake_cutting,
}


def _transform(values: tf.Tensor, size: Size) -> tf.Tensor:
    return (_by_digits if isinstance(size, int) else _for_any_size)(values, size)


def _by_digits(values: tf.Tensor, size: Size) -> tf.Tensor:
    """H is a Kronecker product of small ones. Each mixes the last digit and puts it first."""
    for stride in (RADIX**digit for digit in range(6)):  # 32⁶ exceeds the largest image.
        if not isinstance(size, int):
            radix = tf.clip_by_value(size // stride, 1, RADIX)
        elif stride < size:
            radix = min(size // stride, RADIX)
        else:
            break
        small = tf.constant(SYLVESTER)[:radix, :radix]
        values = tf.matmul(small, tf.reshape(values, [-1, radix]), transpose_b=True)
    return tf.transpose(tf.reshape(values, [size, -1]))


# Traced once, since a graph that takes any size would hold all digits at each use.
_for_any_size = tf.function(
    _by_digits, [tf.TensorSpec([None, None]), tf.TensorSpec([], tf.int32)], autograph=False
)
