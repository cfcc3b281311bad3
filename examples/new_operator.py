"""A new instrument, trained for, scored and exported: a blur, then a coarse sensor."""

import ldamp_tf  # isort: skip (It imports TensorFlow with the settings that make it fast.)

import numpy as np
import tensorflow as tf
from try_out import SIDE, try_out


class BlurredSensor(ldamp_tf.operators.Operator):
    """Blurs by a kernel, then keeps every second pixel of every second row."""

    def __init__(self, kernel, shape):
        super().__init__(shape, [shape[0] * shape[1] // 4], {"kernel": kernel[..., None, None]})

    def measure(self, images):
        blurred = tf.nn.conv2d(images, self.arrays["kernel"], 2, "SAME")
        return tf.reshape(blurred, [-1, self.equations])

    def back_project(self, y):
        height, width, _ = self.image_shape
        blurred = tf.reshape(y, [-1, height // 2, width // 2, 1])
        shape = [tf.shape(y)[0], height, width, 1]
        return tf.nn.conv2d_transpose(blurred, self.arrays["kernel"], shape, 2, "SAME")


kernel = np.random.default_rng(0).random((5, 5), np.float32)
operator = BlurredSensor(kernel, (SIDE, SIDE))
ldamp_tf.operators.check_adjoint(operator)
try_out(operator, ldamp_tf.load_model())
