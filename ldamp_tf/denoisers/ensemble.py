"""Better pictures for more time, from the same weights."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from ldamp_tf.core.nesting import Nesting
from ldamp_tf.denoisers.base import Denoiser, Posterior, Tensor, is_map, mirror_pad

# A U-Net treats a pixel by its place in a cell of 2×2, and less so in one of 8×8.
VIEWS = (((1, 2), True), ((2, 5), True), ((5, 3), False))  # Beside the plain one.
CELL = 8
MARGIN = 8  # Pixels. A shifted view has mirrored noise at its edges, which looks like structure.


@keras.saving.register_keras_serializable("ldamp_tf")
class Ensemble(Nesting, Denoiser):
    """The mean of a U-Net's answers to shifted and transposed views, whose mistakes differ.

    A `partner` answers every second view. The variance is the member's.
    """

    parts = ("member", "partner")
    views = 1 + len(VIEWS)
    predicts_variance = True
    is_scale_free = True

    def __init__(self, member: Denoiser, partner: Denoiser | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.member, self.partner = member, partner
        self.expects_white_noise = member.expects_white_noise
        self.judges_noise = member.judges_noise

    def specialist(self, white_noise: bool) -> Denoiser:
        return Ensemble(self.member.specialist(white_noise), self.partner)

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        plain, variance = self.member.denoise(noisy, sigma, training)
        turns = itertools.cycle([self.partner or self.member, self.member])
        change = sum(_answer(next(turns), noisy, sigma, training, *view) - plain for view in VIEWS)
        return Posterior(plain + _inwardness(noisy) * change / (1 + len(VIEWS)), variance)


def _answer(
    denoiser: Denoiser,
    noisy: Tensor,
    sigma: Tensor,
    training: bool,
    shift: Sequence[int],
    transposed: bool,
) -> Tensor:
    def turn(images: Tensor) -> Tensor:
        return ops.transpose(images, (0, 2, 1, 3)) if transposed else images

    def view(images: Tensor) -> Tensor:
        return turn(mirror_pad(images, shift, CELL))

    (_, height, width, _), (top, left) = ops.shape(noisy), shift
    image, _ = denoiser.denoise(view(noisy), view(sigma) if is_map(sigma) else sigma, training)
    return turn(image)[:, top : top + height, left : left + width]


def _inwardness(images: Tensor) -> Tensor:
    """[H,W,1], rising from 0 at the edges to 1 past the margin."""
    counts = (
        ops.cast(ops.arange(size, dtype="int32"), "float32") for size in ops.shape(images)[1:3]
    )
    rows, columns = (ops.minimum(ops.minimum(c, ops.flip(c, 0)) / MARGIN, 1) for c in counts)
    return rows[:, None, None] * columns[:, None]
