"""The stages that grow an unfolded LASSO solver and search its structure."""

import functools
import math
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from asista_tf.unfolded.layers import Unfolded
from asista_tf.unfolded.search import Searchable
from trainers.engine.loop import Batch, Stage, Update, Validation

Loss = Callable[[Batch, int, bool], tf.Tensor]  # (batch, depth, training) → a number.

GROWTH = (0.2, 0.4, 0.6, 0.8, 1.0)
LOGIT_SPEED = 2.0  # The logits' learning rate, in units of the step sizes'.
TUNING_SHARE = 2.0


def plan(
    solver: Unfolded, loss: Loss, held_out: Batch, rate: float, harden: bool, xla: bool
) -> list[Stage]:
    """Adds layers in stages, then tunes the step sizes of all.

    While it grows, step sizes and structure take turns on separate batches (slide 14). With
    `harden`, each stage's structure is fixed before the next, which then makes up for the rounding.
    """
    steps = Update([solver.steps], functools.partial(_adam, rate))
    searching = [steps]
    if isinstance(solver, Searchable):
        searching.append(Update([solver.logits], functools.partial(_adam, LOGIT_SPEED * rate)))
    untrained = solver.get_weights()

    def fix(depth: int) -> None:
        if harden and isinstance(solver, Searchable):
            solver.harden(depth)

    def stage(
        name: str, depth: int, updates: Sequence[Update], share: float, prepare: Callable[[], None]
    ) -> Stage:
        return Stage(
            name,
            updates,
            lambda batch, _: loss(batch, depth, True),
            lambda: Validation(validate(depth)),
            share,
            prepare,
            xla,
        )

    traced = tf.function(
        lambda depth: loss(held_out, depth, True), autograph=False, jit_compile=xla
    )

    def validate(depth: int) -> float:
        return float(np.nan_to_num(traced(depth), nan=np.inf))

    def keep_the_better() -> None:
        """Training never ends worse than the algorithm that it began from."""
        fix(solver.depth)
        trained, trained_loss = solver.get_weights(), validate(solver.depth)
        solver.set_weights(untrained)
        fix(solver.depth)
        if trained_loss < validate(solver.depth):
            solver.set_weights(trained)

    depths = sorted({math.ceil(share * solver.depth) for share in GROWTH})
    growing = [
        stage(
            f"depth {depth}",
            depth,
            searching,
            0.3 + depth / solver.depth,
            functools.partial(fix, before),
        )
        for before, depth in zip([0, *depths], depths, strict=False)
    ]
    return [*growing, stage("tuning", solver.depth, [steps], TUNING_SHARE, keep_the_better)]


def _adam(rate: float) -> keras.optimizers.Optimizer:
    return keras.optimizers.Adam(rate, beta_2=0.98)
