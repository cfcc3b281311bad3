"""The convolution that the denoisers are made of."""

from typing import Any

import keras
import numpy as np
from keras import ops

from ldamp_tf.denoisers.base import Tensor


class Conv(keras.layers.Layer):
    """A biased convolution. Its kernel is stored as a matrix, the only form that Muon updates."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 3,
        stride: int = 1,
        gain: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.kernel_shape, self.stride = (size, size, inputs, outputs), stride
        self.kernel = self.add_weight(
            shape=(size * size * inputs, outputs),
            initializer=keras.initializers.VarianceScaling(gain**2),
            name="kernel",
        )
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros", name="bias")
        self.constants: tuple[np.ndarray, ...] = ()
        self.built = True

    def freeze(self) -> None:
        """Graphs now hold the weights as constants, which oneDNN rearranges only once."""
        self.constants = tuple(self.get_weights())

    def call(self, features: Tensor) -> Tensor:
        constants = [array.astype(self.compute_dtype) for array in self.constants]
        kernel, bias = map(ops.convert_to_tensor, constants or (self.kernel, self.bias))
        kernel = ops.reshape(kernel, self.kernel_shape)
        padding = "same" if self.stride == 1 else "valid"
        product = ops.conv(features, kernel, self.stride, padding, "channels_last")
        return ops.add(product, bias)  # Unlike +, this becomes a BiasAdd, which fuses.
