"""A network bound to its operator: the plain Keras model that is saved and served."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import keras
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.denoisers import using_precision
from ldamp_tf.inference import migration, models
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.compiled import solver_for
from ldamp_tf.inference.pipeline import restore
from ldamp_tf.likelihoods import Gaussian, Likelihood
from ldamp_tf.operators import Operator, stored


@keras.saving.register_keras_serializable("ldamp_tf")
class Recovery(keras.Model):
    """y [B, m], or [B, m, 2] if complex → image [B,H,W,C]. The denoisers' weights can train."""

    def __init__(self, solver: Solver, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        operator, colours = solver.operator, solver.colours
        self.network, self.precision = solver.network, precision
        self.y_shape = (None, colours * operator.samples, *[2] * operator.is_complex)
        self.image_shape = (None, *operator.image_shape[:2], colours * operator.image_shape[2])
        # The arrays live in weights, so that a saved model holds each of them once.
        self._solver = copy.replace(solver, operator=operator.with_arrays({}))
        self._dtypes = tuple(array.dtype.name for array in operator.arrays.values())
        self.arrays = [self._weight_for(*item) for item in operator.arrays.items()]
        self.built = True

    def _weight_for(self, name: str, array: tf.Tensor) -> keras.Variable:
        # An int32 variable stays on the host, where XLA on a GPU cannot reach it.
        array = tf.cast(array, tf.int64) if array.dtype == tf.int32 else array
        return self.add_weight(
            array.shape, lambda *_, **__: array, array.dtype.name, trainable=False, name=name
        )

    @property
    def solver(self) -> Solver:
        arrays = {w.name: tf.cast(w.value, dtype) for w, dtype in self._typed_arrays()}
        return copy.replace(self._solver, operator=self._solver.operator.with_arrays(arrays))

    def _typed_arrays(self) -> Iterator[tuple[keras.Variable, str]]:
        return zip(self.arrays, self._dtypes, strict=True)

    def call(self, y: tf.Tensor, training: bool = False) -> tf.Tensor:
        """In training the network alone runs, once: a fault or a vote has no gradient."""
        solver = self.solver
        solver = copy.replace(solver, likelihood=Gaussian(), consults=False) if training else solver
        with using_precision(self.network, self.precision):
            return restore(solver, y).image

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], *self.image_shape[1:])

    def get_config(self) -> dict[str, Any]:
        solver = self._solver
        if solver.operator.holds_code:
            raise InputError("a .keras file holds no code; bind Matrix(operator.to_dense(), shape)")
        return {
            "name": self.name,
            "format": models.FORMAT,
            "network": keras.saving.serialize_keras_object(self.network),
            "precision": self.precision,
            "colours": solver.colours,
            "consults": solver.consults,
            "operator": stored.structure(solver.operator),
            "likelihood": solver.likelihood.get_config(),
            "arrays": {w.name: [list(w.shape), dtype] for w, dtype in self._typed_arrays()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = migration.bound_config(config)
        arrays = {name: tf.zeros(*spec) for name, spec in config["arrays"].items()}
        solver = Solver(
            keras.saving.deserialize_keras_object(config["network"]),
            stored.from_structure(config["operator"]).with_arrays(arrays),
            Likelihood.from_config(config["likelihood"]),
            config["colours"],
            config.get("consults", False),
        )
        return cls(solver, config["precision"], name=config["name"])


def bind(
    operator: Operator,
    method: str = "auto",
    model: models.ModelLike = None,
    iterations: int | None = None,
    precision: str = "float32",
    likelihood: Likelihood | None = None,
) -> Recovery:
    """A Keras model that recovers what `operator` measures."""
    loaded = models.load_model(model)
    return Recovery(solver_for(loaded, operator, method, iterations, likelihood), precision)
