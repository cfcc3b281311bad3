"""The paper's bank of denoisers, one for each range of σ."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from ldamp_tf.denoisers.base import Denoiser, Posterior, Tensor

PAPER_EDGES = (0, 10, 20, 40, 60, 80, 100, 150, 300, 500, 1000)  # σ, with white at 255.


@keras.saving.register_keras_serializable("ldamp_tf")
class Bank(Denoiser):
    """Sends each example to the member whose range holds its own σ.

    `edges` are the ranges' bounds with white at 255, one more than the members.
    """

    def __init__(
        self, members: Sequence[Denoiser], edges: Sequence[float] = PAPER_EDGES, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.members, self.edges = list(members), tuple(edges)
        self.is_scale_free = all(member.is_scale_free for member in members)

    def denoise(self, noisy: Tensor, sigma: Tensor, training: bool) -> Posterior:
        inner_edges = ops.convert_to_tensor(self.edges[1:-1], "float32") / 255
        branches = [functools.partial(_denoise_one, member) for member in self.members]

        def route(example: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            index = ops.sum(ops.cast(ops.mean(example[1]) > inner_edges, "int32"))
            return ops.switch(index, branches, *example), example[1]

        return Posterior(ops.map(route, (noisy, sigma))[0], None)

    def get_config(self) -> dict[str, Any]:
        members = [keras.saving.serialize_keras_object(member) for member in self.members]
        return {"name": self.name, "members": members, "edges": list(self.edges)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        members = [keras.saving.deserialize_keras_object(member) for member in config["members"]]
        return cls(**{**config, "members": members})


def _denoise_one(member: Denoiser, noisy: Tensor, sigma: Tensor) -> Tensor:
    # Batch statistics mean nothing for one example, so the members never train theirs here.
    return member.denoise(noisy[None], sigma[None], False).image[0]
