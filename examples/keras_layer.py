"""A recovery as a differentiable layer in your own Keras model.

The detector here adds an unknown offset to each reading. A layer in front of the recovery learns
to take it off again, from nothing but the error of the pictures.
"""

import tempfile
from pathlib import Path

import ldamp_tf  # isort: skip (It imports TensorFlow with the settings that make it fast.)

import keras
import numpy as np
import skimage.data

SIDE = 24
rng = np.random.default_rng(0)
keras.utils.set_random_seed(0)

photograph = skimage.data.camera()[::4, ::4, None].astype(np.float32) / 255
corners = rng.integers(len(photograph) - SIDE, size=(136, 2))
images = np.stack([photograph[r : r + SIDE, c : c + SIDE] for r, c in corners])
operator = ldamp_tf.operators.random_operator("gaussian", (SIDE, SIDE), rate=0.4)
readings = operator.measure(images).numpy() + 0.15 * rng.standard_normal(operator.samples)


@keras.saving.register_keras_serializable("example")
class Offset(keras.layers.Layer):
    def build(self, shape):
        self.offset = self.add_weight(shape[1:], "zeros")

    def call(self, y):
        return y - self.offset


recovery = ldamp_tf.bind(operator, iterations=3)
recovery.trainable = False  # Leave it trainable to fine-tune the denoiser as well.
y = keras.Input([operator.samples])
model = keras.Model(y, recovery(Offset()(y)))
model.compile(keras.optimizers.Adam(0.02), "mse", jit_compile=False)


def report(name, model):
    error = np.mean((model.predict(readings[:8], verbose=0) - images[:8]) ** 2)
    print(f"{name}: {-10 * np.log10(error):.2f} dB")


report("before", model)
model.fit(readings[8:], images[8:], batch_size=8, epochs=2, verbose=0)
report("after", model)

with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder) / "calibrated.keras")
    report("reloaded", keras.saving.load_model(Path(folder) / "calibrated.keras"))
