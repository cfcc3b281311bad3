"""A wider and deeper network that starts out with the answers of a trained one."""

from collections.abc import Sequence

import numpy as np

from ldamp_tf.core.errors import InputError
from ldamp_tf.denoisers import GatedUNet
from ldamp_tf.denoisers.conv import Conv


def grown(
    small: GatedUNet, widths: Sequence[int], blocks: Sequence[int], gates: Sequence[int]
) -> GatedUNet:
    """What is new starts random, but has no say in what is old."""
    sizes = {"widths": widths, "blocks": blocks, "gates": gates}
    for name, own in sizes.items():
        least = getattr(small, name)
        if len(own) != len(least) or np.less(own, least).any():
            raise InputError(f"{name} is {tuple(own)}; expected {least} or more in each level")
    large = GatedUNet.from_config(small.get_config() | sizes)
    sides = zip([*small.encoders, *small.decoders], [*large.encoders, *large.decoders], strict=True)
    for old_blocks, new_blocks in sides:
        for index, old in enumerate(old_blocks):
            for name in ("filter", "gain", "project"):
                _embed(getattr(old, name), getattr(new_blocks[index], name))
        for new in new_blocks[len(old_blocks) :]:
            new.project.kernel.assign(np.zeros(new.project.kernel.shape))
    plain = ([net.first, *net.downs, net.last] for net in (small, large))
    for old, new in zip(*plain, strict=True):
        _embed(old, new)
    for old, new in zip(small.ups, large.ups, strict=True):
        _embed(old, new, groups=4)
    added = widths[0] - small.widths[0]
    large.step_kernel.assign(np.pad(small.step_kernel, [(0, 0), (0, added)]))
    return large


def _embed(old: Conv, new: Conv, groups: int = 1) -> None:
    """The outputs come in `groups`, one for each pixel that they will be spread to."""
    old_kernel, kernel = (
        conv.kernel.numpy().reshape(*conv.kernel_shape[:3], groups, -1) for conv in (old, new)
    )
    *_, inputs, _, outputs = old_kernel.shape
    kernel[..., :outputs] = 0
    kernel[:, :, :inputs, :, :outputs] = old_kernel
    bias = new.bias.numpy().reshape(groups, -1)
    bias[:, :outputs] = old.bias.numpy().reshape(groups, -1)
    new.set_weights([kernel.reshape(new.kernel.shape), bias.ravel()])
