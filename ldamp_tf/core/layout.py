"""How the images that users hold map to the real planes [H,W,C] that methods work on."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

Size = Any  # An int, or a tensor in a served graph that takes images of any size.


@dataclasses.dataclass(frozen=True)
class Layout:
    """An image is [*stack, height, width], and then has an axis of colours if there are several.

    Its planes are all that is not the height and width, with real and imaginary parts last.
    """

    height: Size
    width: Size
    colours: int = 1
    is_complex: bool = False
    stack: tuple[int, ...] = ()  # Such as slices, bands or frames.

    @classmethod
    def of(cls, shape: Self | Sequence[Size]) -> Self:
        """From (H, W) or (H, W, C), where two channels are a complex image."""
        if not isinstance(shape, Sequence):
            return shape
        height, width, channels = (*shape, 1)[:3]
        return cls(height, width, 1, True) if channels == 2 else cls(height, width, channels)

    @property
    def shape(self) -> tuple[Size, ...]:
        return *self.stack, self.height, self.width, *[self.colours] * (self.colours > 1)

    @property
    def channels(self) -> int:
        return math.prod(self.stack) * self.colours * (1 + self.is_complex)

    def to_planes(self, images: np.ndarray) -> np.ndarray:
        """[B, *shape] → float32 [B,H,W,C]."""
        images = np.reshape(
            images, (-1, math.prod(self.stack), self.height, self.width, self.colours)
        )
        own = np.complex64 if self.is_complex else np.float32
        planes = np.ascontiguousarray(np.moveaxis(images, 1, 3), own).view(np.float32)
        return planes.reshape(-1, self.height, self.width, self.channels)

    def to_images(self, planes: np.ndarray) -> np.ndarray:
        """The inverse of `to_planes`."""
        values = planes[..., 0::2] + 1j * planes[..., 1::2] if self.is_complex else planes
        values = values.reshape(*planes.shape[:3], -1, self.colours)
        return np.moveaxis(values, 3, 1).reshape(-1, *self.shape)
