"""A gradient step over the replicas of the current tf.distribute strategy."""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence

import keras
import tensorflow as tf

from ldamp_tf.core.errors import InputError

GRADIENT_NORM = 1.0


@functools.cache
def choose_strategy() -> tf.distribute.Strategy:
    """Several workers if TF_CONFIG is set, else every device of this machine's best kind."""
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy(devices)
    return tf.distribute.get_strategy()


@contextlib.contextmanager
def restarting_workers() -> Iterator[None]:
    """When a peer dies, runs this program again: it waits for the peer, then both resume.

    TensorFlow cannot rejoin a cluster within a process, and must join before any other work.
    """
    strategy = choose_strategy()
    try:
        yield
    except tf.errors.OpError as error:
        lost_peer = (
            tf.errors.UnavailableError,
            tf.errors.AbortedError,
            tf.errors.CancelledError,
            tf.errors.FailedPreconditionError,
        )
        if not strategy.cluster_resolver or not isinstance(error, lost_peer):
            raise
        print("Lost a worker; waiting for it to return.", file=sys.stderr, flush=True)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return strategy.extended.should_checkpoint if strategy.cluster_resolver else True


def agree(value: float) -> float:
    """The mean over the workers, so that all take the same decision at the same step."""
    strategy = tf.distribute.get_strategy()
    if not strategy.cluster_resolver:
        return value
    values = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant(value, tf.float64)
    )
    return float(strategy.reduce("MEAN", values, axis=None))


def check_in_step(step: int) -> None:
    if agree(abs(step - agree(step))) > 0:
        raise InputError("the workers resume at different steps; give them one shared --workdir")


class Stepper:
    """Moves `variables` down `loss`. The result does not depend on the number of replicas."""

    def __init__(
        self,
        loss: Callable[[Mapping[str, tf.Tensor], tf.Tensor], tf.Tensor],
        variables: Sequence[keras.Variable],
        optimizer: keras.optimizers.Optimizer,
        xla: bool = False,
    ) -> None:
        self.loss, self.variables, self.optimizer = loss, list(variables), optimizer
        self.strategy = tf.distribute.get_strategy()
        self.peak_rate = float(optimizer.learning_rate.numpy())
        optimizer.build(self.variables)
        self._gradients = tf.function(self._reduced_gradients, autograph=False, jit_compile=xla)
        self._apply = tf.function(self._apply_everywhere, autograph=False)

    def step(self, batch: Mapping[str, tf.Tensor], step: int, rate_factor: float) -> float:
        """Returns the loss. If it or its gradient is not finite: NaN, and nothing moves."""
        loss, gradients, norm = self._gradients(batch, tf.constant(step, tf.int64))
        if not math.isfinite(float(loss) + float(norm)):
            return math.nan
        self.optimizer.learning_rate.assign(self.peak_rate * rate_factor)
        self._apply(gradients)
        return float(loss)

    def _reduced_gradients(
        self, batch: Mapping[str, tf.Tensor], step: tf.Tensor
    ) -> tuple[tf.Tensor, list[tf.Tensor], tf.Tensor]:
        shares = self.strategy.run(self._replica_gradients, (batch, step))
        loss, *gradients = (self.strategy.reduce("MEAN", share, axis=None) for share in shares)
        # Clipped here, after the mean: an optimiser's own clipping would act on each replica.
        return loss, *tf.clip_by_global_norm(gradients, GRADIENT_NORM)

    def _replica_gradients(
        self, batch: Mapping[str, tf.Tensor], step: tf.Tensor
    ) -> list[tf.Tensor]:
        replica = tf.distribute.get_replica_context()
        count, index = replica.num_replicas_in_sync, replica.replica_id_in_sync_group
        own = {
            name: tf.reshape(rows, [count, -1, *rows.shape[1:]])[index]
            for name, rows in batch.items()
        }
        values = [variable.value for variable in self.variables]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(values)
            loss = tf.reduce_mean(self.loss(own, step))
        gradients = tape.gradient(loss, values)
        return [loss] + [
            tf.zeros(variable.shape) if gradient is None else tf.convert_to_tensor(gradient)
            for gradient, variable in zip(gradients, self.variables, strict=True)
        ]

    def _apply_everywhere(self, gradients: Sequence[tf.Tensor]) -> None:
        def apply() -> None:
            # The optimiser sums what the replicas hand it.
            count = self.strategy.num_replicas_in_sync
            self.optimizer.apply([gradient / count for gradient in gradients], self.variables)

        self.strategy.run(apply)
