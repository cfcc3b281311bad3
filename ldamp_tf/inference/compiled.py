"""A recovery traced once for an operator and a model, and the cache of those."""

import copy
import functools
import itertools
import json
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from ldamp_tf.core import gpu, limits
from ldamp_tf.core.cache import Latest
from ldamp_tf.denoisers import Denoiser
from ldamp_tf.denoisers.precision import fastest_precision, using_precision
from ldamp_tf.inference import methods, models, second_opinion, stepwise
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.conditioning import conditioned
from ldamp_tf.iterations.network import Network
from ldamp_tf.likelihoods import Detector, Gaussian, Likelihood
from ldamp_tf.operators import Operator, stored

CHUNK_PIXELS = 2**19  # More at once is no faster, and memory would grow with the batch.
KEPT_GRAPHS = 24

Tick = Callable[[], Any]

_lock = threading.RLock()
_graphs = Latest[Callable[..., Any]](KEPT_GRAPHS)
_uses = Latest[Iterator[int]](KEPT_GRAPHS)
_ticks: dict[int, Tick] = {}  # By the thread that waits; graphs run on other threads.
_by_operator: weakref.WeakKeyDictionary[Operator, dict[Any, Compiled]] = weakref.WeakKeyDictionary()


class Compiled:
    """Runs a solver, a chunk of the batch at a time. `source` tells its model from others."""

    # Each step runs op by op so many times before it is traced. Binaries raise it, but a program
    # that calls twice is promised a fast second call.
    stepwise_runs: ClassVar[float] = 0

    def __init__(self, solver: Solver, source: Hashable, precision: str) -> None:
        # A copy, since the cache would otherwise keep the user's operator alive for ever.
        self.operator = solver.operator.replace()
        self.solver, self._precision = copy.replace(solver, operator=self.operator), precision
        self.chunk = max(1, CHUNK_PIXELS // (self.operator.pixels * solver.colours))
        network, arrays = solver.network, self.operator.arrays
        self._key: tuple[Any, ...] = (
            *(source, precision, type(network.iterations[0]), network.depth, solver.consults),
            *(solver.likelihood, solver.colours, json.dumps(stored.structure(self.operator))),
            *(tf.TensorSpec.from_tensor(array, name) for name, array in arrays.items()),
            *_code_of(self.operator),
        )

    def map(
        self, job: Callable[..., Any], y: np.ndarray, noise_sigma: float | None, tick: Tick | None
    ) -> Any:
        """Joins the results of `job`, which has the arguments of `restore`, over the chunks of y.

        `tick` is called after each layer of each chunk.
        """
        sigma = None if noise_sigma is None else tf.constant(noise_sigma, tf.float32)
        run = functools.partial(self._run, tick is not None)
        _ticks[threading.get_ident()] = tick or bool
        try:
            parts = [
                job(self.solver, tf.constant(rows), sigma, run)
                for rows in np.split(y.reshape(len(y), -1), range(self.chunk, len(y), self.chunk))
            ]
        finally:
            del _ticks[threading.get_ident()]
        return tf.nest.map_structure(lambda *chunks: np.concatenate(chunks), *parts)

    def _run(self, ticks: bool, step: Callable[..., Any], *inputs: Any) -> Any:
        flat = tf.nest.flatten(inputs)
        key = (self._key, step, ticks, *(part is None for part in flat))
        is_rare = next(_uses.get(key, itertools.count)) < Compiled.stepwise_runs
        if is_rare and key not in _graphs and self._stepwise:
            tick = _ticks[threading.get_ident()]
            return step(copy.replace(self.solver, network=self._stepwise, tick=tick), *inputs)
        graph = _graphs.get(key, lambda: self._trace(step, inputs, ticks))
        tensors = (part for part in flat if part is not None)
        caller = tf.constant(threading.get_ident(), tf.int64)
        return graph(caller, *self.operator.arrays.values(), *tensors)

    @functools.cached_property
    def _stepwise(self) -> Network | None:
        return stepwise.network_of(self.solver.network, self._precision)

    def _trace(self, step: Callable[..., Any], inputs: Any, ticks: bool) -> Callable[..., Any]:
        # The operator's arrays are inputs, so one graph serves all operators of a size.
        solver = copy.replace(self.solver, operator=self.operator.with_arrays({}))
        names, flat = [*self.operator.arrays], tf.nest.flatten(inputs)
        specs = [tf.TensorSpec.from_tensor(array) for array in self.operator.arrays.values()]
        specs += [
            tf.TensorSpec([None, *part.shape[1:]][: len(part.shape)], part.dtype)
            for part in flat
            if part is not None
        ]
        inputs = tf.nest.map_structure(lambda part: part is not None, inputs)

        def traced(caller: tf.Tensor, *tensors: tf.Tensor) -> Any:
            def tick() -> None:
                if ticks:
                    tf.numpy_function(lambda key: np.bool_(_ticks[key]()), [caller], tf.bool)

            rest = iter(tensors)
            operator = solver.operator.with_arrays({name: next(rest) for name in names})
            own = tf.nest.map_structure(lambda is_given: next(rest) if is_given else None, inputs)
            return step(copy.replace(solver, operator=operator, tick=tick), *own)

        # Other threads share the denoiser, and may want it in another precision.
        with using_precision(solver.network, self._precision):
            function = tf.function(traced, autograph=False)
            return function.get_concrete_function(tf.TensorSpec([], tf.int64), *specs)


def compiled(
    operator: Operator,
    method: str = "auto",
    model: models.ModelLike = None,
    iterations: int | None = None,
    precision: str = "auto",
    likelihood: Likelihood | None = None,
) -> Compiled:
    """A second call with the same arguments loads, factors and traces nothing.

    A model given as an object is used live, so further training shows.
    """
    limits.check_recoverable(operator.pixels)
    source = model if isinstance(model, models.Model) else models.fingerprint(model)
    key = (method, source, iterations, precision, likelihood)
    with _lock:
        known = _by_operator.setdefault(operator, {})
        if key not in known:
            loaded = source if isinstance(source, models.Model) else _load(source)
            solver = solver_for(loaded, operator, method, iterations, likelihood)
            if precision == "auto":
                precision = fastest_precision(solver.network.probes)
            known[key] = Compiled(solver, source, precision)
        return known[key]


def solver_for(
    model: models.Model,
    operator: Operator,
    method: str = "auto",
    iterations: int | None = None,
    likelihood: Likelihood | None = None,
) -> Solver:
    gpu.note_if_unused()
    likelihood, operator = likelihood or operator.detector, conditioned(operator)
    network = methods.network_for(model, operator, method, iterations)
    is_free = method == "auto" and iterations is None and isinstance(model, Denoiser)
    consults = is_free and operator.degree == 1 and second_opinion.suits(network)
    consults &= not (operator.is_convolution or operator.layout.stack)
    solver = Solver.of(network, operator, likelihood or _usual_likelihood(network, operator))
    consults &= network.iterations[-1].has_white_noise or solver.is_light
    return copy.replace(solver, consults=consults)


def _usual_likelihood(network: Network, operator: Operator) -> Likelihood:
    if operator.has_coils:  # A scanner's receivers have none of a light detector's faults.
        return Gaussian()
    return Detector("gaussian", "none") if network.iterations[0].is_verbatim else Detector()


def _code_of(operator: Operator) -> list[Any]:
    """What a graph is built from beside arrays: classes, and a user's own LinearOperator."""
    own = [type(operator), getattr(operator, "linear", None)]
    return own + [code for part in operator.parts for code in _code_of(part)]


@functools.lru_cache(maxsize=4)
def _load(fingerprint: tuple[Path, int]) -> models.Model:
    return models.freeze(models.load_model(fingerprint[0]))
