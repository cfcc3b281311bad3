"""The paper's denoiser (Metzler et al. 2017, section 2.2)."""

import math
from typing import Any

import keras
from keras import ops

from ldamp_tf.denoisers.base import Denoiser, Posterior, Tensor
from ldamp_tf.denoisers.conv import Conv


@keras.saving.register_keras_serializable("ldamp_tf")
class DnCNN(Denoiser):
    """D(r) = r − R(r), where R is `depth` 3×3 convolutions with batch norm and ReLU between them.

    It ignores σ. `batch_norm=False` is for weights whose batch norms are already folded in.
    """

    def __init__(
        self, depth: int = 20, width: int = 64, batch_norm: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.depth, self.width, self.batch_norm = depth, width, batch_norm
        self.first = Conv(1, width, gain=math.sqrt(2), name="first")
        self.middle = [Conv(width, width, gain=math.sqrt(2)) for _ in range(depth - 2)]
        self.last = Conv(width, 1, gain=0.01, name="last")
        self.norms = [
            keras.layers.BatchNormalization(momentum=0.9, synchronized=True)
            for _ in range(depth - 2 if batch_norm else 0)
        ]
        for norm in self.norms:
            norm.build((None, None, None, width))

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        features = ops.relu(self.first(noisy))
        for index, conv in enumerate(self.middle):
            features = conv(features)
            if self.batch_norm:
                features = self.norms[index](features, training=training)
            features = ops.relu(features)
        return Posterior(noisy - ops.cast(self.last(features), noisy.dtype), None)

    def get_config(self) -> dict[str, Any]:
        own = {"depth": self.depth, "width": self.width, "batch_norm": self.batch_norm}
        return {"name": self.name, **own}
