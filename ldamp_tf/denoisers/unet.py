"""A light U-Net that also predicts its own error."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from ldamp_tf.core.errors import InputError
from ldamp_tf.denoisers.base import Denoiser, Posterior, Tensor, box_blur, is_map, mirror_pad
from ldamp_tf.denoisers.conv import Conv

BANDS = 11
MOST_CHANGE = 8.0  # In σ. Far below the σ of its training, a network would move pixels more.
NOISE_CONTRAST = 2.0
SMOOTHING = 17  # Pixels. Dividing by a σ with a step would put an edge in the picture.


class Residual(keras.layers.Layer):
    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.expand = Conv(width, width, gain=math.sqrt(2))
        self.project = Conv(width, width, gain=0.2)
        self.built = True

    def call(self, features: Tensor) -> Tensor:
        return self.project(ops.relu(self.expand(features))) + features


@keras.saving.register_keras_serializable("ldamp_tf")
class UNet(Denoiser):
    """D(r, σ) = r + σ f(bands(r) / σ), with the variance σ² exp g(bands(r) / σ).

    The network sees only local differences in units of σ, so D(c r + b, c σ) = c D(r, σ) + b
    holds exactly and the image's units never matter. It starts at half resolution, and each
    further entry of `widths` halves that again. `blocks` counts residual blocks on each side.
    """

    predicts_variance = True
    is_scale_free = True
    most_contrast: float | None = None  # In σ. Beyond it, all edges look alike to the network.

    def __init__(
        self,
        widths: Sequence[int] = (48, 96, 128),
        blocks: Sequence[int] = (1, 1, 2),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_levels(widths, blocks, "blocks")
        self.widths, self.blocks = tuple(widths), tuple(blocks)
        levels = list(enumerate(blocks))
        pairs = list(itertools.pairwise(widths))
        self.first = Conv(BANDS, widths[0], name="first")
        self.encoders = [[self._block(level) for _ in range(n)] for level, n in levels]
        self.downs = [Conv(fine, coarse, size=2, stride=2) for fine, coarse in pairs]
        self.ups = [Conv(coarse, 4 * fine, size=1, gain=0.5) for fine, coarse in pairs]
        self.decoders = [[self._block(level) for _ in range(n)] for level, n in levels[:-1]]
        self.last = Conv(widths[0], 8, gain=0.05, name="last")

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        _, height, width, _ = ops.shape(noisy)
        pad = functools.partial(mirror_pad, before=(0, 0), multiple=2 ** len(self.widths))
        if is_map(sigma):
            sharp, sigma = sigma, ops.sqrt(box_blur(ops.square(sigma), SMOOTHING))
            features = self.first(_bands(pad(noisy), pad(sigma)[:, ::2, ::2], self.most_contrast))
            features = self._read_steps(features, pad(sharp / sigma))
        else:
            features = self.first(_bands(pad(noisy), sigma, self.most_contrast))
        output = ops.cast(self.last(self._level(0, features)), noisy.dtype)
        change, log_variance = (
            ops.depth_to_space(part, 2)[:, :height, :width] for part in ops.split(output, 2, -1)
        )
        # The clip keeps an untrained head from overflowing.
        variance = ops.square(sigma) * ops.exp(ops.minimum(log_variance - 1, 3))
        return Posterior(noisy + sigma * ops.clip(change, -MOST_CHANGE, MOST_CHANGE), variance)

    def _block(self, level: int) -> keras.Layer:
        return Residual(self.widths[level])

    def _read_steps(self, features: Tensor, steps: Tensor) -> Tensor:
        """`steps` is σ over its smoothed self, of which this network takes no notice."""
        return features

    def _level(self, level: int, features: Tensor) -> Tensor:
        for block in self.encoders[level]:
            features = block(features)
        if level == len(self.downs):
            return features
        coarse = self._level(level + 1, self.downs[level](features))
        features = features + ops.depth_to_space(self.ups[level](coarse), 2)
        for block in self.decoders[level]:
            features = block(features)
        return features

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "widths": list(self.widths), "blocks": list(self.blocks)}


def check_levels(widths: Sequence[int], sizes: Sequence[int], name: str) -> None:
    if len(sizes) != len(widths):
        raise InputError(f"{name} has {len(sizes)} levels, but widths has {len(widths)}")


def _bands(image: Tensor, unit: Tensor, most: float | None) -> Tensor:
    """Splits the image by frequency, in float32, so that bfloat16 later loses no fine detail."""
    pixels = ops.space_to_depth(image, 2)
    means = ops.mean(pixels, axis=-1, keepdims=True)
    cells = ops.average_pool(means, 8, 8, "same", "channels_last")
    regions = ops.average_pool(cells, 4, 4, "same", "channels_last")
    blurred, smooth = (
        ops.image.resize(part, ops.shape(means)[1:3], data_format="channels_last")
        for part in (cells, regions)
    )
    fine, middle, coarse = (
        (upper - lower) / unit
        for upper, lower in itertools.pairwise([pixels, means, blurred, smooth])
    )
    whole_fine, near_fine = _capped(fine, most, NOISE_CONTRAST)
    whole_middle, near_middle = _capped(middle, most, NOISE_CONTRAST)
    (near_coarse,) = _capped(coarse, NOISE_CONTRAST)
    return ops.concatenate(
        [whole_fine / 2, near_fine, whole_middle / 4, near_middle, near_coarse], axis=-1
    )


def _capped(band: Tensor, *caps: float | None) -> list[Tensor]:
    """For each cap, the band as it is where weak, and held near that size where far stronger."""
    power = ops.square(band)
    power = ops.mean(power, axis=-1, keepdims=True) if band.shape[-1] > 1 else power
    return [band * ops.rsqrt(1 + power / cap**2) if cap else band for cap in caps]
