"""Sparse recovery of images in a wavelet basis, on the operators of `ldamp_tf`."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import pywt
import tensorflow as tf

from asista_tf.unfolded.layers import Unfolded
from asista_tf.unfolded.problem import Lasso
from ldamp_tf.core.errors import InputError
from ldamp_tf.operators import Chain, Operator
from ldamp_tf.operators.levels import flat_fit
from ldamp_tf.operators.measured import as_rows

LEVELS = 4


class Wavelets(Operator):
    """Wᵀ: from orthonormal wavelet coefficients, with periodic edges, to the image.

    The coefficients cover the image's sides rounded up to a multiple of 2⁴.
    """

    def __init__(self, shape: Sequence[int], wavelet: str = "sym4") -> None:
        sides = [side + -side % 2**LEVELS for side in shape[:2]]
        self.filters = [
            [_analysis(side >> level, wavelet) for side in sides] for level in range(LEVELS)
        ]
        super().__init__([*sides, shape[2]], shape, {})

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        planes = tf.transpose(tf.reshape(images, [-1, *self.image_shape]), [0, 3, 1, 2])
        for rows, columns in reversed(self.filters):
            planes = _in_corner(planes, rows.T, columns.T)
        cropped = tf.transpose(planes, [0, 2, 3, 1])[:, : self.y_shape[0], : self.y_shape[1]]
        return tf.reshape(cropped, [-1, self.equations])

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        images = tf.reshape(y, [-1, *self.y_shape])
        padded = tf.image.pad_to_bounding_box(images, 0, 0, *self.image_shape[:2])
        planes = tf.transpose(padded, [0, 3, 1, 2])
        for rows, columns in self.filters:
            planes = _in_corner(planes, rows, columns)
        return tf.transpose(planes, [0, 2, 3, 1])


@keras.saving.register_keras_serializable("asista_tf")
class ImageModel(keras.Model):
    """Minimises ½‖y − A Wᵀc‖² + λ‖c‖₁ by `solver`, for the image less its mean level.

    λ is for ‖A‖ = 1 and pixels in [0, 1].
    """

    def __init__(
        self, solver: Unfolded, lam: float = 0.003, wavelet: str = "sym4", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if wavelet not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(wavelet).orthogonal:
            raise InputError(f"`wavelet` is {wavelet!r}; expected an orthogonal one, such as sym4")
        self.solver, self.lam, self.wavelet, self.built = solver, lam, wavelet, True

    def call(
        self, y: tf.Tensor, *, operator: Operator, depth: int | None = None, training: bool = False
    ) -> tf.Tensor:
        basis = Chain(operator.factored, Wavelets(operator.image_shape, self.wavelet))
        flat = flat_fit(y, operator)
        lipschitz = tf.reduce_max(basis.spectrum.eigenvalues)
        problem = Lasso(basis, self.lam * lipschitz, lipschitz, pairs=operator.layout.is_complex)
        coefficients, _ = self.solver.unroll(
            y - operator.measure(flat), problem, depth, training=training
        )
        return flat + basis.image(coefficients)

    def recover(self, y: Any, operator: Operator) -> np.ndarray:
        """Takes and returns what `ldamp_tf.recover` does."""
        rows, is_batch = as_rows(y, operator)
        images = operator.layout.to_images(self(rows, operator=operator).numpy())
        return images if is_batch else images[0]

    def get_config(self) -> dict[str, Any]:
        solver = keras.saving.serialize_keras_object(self.solver)
        return {"name": self.name, "solver": solver, "lam": self.lam, "wavelet": self.wavelet}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "solver": keras.saving.deserialize_keras_object(config["solver"])})


def _analysis(size: int, wavelet: str) -> np.ndarray:
    """One level in one dimension, as an orthogonal matrix: the coarse half above the fine."""
    return np.concatenate(
        pywt.dwt(np.eye(size), wavelet, "periodization", axis=0), dtype=np.float32
    )


def _in_corner(planes: tf.Tensor, rows: np.ndarray, columns: np.ndarray) -> tf.Tensor:
    height, width = len(rows), len(columns)
    corner = tf.matmul(tf.matmul(rows, planes[..., :height, :width]), columns.T)
    top = tf.concat([corner, planes[..., :height, width:]], -1)
    return tf.concat([top, planes[..., height:, :]], -2)
