"""What every denoiser is, and the steps that several share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

Tensor = Any  # A tensor of whichever back end Keras runs on.

# Orthonormal, so noise stays white. Nearly all of a photograph's detail lands in the first row.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
TRAITS = (
    "views",
    "predicts_variance",
    "is_scale_free",
    "follows_sharp_maps",
    "expects_white_noise",
    "judges_noise",
)


class Posterior(NamedTuple):
    """An estimate, and its expected squared error in each pixel."""

    image: Tensor
    variance: Tensor


class Denoiser(keras.Model):
    """(noisy [B,H,W,C], σ [B]) → the estimate, for any H, W and C. White is 1.

    σ may also be a map [B,H,W,1].
    A subclass makes its weights in `__init__` and implements `denoise` for one channel.
    """

    views = 1  # The count of passes in one call.
    predicts_variance = False
    is_scale_free = False  # Whether D(c r, c σ) = c D(r, σ).
    follows_sharp_maps = False  # Whether it can learn from steps in a map of σ.
    expects_white_noise = True  # Not after training inside ADMM, whose errors it then knows.
    judges_noise = False  # Whether it has learnt there to tell weak noise from fine texture.

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def call(self, noisy: Tensor, sigma: Tensor, training: bool = False) -> Tensor:
        return self.posterior(noisy, sigma, training).image

    def take_traits(self, other: "Denoiser") -> None:
        """For one that only wraps the `other`."""
        for trait in TRAITS:
            setattr(self, trait, getattr(other, trait))

    def specialist(self, white_noise: bool) -> "Denoiser":
        """The denoiser to use where the noise is white, or where it is not."""
        return self

    def posterior(self, noisy: Tensor, sigma: Tensor, training: bool = False) -> Posterior:
        """The estimate, with a variance if the denoiser predicts one and otherwise None."""
        channels = noisy.shape[-1]
        if len(ops.shape(sigma)) < 4:
            sigma = ops.reshape(sigma * ops.ones_like(noisy[:, 0, 0, 0]), [-1, 1, 1, 1])
        if channels == 1:
            return self.denoise(noisy, sigma, training)
        # Channels are denoised one by one, so colour first turns into channels that share little.
        basis = ops.convert_to_tensor(colour_basis(channels, self.is_scale_free))
        planes = ops.concatenate(ops.split(noisy @ ops.transpose(basis), channels, axis=-1))
        image, variance = self.denoise(planes, ops.tile(sigma, [channels, 1, 1, 1]), training)
        image = ops.concatenate(ops.split(image, channels), axis=-1) @ basis
        if variance is not None:
            variance = ops.concatenate(ops.split(variance, channels), axis=-1) @ basis**2
        return Posterior(image, variance)

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        """Denoises [B,H,W,1], given σ as [B,1,1,1] or [B,H,W,1]."""
        raise NotImplementedError


def colour_basis(channels: int, is_scale_free: bool) -> np.ndarray:
    """Rows that mix the channels. Only a scale-free denoiser can take the signed results."""
    return np.array(OPPONENT if channels == 3 and is_scale_free else np.eye(channels), np.float32)


def is_map(sigma: Tensor) -> bool:
    return bool(sigma.shape[1:3] != (1, 1))


def box_blur(images: Tensor, size: int) -> Tensor:
    """The other side stands in the channels' place, the only one that a CPU pools in parallel."""
    for order in ((0, 1, 3, 2), (0, 3, 2, 1)):
        images = ops.average_pool(
            ops.transpose(images, order), (size, 1), 1, "same", "channels_last"
        )
    return ops.transpose(images, (0, 3, 1, 2))


def mirror_pad(images: Tensor, before: Sequence[int], multiple: int) -> Tensor:
    """Adds `before` rows and columns, and enough behind for a multiple; however small the image."""
    for axis, lead in enumerate(before, 1):
        size = ops.shape(images)[axis]
        if lead or not isinstance(size, int) or size % multiple:
            end = size + -(size + lead) % multiple
            position = ops.mod(ops.arange(-lead, end, dtype="int32"), 2 * size)
            images = ops.take(images, ops.minimum(position, 2 * size - 1 - position), axis)
    return images
