"""The paper's three training schemes (Metzler et al. 2017, section 3), as stages of the loop."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ldamp_tf.denoisers import Bank, Denoiser
from ldamp_tf.iterations.base import State
from ldamp_tf.iterations.network import Network
from trainers.engine.loop import Batch, Stage, Update, Validation
from trainers.image import denoiser_losses
from trainers.image.simulation import Simulation

Optimizer = Callable[[], keras.optimizers.Optimizer]
DenoiserLoss = Callable[[Denoiser, Batch, tf.Tensor, bool], tf.Tensor]


class Outcome(NamedTuple):
    clean: tf.Tensor
    estimate: tf.Tensor
    calibration: tf.Tensor  # The loss of the variances, on which the Onsager terms rest.


def denoiser_stage(
    name: str,
    denoiser: Denoiser,
    sigmas: tuple[float, float],
    loss: DenoiserLoss,
    optimizer: Optimizer,
    held_out: Sequence[Batch],
) -> Stage:
    """Trains one denoiser on white Gaussian noise between two levels."""

    def losses(batch: Batch, training: bool) -> tf.Tensor:
        return loss(denoiser, batch, denoiser_losses.noise_levels(batch, *sigmas), training)

    def check(batch: Batch, index: tf.Tensor) -> tuple[tf.Tensor, ...]:
        sigma = denoiser_losses.noise_levels(batch, *sigmas)
        noisy = batch["image"] + sigma * batch["noise"]
        return losses(batch, False), batch["image"], noisy, denoiser(noisy, sigma)

    update = Update(denoiser.trainable_variables, optimizer)
    return Stage(
        name, [update], lambda batch, step: losses(batch, True), _validator(check, held_out)
    )


def bank_stages(
    bank: Bank, optimizer: Optimizer, held_out: Sequence[Batch], inherit: bool
) -> list[Stage]:
    """One stage for each range of σ. With `inherit`, a member starts from the one before it."""
    stages = []
    for index, (low, high) in enumerate(itertools.pairwise(bank.edges)):
        sigmas = (max(low, 1) / 255, high / 255)
        member, name = bank.members[index], f"sigma {low:g} to {high:g}"
        stage = denoiser_stage(
            name, member, sigmas, denoiser_losses.supervised, optimizer, held_out
        )
        prepare = _copier(bank.members, index if inherit else 0)
        stages.append(dataclasses.replace(stage, prepare=prepare))
    return stages


def layer_stages(
    network: Network,
    simulate: Simulation,
    optimizer: Optimizer,
    held_out: Sequence[Batch],
    inherit: bool,
) -> list[Stage]:
    """Each layer in turn, those before it frozen. With `inherit`, it starts from their last."""

    hollow = simulate.draw(tf.constant(0, tf.int64)).with_arrays({})

    def advance(index: int, state: State, y: tf.Tensor, arrays: Mapping[str, tf.Tensor]) -> State:
        return network.unroll(y, hollow.with_arrays(arrays), range(index, index + 1), state)

    # Each stage's graph calls these. With copies of them, tracing would grow as depth².
    shared = tf.function(autograph=False, experimental_attributes={"_noinline": True})
    frozen = [shared(functools.partial(advance, index)) for index in range(network.depth)]

    def stage(index: int) -> Stage:
        def run(batch: Batch, step: tf.Tensor, training: bool) -> Outcome:
            clean, y, operator = simulate(batch, step)
            operator = network.prepare(operator)
            state = network.unroll(y, operator, range(0))
            for layer in frozen[: index if training else index + 1]:
                state = layer(state, y, operator.arrays)
            if training:
                state = network.unroll(y, operator, range(index, index + 1), state, training=True)
            return Outcome(clean, state.image, _variance_loss(state, clean))

        variables = network.iterations[index].trainable_variables
        return dataclasses.replace(
            _unrolled_stage(f"layer {index + 1}", run, Update(variables, optimizer), held_out),
            prepare=_copier(network.iterations, index if inherit else 0),
            share=1 / network.depth,
        )

    return [stage(index) for index in range(network.depth)]


def end_to_end_stage(
    network: Network, simulate: Simulation, optimizer: Optimizer, held_out: Sequence[Batch]
) -> Stage:
    """All layers at once, on the error of the answer."""

    def run(batch: Batch, step: tf.Tensor, training: bool) -> Outcome:
        clean, y, operator = simulate(batch, step)
        if not training:
            return Outcome(clean, network(y, operator=operator), 0.0)
        operator, state, calibration = network.prepare(operator), None, 0.0
        for index in range(network.depth):
            # Batch norms keep their statistics: a batch's own would hide a blow-up from them.
            state = network.unroll(y, operator, range(index, index + 1), state)
            calibration += _variance_loss(state, clean) / network.depth
        return Outcome(clean, network.finish(state, y, operator), calibration)

    return _unrolled_stage(
        "end to end", run, Update(network.trainable_variables, optimizer), held_out
    )


def _unrolled_stage(
    name: str,
    run: Callable[[Batch, tf.Tensor, bool], Outcome],
    update: Update,
    held_out: Sequence[Batch],
) -> Stage:
    def loss(batch: Batch, step: tf.Tensor) -> tf.Tensor:
        outcome = run(batch, step, True)
        return denoiser_losses.log_error(outcome.estimate, outcome.clean) + outcome.calibration

    def check(batch: Batch, index: tf.Tensor) -> tuple[tf.Tensor, ...]:
        clean, estimate, _ = run(batch, -1 - index, False)
        return denoiser_losses.log_error(estimate, clean), clean, estimate

    return Stage(name, [update], loss, _validator(check, held_out))


def _variance_loss(state: State, clean: tf.Tensor) -> tf.Tensor:
    variance = getattr(state, "variance", None)
    return denoiser_losses.variance_loss(variance, tf.square(state.image - clean))


def _copier(layers: Sequence[keras.Layer], index: int) -> Callable[[], None]:
    return lambda: layers[index].set_weights(layers[index - 1].get_weights()) if index else None


def _validator(
    check: Callable[[Batch, tf.Tensor], tuple[tf.Tensor, ...]], held_out: Sequence[Batch]
) -> Callable[[], Validation]:
    """`check` returns the losses of a batch, then the images to show of it."""
    traced = tf.function(check, autograph=False)

    def validate() -> Validation:
        results = [traced(batch, tf.constant(i, tf.int64)) for i, batch in enumerate(held_out)]
        sheet = np.block([list(images[..., 0].numpy()) for images in results[0][1:]])
        return Validation(float(np.mean([result[0] for result in results])), sheet)

    return validate
