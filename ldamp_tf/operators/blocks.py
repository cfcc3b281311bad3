"""A block camera: one small matrix, applied to each square block of the image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.operators import checks, spectra
from ldamp_tf.operators.base import Operator, Size, shape_of


class Blocks(Operator):
    """y[k] = matrix @ block_k.ravel(), the image being zero beyond its right and bottom edges.

    `positions` [blocks, 2] gives each block's row and column, counted in blocks. Without it, all
    blocks come row by row.
    """

    kind = "block"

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
            checks.require(tf.equal(tf.shape(positions)[-1], 2), "positions must be [blocks, 2]")
            positions = checks.indices(positions, "positions", tf.stack(grid), rank=2)
            slots = positions[:, 0] * grid[1] + positions[:, 1]
            distinct = tf.size(tf.unique(slots).y) == tf.size(slots)
            checks.require(distinct, "positions name a block twice; average its readings")
        arrays = {"matrix": matrix, "slots": slots}
        super().__init__([height, width], [shape_of(slots)[0], rows], arrays)

    @property
    def side(self) -> int:
        return math.isqrt(self.arrays["matrix"].shape[1])

    @property
    def grid(self) -> tuple[Size, Size]:
        return -(-self.image_shape[0] // self.side), -(-self.image_shape[1] // self.side)

    def cut(self, images: tf.Tensor) -> tf.Tensor:
        """[B,H,W,1] → the measured blocks [B, blocks, side²]."""
        (rows, columns), side = self.grid, self.side
        height, width, _ = self.image_shape
        padded = tf.pad(
            images, [[0, 0], [0, rows * side - height], [0, columns * side - width], [0, 0]]
        )
        tiles = tf.transpose(tf.reshape(padded, [-1, side, columns, side]), [0, 2, 1, 3])
        return tf.gather(
            tf.reshape(tiles, [-1, rows * columns, side**2]), self.arrays["slots"], axis=1
        )

    def paste(self, blocks: tf.Tensor) -> tf.Tensor:
        """The adjoint of `cut`."""
        (rows, columns), side = self.grid, self.side
        shape = [rows * columns, tf.shape(blocks)[0], side**2]
        tiles = tf.scatter_nd(self.arrays["slots"][:, None], tf.transpose(blocks, [1, 0, 2]), shape)
        tiles = tf.transpose(tf.reshape(tiles, [rows, columns, -1, side, side]), [2, 0, 3, 1, 4])
        padded = tf.reshape(tiles, [-1, rows * side, columns * side, 1])
        return padded[:, : self.image_shape[0], : self.image_shape[1]]

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        y = tf.matmul(self.cut(images), self.arrays["matrix"], transpose_b=True)
        return tf.reshape(y, [-1, self.equations])

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return self.paste(tf.reshape(y, [-1, *self.y_shape]) @ self.arrays["matrix"])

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
