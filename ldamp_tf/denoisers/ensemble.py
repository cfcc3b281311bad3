"""Better pictures for more time, from the same weights."""

from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from ldamp_tf.denoisers.base import Denoiser, Posterior, Tensor, mirror_pad

# A U-Net treats a pixel by its place in a cell of 2×2, and less so in one of 8×8.
VIEWS = (((0, 0), False), ((1, 2), True), ((2, 5), True), ((5, 3), False))
CELL = 8
MARGIN = 8  # Pixels. A shifted view has mirrored noise at its edges, which looks like structure.


@keras.saving.register_keras_serializable("ldamp_tf")
class Ensemble(Denoiser):
    """The mean of a U-Net's answers to shifted and transposed views, whose mistakes differ."""

    predicts_variance = True
    is_scale_free = True

    def __init__(self, member: Denoiser, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.member, self.expects_white_noise = member, member.expects_white_noise

    def specialist(self, white_noise: bool) -> Denoiser:
        return Ensemble(self.member.specialist(white_noise))

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        answers = [self._answer(noisy, sigma, training, *view) for view in VIEWS]
        share = _inwardness(noisy) / len(VIEWS)
        return Posterior(
            *(
                plain + share * sum(other - plain for other in others)
                for plain, *others in zip(*answers, strict=True)
            )
        )

    def _answer(
        self, noisy: Tensor, sigma: Tensor, training: bool, shift: Sequence[int], transposed: bool
    ) -> list[Tensor]:
        def turn(images: Tensor) -> Tensor:
            return ops.transpose(images, (0, 2, 1, 3)) if transposed else images

        def view(images: Tensor) -> Tensor:
            return turn(mirror_pad(images, shift, CELL))

        (_, height, width, _), (top, left) = ops.shape(noisy), shift
        is_map = sigma.shape[1:3] != (1, 1)
        answer = self.member.denoise(view(noisy), view(sigma) if is_map else sigma, training)
        return [turn(part)[:, top : top + height, left : left + width] for part in answer]

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "member": keras.saving.serialize_keras_object(self.member)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "member": keras.saving.deserialize_keras_object(config["member"])})


def _inwardness(images: Tensor) -> Tensor:
    """[H,W,1], rising from 0 at the edges to 1 past the margin."""
    counts = (
        ops.cast(ops.arange(size, dtype="int32"), "float32") for size in ops.shape(images)[1:3]
    )
    rows, columns = (ops.minimum(ops.minimum(c, ops.flip(c, 0)) / MARGIN, 1) for c in counts)
    return rows[:, None, None] * columns[:, None]
