"""A network bound to its operator: the plain Keras model that is saved and served."""

from typing import Any, Self

import keras
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.denoisers import using_precision
from ldamp_tf.inference import methods, models
from ldamp_tf.inference.pipeline import Restored, restore
from ldamp_tf.iterations.network import Network
from ldamp_tf.operators import Colour, Custom, Operator


@keras.saving.register_keras_serializable("ldamp_tf")
class Recovery(keras.Model):
    """y [B, m], or [B, m, 2] if complex → image [B,H,W,C]. The denoisers' weights can train."""

    def __init__(
        self, network: Network, operator: Operator, precision: str = "float32", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.network, self.precision = network, precision
        self.colour = isinstance(operator, Colour)
        self.y_shape = (None, operator.samples, *[2] * operator.is_complex)
        self.image_shape = (None, *operator.image_shape)
        grey = network.prepare(operator.grey)
        # The arrays live in weights, so that a saved model holds each of them once.
        self.hollow = _Opaque(grey.with_arrays({}))
        self.array_names = tuple(sorted(grey.arrays))
        self.arrays = [
            self.add_weight(
                shape=grey.arrays[name].shape,
                dtype=grey.arrays[name].dtype.name,
                initializer=lambda *_, name=name, **__: grey.arrays[name],
                trainable=False,
                name=name,
            )
            for name in self.array_names
        ]
        self.built = True

    def call(self, y: tf.Tensor) -> tf.Tensor:
        return self.restore(y).image

    def restore(self, y: tf.Tensor) -> Restored:
        arrays = {name: w.value for name, w in zip(self.array_names, self.arrays, strict=True)}
        with using_precision(self.network, self.precision):
            return restore(self.network, self.hollow.operator.with_arrays(arrays), y, self.colour)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], *self.image_shape[1:])

    def get_config(self) -> dict[str, Any]:
        operator = self.hollow.operator
        if isinstance(operator, Custom):
            raise InputError("a .keras file holds no code; bind Matrix(operator.to_dense(), shape)")
        return {
            "name": self.name,
            "network": keras.saving.serialize_keras_object(self.network),
            "precision": self.precision,
            "colour": self.colour,
            "operator": type(operator).__name__,
            "layout": [list(operator.image_shape), list(operator.y_shape), operator.is_complex],
            "arrays": {w.name: [list(w.shape), w.dtype] for w in self.arrays},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        image_shape, y_shape, is_complex = config["layout"]
        arrays = {name: tf.zeros(*spec) for name, spec in config["arrays"].items()}
        grey = Operator.classes[config["operator"]].assemble(
            image_shape, y_shape, arrays, is_complex
        )
        network = keras.saving.deserialize_keras_object(config["network"])
        operator = Colour(grey) if config["colour"] else grey
        return cls(network, operator, config["precision"], name=config["name"])


class _Opaque:
    """Keeps an operator, which is a tf.Module, out of Keras's and SavedModel's tracking."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator


def bind(
    operator: Operator,
    method: str = "auto",
    model: models.ModelLike = None,
    iterations: int | None = None,
    precision: str = "float32",
) -> Recovery:
    """A Keras model that recovers what `operator` measures."""
    network = methods.network_for(models.load_model(model), operator, method, iterations)
    return Recovery(network, operator, precision)
