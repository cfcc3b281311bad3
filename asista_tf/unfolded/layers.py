"""LASSO solvers as Keras layers: (state, y, problem) → state, with weights for each depth."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from asista_tf.unfolded.problem import Lasso

RELAXATION = 1.7


class State(NamedTuple):
    x: tf.Tensor
    memory: tuple[tf.Tensor, ...] = ()


class Unfolded(keras.layers.Layer):
    """`depth` layers of one algorithm. `layer` counts from 0."""

    def __init__(self, depth: int = 100, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.depth, self.built = depth, True

    def start(self, zero: tf.Tensor, y: tf.Tensor, problem: Lasso) -> State:
        return State(zero)

    def products(self) -> np.ndarray:
        """The products with A or Aᵀ that each layer costs."""
        return np.full(self.depth, 2)

    def unroll(
        self,
        y: tf.Tensor,
        problem: Lasso,
        depth: int | None = None,
        watch: Callable[[tf.Tensor], tf.Tensor] = lambda x: tf.zeros([]),
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """x after `depth` layers from zero, and what `watch` made of x after each layer."""
        depth = depth or self.depth
        zero = tf.zeros([tf.shape(y)[0], problem.operator.shape[1]], y.dtype)

        def advance(layer: tf.Tensor, before: State, seen: tf.TensorArray) -> tuple[Any, ...]:
            after = self(before, y, problem=problem, layer=layer, training=training)
            after = tf.nest.map_structure(lambda a, b: tf.ensure_shape(a, b.shape), after, before)
            return layer + 1, after, seen.write(layer, watch(after.x))

        first = (tf.constant(0), self.start(zero, y, problem), tf.TensorArray(y.dtype, depth))
        _, last, seen = tf.while_loop(
            lambda t, *_: t < depth, advance, first, maximum_iterations=depth
        )
        return last.x, seen.stack()

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "depth": self.depth}

    def _table(self, name: str, *shape: int, trainable: bool = True) -> keras.Variable:
        return self.add_weight((self.depth, *shape), "zeros", trainable=trainable, name=name)


class _Tuned(Unfolded):
    """A hand-made algorithm, whose step or ρ is `factor` times the usual one."""

    def __init__(self, depth: int = 100, factor: float = 1.0, **kwargs: Any) -> None:
        super().__init__(depth, **kwargs)
        self.factor = factor

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "factor": self.factor}


@keras.saving.register_keras_serializable("asista_tf")
class ISTA(_Tuned):
    """x' = g(f(x)), with γ = 1 / ‖A‖² (Daubechies et al. 2004)."""

    def call(
        self,
        state: State,
        y: tf.Tensor,
        *,
        problem: Lasso,
        layer: tf.Tensor,
        training: bool = False,
    ) -> State:
        step = self.factor / problem.lipschitz
        return State(problem.shrink(problem.gradient_step(state.x, y, step), step))


@keras.saving.register_keras_serializable("asista_tf")
class FISTA(_Tuned):
    """x' = g(f(v));   t' = (1 + √(1 + 4t²)) / 2;   v' = x' + (t − 1) (x' − x) / t'.

    Beck and Teboulle (2009). A row restarts when it moves uphill (O'Donoghue and Candès 2015).
    """

    def start(self, zero: tf.Tensor, y: tf.Tensor, problem: Lasso) -> State:
        return State(zero, (zero, 1 + zero[:, :1]))

    def call(
        self,
        state: State,
        y: tf.Tensor,
        *,
        problem: Lasso,
        layer: tf.Tensor,
        training: bool = False,
    ) -> State:
        (ahead, t), step = state.memory, self.factor / problem.lipschitz
        x = problem.shrink(problem.gradient_step(ahead, y, step), step)
        t = tf.where(tf.reduce_sum((ahead - x) * (x - state.x), 1, keepdims=True) <= 0, t, 1)
        later = (1 + tf.sqrt(1 + 4 * t**2)) / 2
        return State(x, (x + (t - 1) / later * (x - state.x), later))


@keras.saving.register_keras_serializable("asista_tf")
class ADMM(_Tuned):
    """z = argmin ‖y − Az‖² + ρ‖z − x + u‖²;   r = x + u + α (z − x);   x' = g(r);   u' = r − x'.

    Boyd et al. (2011), sections 6.4 and 3.4.3; α above 1 over-relaxes.
    """

    def __init__(
        self, depth: int = 100, factor: float = 1.0, relaxation: float = RELAXATION, **kwargs: Any
    ) -> None:
        super().__init__(depth, factor, **kwargs)
        self.relaxation = relaxation

    def start(self, zero: tf.Tensor, y: tf.Tensor, problem: Lasso) -> State:
        return State(zero, (zero, self.factor * problem.usual_ridge(y)))

    def call(
        self,
        state: State,
        y: tf.Tensor,
        *,
        problem: Lasso,
        layer: tf.Tensor,
        training: bool = False,
    ) -> State:
        return admm_step(state, y, problem, self.relaxation)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "relaxation": self.relaxation}


def admm_step(state: State, y: tf.Tensor, problem: Lasso, relaxation: float = RELAXATION) -> State:
    dual, ridge = state.memory
    mixed = (
        state.x
        + (1 - relaxation) * dual
        + relaxation * problem.ridge_step(state.x - dual, y, ridge)
    )
    x = problem.shrink(mixed, 1 / ridge)
    return State(x, (mixed - x, ridge))


@keras.saving.register_keras_serializable("asista_tf")
class LISTA(Unfolded):
    """ISTA with a learned γ in each layer (Gregor and LeCun 2010, the step sizes alone)."""

    def __init__(self, depth: int = 100, **kwargs: Any) -> None:
        super().__init__(depth, **kwargs)
        self.steps = self._table("steps")  # log γ‖A‖²

    def call(
        self,
        state: State,
        y: tf.Tensor,
        *,
        problem: Lasso,
        layer: tf.Tensor,
        training: bool = False,
    ) -> State:
        step = tf.exp(tf.gather(self.steps.value, layer)) / problem.lipschitz
        return State(problem.shrink(problem.gradient_step(state.x, y, step), step))
