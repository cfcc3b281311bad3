"""What is shipped: a denoiser for white noise, and its twin for the errors that ADMM meets."""

from typing import Any, Self

import keras

from ldamp_tf.denoisers.base import Denoiser, Posterior, Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class Pair(Denoiser):
    """Each method takes the member that suits it. Called directly, it is `white`."""

    def __init__(self, white: Denoiser, twin: Denoiser, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.white, self.twin = white, twin
        self.predicts_variance, self.is_scale_free = white.predicts_variance, white.is_scale_free

    def specialist(self, white_noise: bool) -> Denoiser:
        return self.white if white_noise else self.twin

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        return self.white.denoise(noisy, sigma, training)

    def get_config(self) -> dict[str, Any]:
        white, twin = map(keras.saving.serialize_keras_object, (self.white, self.twin))
        return {"name": self.name, "white": white, "twin": twin}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        members = (keras.saving.deserialize_keras_object(config[k]) for k in ("white", "twin"))
        return cls(*members, name=config["name"])
