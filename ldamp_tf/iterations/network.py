"""The one loop that unrolls any iteration."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ldamp_tf.core.nesting import Nesting
from ldamp_tf.iterations.base import Iteration, State
from ldamp_tf.operators import Operator


@keras.saving.register_keras_serializable("ldamp_tf")
class Network(Nesting, keras.Model):
    """`depth` layers. Layer l is `iterations[l]` and the last one repeats, so one alone is tied."""

    parts = ("iterations",)

    def __init__(
        self, iterations: Sequence[Iteration], depth: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.iterations = list(iterations)
        self.depth = depth or iterations[0].default_depth
        self.built = True

    def call(self, y: tf.Tensor, *, operator: Operator, training: bool = False) -> tf.Tensor:
        """[B, equations] → [B,H,W,C]."""
        operator = self.prepare(operator)
        return self.finish(self.unroll(y, operator, training=training), y, operator)

    @property
    def probes(self) -> bool:
        """Whether it finds a divergence by a finite difference."""
        return any(layer.probes for layer in self.iterations)

    def layer(self, index: int) -> Iteration:
        return self.iterations[min(index, len(self.iterations) - 1)]

    def prepare(self, operator: Operator) -> Operator:
        return operator.factored if self.iterations[0].needs_factor else operator

    def unroll(
        self,
        y: tf.Tensor,
        operator: Operator,
        layers: range | None = None,
        state: State = None,
        noise: tf.Tensor | None = None,
        training: bool = False,
        tick: Callable[[], None] = lambda: None,
    ) -> State:
        """The state after `layers`, by default all; `state` is the one before them, if any."""
        layers = range(self.depth) if layers is None else layers
        if state is None:
            state = self.iterations[0].start(y, operator, self.depth, noise)
        last = len(self.iterations) - 1

        def advance(iteration: Iteration, layer: tf.Tensor, before: State) -> State:
            after = iteration(before, y, operator=operator, layer=layer, training=training)
            tick()
            return tf.nest.map_structure(lambda a, b: tf.ensure_shape(a, b.shape), after, before)

        # Repeats of one layer are traced once, as a loop; but replicas cannot meet inside one.
        repeats = layers[max(last - layers.start, 0) :]
        looped = repeats if len(repeats) > 1 and not training else range(0)
        for layer in layers[: len(layers) - len(looped)]:
            state = advance(self.layer(layer), tf.constant(layer), state)
        if not looped:
            return state

        def repeat(layer: tf.Tensor, state: State, progress: Any) -> tuple[Any, ...]:
            state = advance(self.iterations[last], layer, state)
            return layer + 1, state, self._progress(progress, state)

        return tf.while_loop(
            lambda layer, _, progress: (layer < looped.stop) & self._goes_on(progress),
            repeat,
            (tf.constant(looped.start), state, self._progress(None, state)),
            maximum_iterations=len(looped),
        )[1]

    def _progress(self, before: Any, state: State) -> Any:
        return ()

    def _goes_on(self, progress: Any) -> tf.Tensor | bool:
        return True

    def finish(self, state: State, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        return self.iterations[0].finish(state, y, operator)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "depth": self.depth}


class Converging(Network):
    """It stops once σ no longer falls. Give it one image at a time, or each waits for all."""

    PATIENCE, LEAST_FALL, EXACT = 6, 0.98, 3e-6

    def _progress(self, before: Any, state: State) -> tuple[tf.Tensor, tf.Tensor]:
        """The last σ that was a clear gain, and the count of layers since."""
        if before is None:
            return tf.constant(np.inf), tf.constant(0)
        sigma = tf.reduce_max(state.sigma)
        gains = sigma < self.LEAST_FALL * before[0]
        return tf.where(gains, sigma, before[0]), tf.where(gains, 0, before[1] + 1)

    def _goes_on(self, progress: Any) -> tf.Tensor:
        sigma, idle = progress
        return (idle < self.PATIENCE) & (sigma > self.EXACT)
