"""The default denoiser: a U-Net of gated blocks, which also follows a sharp map of σ."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from ldamp_tf.denoisers.base import Tensor
from ldamp_tf.denoisers.conv import Conv
from ldamp_tf.denoisers.unet import UNet, check_levels


class Gated(keras.layers.Layer):
    """A filter times a gain, as in Wiener's rule. ReLUs need many layers to imitate a product."""

    def __init__(self, width: int, gates: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filter = Conv(width, gates)
        self.gain = Conv(width, gates, size=1, gain=0.7)
        self.project = Conv(gates, width, size=1, gain=0.3)
        self.built = True

    def call(self, features: Tensor) -> Tensor:
        return self.project(self.filter(features) * ops.tanh(self.gain(features))) + features


@keras.saving.register_keras_serializable("ldamp_tf")
class GatedUNet(UNet):
    """A `UNet` whose blocks have `gates` products each, level by level."""

    follows_sharp_maps = True

    def __init__(
        self,
        widths: Sequence[int] = (48, 64, 128),
        blocks: Sequence[int] = (2, 2, 3),
        gates: Sequence[int] = (32, 64, 128),
        expects_white_noise: bool = True,
        judges_noise: bool = False,
        most_contrast: float | None = None,
        **kwargs: Any,
    ) -> None:
        check_levels(widths, gates, "gates")
        self.gates = tuple(gates)
        super().__init__(widths, blocks, **kwargs)
        self.expects_white_noise, self.judges_noise = expects_white_noise, judges_noise
        self.most_contrast = most_contrast
        self.step_kernel = self.add_weight((4, widths[0]), "zeros", name="first_steps")

    def _block(self, level: int) -> keras.Layer:
        return Gated(self.widths[level], self.gates[level])

    def _read_steps(self, features: Tensor, steps: Tensor) -> Tensor:
        steps = ops.space_to_depth(ops.log(steps), 2)
        return features + ops.cast(steps @ self.step_kernel, features.dtype)

    def get_config(self) -> dict[str, Any]:
        names = ("expects_white_noise", "judges_noise", "most_contrast")
        own = {"gates": list(self.gates), **{name: getattr(self, name) for name in names}}
        return {**super().get_config(), **own}
