"""Recovering op by op, with only the denoiser in a graph.

Tracing a whole recovery costs as much as running it so several times, which a command that
recovers once never earns back.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ldamp_tf.denoisers import Denoiser, Posterior, using_precision
from ldamp_tf.denoisers.base import is_map
from ldamp_tf.inference.methods import METHODS
from ldamp_tf.iterations.films import InComponents
from ldamp_tf.iterations.network import Network


class Traced(Denoiser):
    """A denoiser as one graph for images of any size, which all recoveries share."""

    def __init__(self, denoiser: Denoiser, precision: str) -> None:
        super().__init__()
        self.take_traits(denoiser)
        self._graph = functools.partial(_graph, denoiser, precision)

    def denoise(self, noisy: tf.Tensor, sigma: tf.Tensor, training: bool) -> Posterior:
        return self._graph(is_map(sigma))(noisy, sigma)


@functools.lru_cache(maxsize=8)
def _graph(denoiser: Denoiser, precision: str, takes_map: bool) -> Callable[..., Any]:
    images = tf.TensorSpec([None, None, None, 1])
    sigmas = images if takes_map else tf.TensorSpec([None, 1, 1, 1])
    function = tf.function(functools.partial(denoiser.denoise, training=False), autograph=False)
    with using_precision(denoiser, precision):
        return function.get_concrete_function(images, sigmas)


def network_of(network: Network, precision: str) -> Network | None:
    """The same network on a traced denoiser. None for untied layers, and for a user's own."""
    layer, *others = network.iterations
    if others or type(layer) not in METHODS.values() or not layer.denoiser.is_scale_free:
        return None
    traced: Denoiser = Traced(layer.denoiser, precision)
    traced = InComponents(traced) if isinstance(layer.denoiser, InComponents) else traced
    own = type(layer)(traced, layer.get_config()["constants"])
    return Network([own], network.depth)
