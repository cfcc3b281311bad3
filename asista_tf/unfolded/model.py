"""An unfolded solver bound to its matrix and λ: the Keras model that `asista-train` writes."""

import math
from collections.abc import Callable
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from asista_tf.exact.factors import real_form, real_rows
from asista_tf.unfolded.dictionary import Dictionary
from asista_tf.unfolded.layers import Unfolded
from ldamp_tf.core.cache import Latest
from ldamp_tf.core.errors import InputError

PARTS = ("matrix", "basis", "rows", "norm")

_traced: Latest[Callable[[tf.Tensor], tf.Tensor]] = Latest(4)


@keras.saving.register_keras_serializable("asista_tf")
class SparseModel(keras.Model):
    """y [k, m] → x [k, n] after the learned layers. Complex values are pairs in a last axis."""

    def __init__(
        self,
        solver: Unfolded,
        dictionary: Dictionary,
        lam: float,
        is_complex: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.solver, self.lam, self.is_complex = solver, lam, is_complex
        self.nonnegative, self.pairs = dictionary.nonnegative, dictionary.pairs
        self.parts = []
        for name in PARTS:
            value = getattr(dictionary, name)
            weight = self.add_weight(value.shape, "zeros", "float64", trainable=False, name=name)
            weight.assign(value)
            self.parts.append(weight)
        rows, columns = dictionary.matrix.shape
        self.y_shape = (rows // 2, 2) if is_complex else (rows,)
        self.x_shape = (columns // 2, 2) if self.pairs else (columns,)
        self.built = True

    @property
    def dictionary(self) -> Dictionary:
        matrix, basis, rows, norm = (tf.convert_to_tensor(part.value) for part in self.parts)
        return Dictionary(matrix, basis, rows, norm, self.nonnegative, self.pairs)

    def call(self, y: tf.Tensor, training: bool = False) -> tf.Tensor:
        rows = tf.reshape(y, [tf.shape(y)[0], math.prod(self.y_shape)])
        x = tf.cast(self.after_layers(rows, training), tf.float32)
        return tf.reshape(x, [-1, *self.x_shape])

    def after_layers(self, rows: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The same on flat rows, with x in float64."""
        problem, reduced, unit = self.dictionary.reduce(rows, self.lam)
        x, _ = self.solver.unroll(reduced, problem, training=training)
        return tf.cast(x, tf.float64) * unit

    def estimate(self, y: np.ndarray) -> np.ndarray:
        """The same on arrays of real or complex rows. It is traced once."""
        traced = _traced.get((self, self.solver), self._trace)
        x = np.asarray(traced(tf.constant(real_rows(y, self.is_complex))))
        return x.view(complex) if self.pairs else x

    def _trace(self) -> Callable[[tf.Tensor], tf.Tensor]:
        rows = tf.TensorSpec([None, math.prod(self.y_shape)], tf.float64)
        return tf.function(self.after_layers, autograph=False).get_concrete_function(rows)

    def matrix(self) -> np.ndarray:
        """The matrix as it was given."""
        real = self.parts[0].numpy()[:, :: 2 if self.pairs else 1]
        return real[0::2] + 1j * real[1::2] if self.is_complex else real

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], *self.x_shape)

    def check_trained_for(
        self, matrix: np.ndarray, lams: np.ndarray, nonnegative: bool, name: str
    ) -> None:
        for lam in lams[np.abs(lams - self.lam) > 1e-6 * self.lam][:1]:
            raise InputError(
                f"{name} was trained for `lam={self.lam:g}`, not {lam:g}; use another, or none"
            )
        if nonnegative != self.nonnegative:
            raise InputError(
                f"{name} was trained with `nonnegative={self.nonnegative}`; ask for the same"
            )
        own, given = self.parts[0].numpy(), real_form(matrix, self.pairs)
        if own.shape != given.shape or np.abs(own - given).max() > 1e-6 * np.abs(own).max():
            raise InputError(
                f"{name} was trained for another matrix ({self.y_shape[0]}×{self.x_shape[0]}); "
                "train one with this matrix, or use none"
            )

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "solver": keras.saving.serialize_keras_object(self.solver),
            "shapes": [list(part.shape) for part in self.parts],
            **{name: getattr(self, name) for name in ("lam", "is_complex", "nonnegative", "pairs")},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        matrix, basis, rows, norm = (tf.zeros(shape, tf.float64) for shape in config["shapes"])
        dictionary = Dictionary(matrix, basis, rows, norm, config["nonnegative"], config["pairs"])
        solver = keras.saving.deserialize_keras_object(config["solver"])
        return cls(solver, dictionary, config["lam"], config["is_complex"], name=config["name"])
