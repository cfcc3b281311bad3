"""What is shipped: a denoiser for white noise, and its twin for the errors that ADMM meets."""

from typing import Any

import keras

from ldamp_tf.core.nesting import Nesting
from ldamp_tf.denoisers.base import Denoiser, Posterior, Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class Pair(Nesting, Denoiser):
    """Each method takes the member that suits it. Called directly, it is `white`."""

    parts = ("white", "twin")

    def __init__(self, white: Denoiser, twin: Denoiser, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.white, self.twin = white, twin
        self.predicts_variance, self.is_scale_free = white.predicts_variance, white.is_scale_free

    def specialist(self, white_noise: bool) -> Denoiser:
        return self.white if white_noise else self.twin

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        return self.white.denoise(noisy, sigma, training)
