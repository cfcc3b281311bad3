"""Sparse recovery of images in a wavelet basis, on the operators of `ldamp_tf`."""

from typing import Any, Self

import keras
import numpy as np
import pywt
import tensorflow as tf

from asista_tf.unfolded.layers import Unfolded
from asista_tf.unfolded.problem import Lasso
from ldamp_tf.core.errors import InputError
from ldamp_tf.inference.recovery import as_images
from ldamp_tf.iterations.base import flat_fit
from ldamp_tf.linalg.spectra import Spectrum
from ldamp_tf.operators import Operator
from ldamp_tf.operators.measured import as_rows

LEVELS = 4


class InWavelets(Operator):
    """A Wᵀ: an operator on an image's orthonormal wavelet coefficients, with periodic edges.

    The coefficients cover the image's sides rounded up to a multiple of 2⁴.
    """

    def __init__(self, operator: Operator, wavelet: str = "sym4") -> None:
        self.inner = operator.factored
        height, width, channels = operator.image_shape
        sides = [side + -side % 2**LEVELS for side in (height, width)]
        self.filters = [
            [_analysis(side >> level, wavelet) for side in sides] for level in range(LEVELS)
        ]
        super().__init__([*sides, channels], operator.y_shape, {}, operator.is_complex)

    def synthesise(self, coefficients: tf.Tensor) -> tf.Tensor:
        planes = tf.transpose(tf.reshape(coefficients, [-1, *self.image_shape]), [0, 3, 1, 2])
        for rows, columns in reversed(self.filters):
            planes = _in_corner(planes, rows.T, columns.T)
        height, width, _ = self.inner.image_shape
        return tf.transpose(planes, [0, 2, 3, 1])[:, :height, :width]

    def analyse(self, images: tf.Tensor) -> tf.Tensor:
        planes = tf.transpose(
            tf.image.pad_to_bounding_box(images, 0, 0, *self.image_shape[:2]), [0, 3, 1, 2]
        )
        for rows, columns in self.filters:
            planes = _in_corner(planes, rows, columns)
        return tf.transpose(planes, [0, 2, 3, 1])

    def measure(self, images: tf.Tensor) -> tf.Tensor:
        return self.inner.measure(self.synthesise(images))

    def back_project(self, y: tf.Tensor) -> tf.Tensor:
        return self.analyse(self.inner.back_project(y))

    @property
    def spectrum(self) -> Spectrum:
        return self.inner.spectrum

    def least_squares(self, y: tf.Tensor, ridge: tf.Tensor) -> tf.Tensor:
        return self.analyse(self.inner.least_squares(y, ridge))


@keras.saving.register_keras_serializable("asista_tf")
class ImageModel(keras.Model):
    """Minimises ½‖y − A Wᵀc‖² + λ‖c‖₁ by `solver`, for the image less its mean grey.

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
        basis, grey = InWavelets(operator, self.wavelet), flat_fit(y, operator)
        lipschitz = tf.reduce_max(basis.spectrum.eigenvalues)
        problem = Lasso(basis, self.lam * lipschitz, lipschitz, pairs=operator.image_shape[2] == 2)
        coefficients, _ = self.solver.unroll(
            y - operator.measure(grey), problem, depth, training=training
        )
        return grey + basis.synthesise(coefficients)

    def recover(self, y: Any, operator: Operator) -> np.ndarray:
        """Takes and returns what `ldamp_tf.recover` does."""
        rows, is_batch = as_rows(y, operator)
        images = as_images(self(rows, operator=operator).numpy())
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
