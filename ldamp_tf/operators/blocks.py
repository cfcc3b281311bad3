"""A block camera: one small matrix, applied to each square block of the image."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg import spectra
from ldamp_tf.operators import checks, sampling
from ldamp_tf.operators.base import Operator, Size, shape_of

SIMULATED_SIDE = 33


class Blocks(Operator, kind="block"):
    """y[k] = matrix @ block_k.ravel(), the image being zero beyond its right and bottom edges.

    `positions` [blocks, 2] gives each block's row and column, counted in blocks. Without it, all
    blocks come row by row.
    """

    simulated_as = "block"
    stackable = ("matrix", "positions")

    def __init__(self, matrix: Any, shape: Sequence[Size], positions: Any = None) -> None:
        matrix = checks.numbers(matrix, "matrix", [2])
        rows, columns = shape_of(matrix)
        side = math.isqrt(columns)
        checks.require(not matrix.dtype.is_complex, "a block matrix must be real")
        checks.require(side**2 == columns, "matrix has {} columns, which is no square", columns)
        checks.require(tf.reduce_any(matrix != 0), "matrix is all zeros")
        height, width = checks.image_shape(shape)
        grid = (-(-height // side), -(-width // side))
        if positions is None:
            slots = tf.range(grid[0] * grid[1])
        else:
            are_pairs = tf.reduce_all(tf.shape(positions)[-1:] == 2)
            checks.require(are_pairs, "positions must be [blocks, 2]")
            positions = checks.indices(positions, "positions", tf.stack(grid), rank=2)
            slots = positions[:, 0] * grid[1] + positions[:, 1]
            distinct = tf.size(tf.unique(slots).y) == tf.size(slots)
            checks.require(distinct, "positions name a block twice; average its readings")
        arrays = {"matrix": matrix, "slots": slots}
        super().__init__([height, width], [shape_of(slots)[0], rows], arrays)

    @classmethod
    def from_stored(cls, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["matrix"], shape[:2], arrays.get("positions"))

    @classmethod
    def random(cls, shape: Sequence[int], rate: float, key: tf.Tensor) -> Self:
        pixels = SIMULATED_SIDE**2
        draws = tf.random.stateless_normal([pixels, sampling.count([pixels], rate)], key)
        return cls(tf.transpose(tf.linalg.qr(draws).q), shape)

    @property
    def cameras(self) -> Sequence[Self]:
        return [self]

    @property
    def side(self) -> int:
        return math.isqrt(self.arrays["matrix"].shape[1])

    @property
    def grid(self) -> tuple[Size, Size]:
        return -(-self.image_shape[0] // self.side), -(-self.image_shape[1] // self.side)

    @property
    def sizes(self) -> tf.Tensor:
        """The count of the image's pixels in each measured block, [blocks, 1]."""
        slots, side = self.arrays["slots"], self.side
        tall = tf.minimum(self.image_shape[0] - slots // self.grid[1] * side, side)
        wide = tf.minimum(self.image_shape[1] - slots % self.grid[1] * side, side)
        return tf.cast(tall * wide, tf.float32)[:, None]

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        (rows, columns), side = self.grid, self.side
        tiles = tf.transpose(self._bands(images), [0, 2, 1, 3])
        blocks = self._pick(tf.reshape(tiles, [-1, rows * columns, side**2]))
        y = tf.matmul(tf.reshape(blocks, [-1, side**2]), self.arrays["matrix"], transpose_b=True)
        return tf.reshape(y, [-1, self.equations])

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        (rows, columns), side = self.grid, self.side
        blocks = tf.reshape(y, [-1, self.y_shape[1]]) @ self.arrays["matrix"]
        tiles = self._place(tf.reshape(blocks, [-1, self.y_shape[0], side**2]))
        bands = tf.transpose(tf.reshape(tiles, [-1, columns, side, side]), [0, 2, 1, 3])
        padded = tf.reshape(bands, [-1, rows * side, columns * side, 1])
        return padded[:, : self.image_shape[0], : self.image_shape[1]]

    def sums(self, images: tf.Tensor) -> tf.Tensor:
        """[B,H,W,1] → the sum over each measured block, [B, blocks, 1]."""
        sums = tf.reduce_sum(tf.reduce_sum(self._bands(images), 1), -1)
        return self._pick(tf.reshape(sums, [-1, self.grid[0] * self.grid[1], 1]))

    def spread(self, values: tf.Tensor) -> tf.Tensor:
        """The adjoint of `sums`: each block's value in all its pixels, and zero elsewhere."""
        images = tf.reshape(self._place(values), [-1, *self.grid, 1])
        for axis in (2, 1):
            images = tf.gather(images, tf.range(self.image_shape[axis - 1]) // self.side, axis=axis)
        return images

    def _bands(self, images: tf.Tensor) -> tf.Tensor:
        """[B,H,W,1] → [B · rows, side, columns, side]."""
        (rows, columns), side = self.grid, self.side
        height, width, _ = self.image_shape
        padding = [[0, 0], [0, rows * side - height], [0, columns * side - width]]
        return tf.reshape(tf.pad(tf.squeeze(images, -1), padding), [-1, side, columns, side])

    def _pick(self, tiles: tf.Tensor) -> tf.Tensor:
        """[B, rows · columns, k] → [B, blocks, k]."""
        return tf.gather(tiles, self.arrays["slots"], axis=1)

    def _place(self, blocks: tf.Tensor) -> tf.Tensor:
        """The adjoint of `_pick`, as a gather too: the slots of no block take an added zero one."""
        slots = self.arrays["slots"]
        counted = tf.range(1, tf.size(slots) + 1)
        owners = tf.scatter_nd(slots[:, None], counted, [self.grid[0] * self.grid[1]])
        return tf.gather(tf.pad(blocks, [[0, 0], [1, 0], [0, 0]]), owners, axis=1)

    def _factor(self) -> dict[str, tf.Tensor]:
        # Blocks on the right edge, on the bottom edge and in that corner see fewer pixels.
        (rows, columns), side, slots = self.grid, self.side, self.arrays["slots"]
        tall, wide = (
            tf.sequence_mask([side, (size - 1) % side + 1], side, tf.float32)
            for size in self.image_shape[:2]
        )
        windows = tf.reshape(tall[:, None, :, None] * wide[None, :, None, :], [4, 1, side**2])
        at_bottom = tf.cast(slots // columns == rows - 1, tf.int32)
        at_right = tf.cast(slots % columns == columns - 1, tf.int32)
        edges = tf.one_hot(2 * at_bottom + at_right, 4, axis=0)
        parts = spectra.factor(windows * self.arrays["matrix"])
        return {
            "basis": parts["basis"],
            "edges": edges,
            "eigenvalues": tf.reshape(parts["eigenvalues"], [-1]),
            "counts": tf.reshape(parts["counts"] * tf.reduce_sum(edges, 1, keepdims=True), [-1]),
        }

    def invert_gram(self, y: tf.Tensor, ridge: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        arrays = self.factored.arrays
        solved, gains = spectra.invert_factored(
            arrays["basis"],
            tf.reshape(arrays["eigenvalues"], [4, 1, -1]),
            tf.reshape(y, [-1, 1, *self.y_shape]),
            ridge[..., None, None],
        )
        own = tf.reduce_sum(solved * arrays["edges"][..., None], axis=1)
        return tf.reshape(own, tf.shape(y)), tf.reshape(gains, [tf.shape(y)[0], -1])

    def stored_arrays(self) -> dict[str, np.ndarray]:
        positions = np.stack(np.divmod(self.arrays["slots"].numpy(), self.grid[1]), axis=1)
        return {"matrix": self.arrays["matrix"].numpy(), "positions": positions}
