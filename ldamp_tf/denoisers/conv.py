"""The convolution that the denoisers are made of."""

from typing import Any

import keras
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
        self.is_frozen, self.built = False, True

    def call(self, features: Tensor) -> Tensor:
        kernel, bias = map(self._read, (self.kernel, self.bias))
        kernel = ops.reshape(kernel, self.kernel_shape)
        padding = "same" if self.stride == 1 else "valid"
        product = ops.conv(features, kernel, self.stride, padding, "channels_last")
        return ops.add(product, bias)  # Unlike +, this becomes a BiasAdd, which fuses.

    def _read(self, weight: keras.Variable) -> Tensor:
        if not self.is_frozen:
            return weight
        import tensorflow as tf

        with tf.init_scope():
            value = tf.cast(weight.value, self.compute_dtype).numpy()
        return tf.constant(value)
