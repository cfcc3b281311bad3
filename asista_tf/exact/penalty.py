"""The penalty Σ wⱼ|xⱼ|, on real, non-negative or complex x."""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from asista_tf.exact.rounds import Array


class Penalty(NamedTuple):
    """With `pairs`, x is complex, as (real, imaginary) neighbours that have the same weight."""

    xp: ModuleType
    nonnegative: bool = False
    pairs: bool = False

    def sizes(self, x: Array) -> Array:
        """|x|. Both entries of a pair hold its modulus."""
        if not self.pairs:
            return self.xp.abs(x)
        least = 1e-36 if x.dtype == self.xp.float32 else 1e-300  # Keeps quotients finite.
        return self.xp.repeat(self.xp.sqrt(x[:, 0::2] ** 2 + x[:, 1::2] ** 2 + least), 2, 1)

    def total(self, x: Array, weights: Array) -> Array:
        return self.xp.vecdot(self.sizes(x), weights / 2 if self.pairs else weights)

    def pull(self, correlation: Array) -> Array:
        """How strongly each entry wants to leave zero; at the optimum, never more than λw."""
        return correlation if self.nonnegative else self.sizes(correlation)

    def clipper(self, threshold: Array) -> Callable[[Array], Array]:
        """z → what soft thresholding takes away from z."""
        xp = self.xp
        if self.pairs:
            return lambda z: z * xp.minimum(threshold / self.sizes(z), 1)
        if self.nonnegative:
            return lambda z: xp.minimum(z, threshold)
        floor = -threshold
        return lambda z: xp.maximum(xp.minimum(z, threshold), floor)
