"""A recovery traced once for an operator and a model, and the cache of those."""

import contextlib
import functools
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.core import limits
from ldamp_tf.denoisers.precision import fastest_precision, using_precision
from ldamp_tf.inference import methods, models
from ldamp_tf.inference.pipeline import Restored, restore
from ldamp_tf.iterations.network import Network
from ldamp_tf.operators import Colour, Operator

CHUNK_PIXELS = 2**19  # More at once is no faster, and memory would grow with the batch.
KEPT_GRAPHS = 8

_lock = threading.RLock()
_graphs: OrderedDict[Any, Callable[..., Any]] = OrderedDict()
_by_operator: weakref.WeakKeyDictionary[Operator, dict[Any, Compiled]] = weakref.WeakKeyDictionary()


class Compiled:
    """Runs one network on one operator, a chunk of the batch at a time."""

    def __init__(self, network: Network, operator: Operator, source: Any, precision: str) -> None:
        self.colour = isinstance(operator, Colour)
        grey = network.prepare(operator.grey)
        # A copy, since the cache would otherwise keep the user's operator alive for ever.
        self.network, self.operator = network, grey.with_arrays(grey.arrays)
        self.chunk = max(1, CHUNK_PIXELS // operator.pixels)
        self._precision = precision
        self._specs = {k: tf.TensorSpec.from_tensor(v, k) for k, v in grey.arrays.items()}
        layout = (type(grey), grey.image_shape, grey.y_shape, grey.is_complex, self.colour)
        method = (type(network.iterations[0]), network.depth)
        self._key = (
            source,
            precision,
            method,
            layout,
            *self._specs.values(),
            getattr(grey, "linear", None),
        )

    def __call__(
        self, y: np.ndarray, noise_sigma: float | None, tick: Callable[[], Any] | None = None
    ) -> Restored:
        """y is real [B, ...]. `tick` is called after each layer of each chunk."""
        graph = self._graph(noise_sigma is not None, tick)
        sigma = np.float32(noise_sigma or 0)
        parts = [
            graph(tf.constant(rows), tf.constant(sigma), *self.operator.arrays.values())
            for rows in np.split(y.reshape(len(y), -1), range(self.chunk, len(y), self.chunk))
        ]
        return Restored(*map(np.concatenate, zip(*parts, strict=True)))

    @contextlib.contextmanager
    def own_precision(self) -> Iterator[None]:
        # Other threads share the denoiser, and may want it in another precision.
        with _lock, using_precision(self.network, self._precision):
            yield

    def _graph(self, noise_is_known: bool, tick: Callable[[], Any] | None) -> Callable[..., Any]:
        key = (self._key, noise_is_known, tick)
        with _lock:
            if key not in _graphs:
                _graphs[key] = self._trace(noise_is_known, tick)
                if len(_graphs) > KEPT_GRAPHS:
                    _graphs.popitem(last=False)
            _graphs.move_to_end(key)
            return _graphs[key]

    def _trace(self, noise_is_known: bool, tick: Callable[[], Any] | None) -> Callable[..., Any]:
        # The operator's arrays are inputs, so one graph serves all operators of a size.
        network, colour, hollow = self.network, self.colour, self.operator.with_arrays({})
        names = list(self._specs)

        def report() -> None:
            if tick:
                tf.numpy_function(lambda: np.bool_(tick()), [], tf.bool)

        def recover(y: tf.Tensor, sigma: tf.Tensor, *arrays: tf.Tensor) -> list[tf.Tensor]:
            operator = hollow.with_arrays(dict(zip(names, arrays, strict=True)))
            noise_sigma = sigma if noise_is_known else None
            return list(restore(network, operator, y, colour, noise_sigma, tick=report))

        specs = [tf.TensorSpec([None, None]), tf.TensorSpec([]), *self._specs.values()]
        with self.own_precision():
            return tf.function(recover, autograph=False).get_concrete_function(*specs)


def compiled(
    operator: Operator,
    method: str = "auto",
    model: models.ModelLike = None,
    iterations: int | None = None,
    precision: str = "auto",
) -> Compiled:
    """A second call with the same arguments loads, factors and traces nothing.

    A model given as an object is used live, so further training shows.
    """
    limits.check_recoverable(operator.pixels)
    source = model if isinstance(model, models.Model) else models.fingerprint(model)
    key = (method, source, iterations, precision)
    with _lock:
        known = _by_operator.setdefault(operator, {})
        if key not in known:
            loaded = source if isinstance(source, models.Model) else _load(source)
            network = methods.network_for(loaded, operator, method, iterations)
            if precision == "auto":
                precision = fastest_precision(network.probes)
            known[key] = Compiled(network, operator, source, precision)
        return known[key]


@functools.lru_cache(maxsize=4)
def _load(fingerprint: tuple[Path, int]) -> models.Model:
    return models.freeze(models.load_model(fingerprint[0]))
