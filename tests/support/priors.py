import keras
import tensorflow as tf

from ldamp_tf.denoisers import Denoiser, Posterior


@keras.saving.register_keras_serializable("tests")
class Wiener(Denoiser):
    """The exact posterior for white pixels of unit variance, whose divergence is known."""

    predicts_variance = True

    def denoise(self, noisy, sigma, training):
        gain = 1 / (1 + sigma**2)
        return Posterior(gain * noisy, gain * sigma**2 * tf.ones_like(noisy))
