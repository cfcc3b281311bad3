"""The one training loop. It owns the budget, validation, checkpoints, logs and replicas."""

import dataclasses
import math
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from ldamp_tf.core import gpu
from ldamp_tf.core.atomic import replacing
from ldamp_tf.core.errors import InputError, RecoveryError
from trainers.engine import replicas
from trainers.engine.schedules import Schedule, decay
from trainers.engine.workdir import Checkpoint, Progress, Workdir

Batch = Mapping[str, tf.Tensor]
Batches = Callable[[int], tf.data.Dataset]  # Batches from a given index on, the same every time.
Loss = Callable[[Batch, tf.Tensor], tf.Tensor]  # (batch, step) → a loss for each example.

CHECKPOINT_SECONDS = 15.0
LOG_STEPS = 20
MOST_VALIDATIONS = 20  # In one stage.
LEAST_STEPS_PER_VALIDATION = 30
MOST_BAD_STEPS = 4  # In a row, before the best weights come back.
MOST_ROLLBACKS = 6
ROLLBACK_FACTOR = 0.3


@dataclasses.dataclass(frozen=True)
class Budget:
    """How long to train: minutes of wall time, counted across resumes, or a count of steps."""

    minutes: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        given = [amount for amount in (self.minutes, self.steps) if amount is not None]
        if len(given) != 1 or not 0 < given[0] < math.inf:
            raise InputError("give one of --minutes and --steps, above zero")

    def spent(self, steps: int, seconds: float) -> float:
        return seconds / (60 * self.minutes) if self.minutes else steps / (self.steps or 1)


@dataclasses.dataclass(frozen=True)
class Update:
    """Variables that one optimiser moves."""

    variables: Sequence[keras.Variable]
    optimizer: Callable[[], keras.optimizers.Optimizer]


class Validation(NamedTuple):
    loss: float
    picture: np.ndarray | None = None  # Grey [H,W], for TensorBoard.


@dataclasses.dataclass(frozen=True)
class Stage:
    """What a scheme says: which variables, which loss, and for what share of the budget.

    The updates take turns, one to a step, so each sees batches of its own.
    """

    name: str
    updates: Sequence[Update]
    loss: Loss
    validate: Callable[[], Validation]
    share: float = 1.0
    prepare: Callable[[], None] = lambda: None
    xla: bool = False  # It speeds up long chains of small operations, and slows convolutions.


def train(
    model: keras.Model,
    stages: Sequence[Stage],
    batches: Batches,
    budget: Budget,
    workdir: Workdir,
    schedule: Schedule = decay,
) -> None:
    """Runs the stages in order, or what is left of them, and writes the model.

    Each stage ends on its best validated weights, which may be the ones that it began with.
    """
    gpu.note_if_unused()
    if tf.config.list_logical_devices("GPU"):
        # Sums on a GPU have no fixed order otherwise, so a resumed run would go its own way.
        tf.config.experimental.enable_op_determinism()
    run = _Run(model, batches, budget, workdir, schedule)
    ends = np.cumsum([stage.share for stage in stages])
    with tqdm(total=100, disable=None, bar_format="{l_bar}{bar}| {elapsed}", leave=False) as bar:
        if run.progress.stage == len(stages) and run.spent < 1:  # A finished run got more budget.
            run.progress.stage -= 1
            stages = [*stages[:-1], dataclasses.replace(stages[-1], prepare=lambda: None)]
        for index in range(run.progress.stage, len(stages)):
            run.in_last_stage = index == len(stages) - 1
            for _ in run.steps_of(stages[index], float(ends[index] / ends[-1])):
                bar.update(min(100 * run.spent, 100) - bar.n)
    run.save_model()
    run.writer.close()


class _Run:
    def __init__(
        self,
        model: keras.Model,
        batches: Batches,
        budget: Budget,
        workdir: Workdir,
        schedule: Schedule,
    ) -> None:
        self.model, self.budget, self.workdir, self.schedule = model, budget, workdir, schedule
        self.progress = Progress()
        self.best: Sequence[np.ndarray] = []
        self.optimizer_state: Sequence[np.ndarray] = []
        if checkpoint := workdir.load():
            self.progress, self.best = checkpoint.progress, checkpoint.arrays["best"]
            self.optimizer_state = checkpoint.arrays["optimizer"]
            model.set_weights(checkpoint.arrays["model"])
            _say(f"Resuming {workdir.path} at step {self.progress.step}.")
        replicas.check_in_step(self.progress.step)
        options = tf.data.Options()
        options.autotune.enabled = False  # At the end, its thread sleeps on for up to a minute.
        self.batches = iter(batches(self.progress.step).with_options(options))
        self.origin = time.monotonic() - self.progress.seconds
        self.saved_at = -math.inf
        self.in_last_stage = False  # Before it, a model would have untrained parts.
        self.writer = (
            tf.summary.create_file_writer(str(workdir.path / "logs"))
            if workdir.is_chief
            else tf.summary.create_noop_writer()
        )

    @property
    def spent(self) -> float:
        return self.budget.spent(self.progress.step, self.progress.seconds)

    def steps_of(self, stage: Stage, end: float) -> Iterator[None]:
        """Trains until the share `end` of the budget is spent, yielding after each step."""
        progress = self.progress
        steppers = [
            replicas.Stepper(stage.loss, u.variables, u.optimizer(), stage.xla)
            for u in stage.updates
        ]
        slots = [variable for stepper in steppers for variable in stepper.optimizer.variables]
        if progress.validation_losses:
            for slot, value in zip(slots, self.optimizer_state, strict=True):
                slot.assign(value)
        else:
            stage.prepare()
            self._validate(stage)

        bad_steps = 0
        while (spent := self._stage_spent(end)) < 1 or progress.step == progress.start_step:
            taken = progress.step - progress.start_step
            due = min(spent * MOST_VALIDATIONS, taken / LEAST_STEPS_PER_VALIDATION)
            if due >= len(progress.validation_losses):
                self._validate(stage)
            if progress.seconds - self.saved_at > CHECKPOINT_SECONDS:
                self._save_checkpoint(slots)
            stepper = steppers[taken % len(steppers)]
            factor = self.schedule(spent, progress.validation_losses)
            factor *= ROLLBACK_FACTOR**progress.rollbacks
            waiting_since = time.monotonic()
            batch = self._next_batch()
            waited = time.monotonic() - waiting_since
            loss = stepper.step(batch, progress.step, factor)
            bad_steps = 0 if math.isfinite(loss) else bad_steps + 1
            if bad_steps == MOST_BAD_STEPS:
                bad_steps = 0
                self._roll_back()
            if progress.step % LOG_STEPS == 0:
                self._log({f"{stage.name}/loss": loss, "rate": factor, "input_seconds": waited})
            progress.step += 1
            progress.seconds = replicas.agree(time.monotonic() - self.origin)
            yield

        self._validate(stage)
        self.model.set_weights(self.best)
        first, best = progress.validation_losses[0], min(progress.validation_losses)
        _say(f"{stage.name}: validation loss {first:.5g} → {best:.5g} by step {progress.step}")
        self.progress = Progress(
            progress.step, progress.seconds, progress.stage + 1, progress.step, progress.seconds
        )
        self._save_checkpoint([])

    def _next_batch(self) -> Batch:
        try:
            return next(self.batches)
        except tf.errors.OpError as error:  # tf.data keeps only the text of a Python exception.
            if found := re.search(r"InputError: (.*)", error.message):
                raise InputError(found[1]) from error
            raise

    def _roll_back(self) -> None:
        """Returns to the best validated weights, to go on at a lower rate."""
        if self.progress.rollbacks == MOST_ROLLBACKS:
            raise RecoveryError(
                f"the loss is not finite even at a far lower rate; the good weights stay in "
                f"{self.workdir.path}, so check the data and --learning_rate"
            )
        self.progress.rollbacks += 1
        self.model.set_weights(self.best)

    def _stage_spent(self, end: float) -> float:
        start = self.budget.spent(self.progress.start_step, self.progress.start_seconds)
        return (self.spent - start) / (end - start) if end > start else 1.0

    def _validate(self, stage: Stage) -> None:
        losses = self.progress.validation_losses
        loss, picture = stage.validate()
        loss = replicas.agree(loss)
        loss = loss if math.isfinite(loss) else math.inf
        if not losses or loss < min(losses):
            self.best = self.model.get_weights()
            if losses and self.in_last_stage:
                self.save_model()
        losses.append(loss)
        self._log({f"{stage.name}/validation": loss})
        if picture is not None:
            with self.writer.as_default(self.progress.step):
                tf.summary.image(stage.name, np.clip(picture, 0, 1)[None, ..., None])

    def _log(self, scalars: Mapping[str, float]) -> None:
        with self.writer.as_default(self.progress.step):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)

    def _save_checkpoint(self, slots: Sequence[keras.Variable]) -> None:
        arrays = {
            "model": self.model.get_weights(),
            "best": self.best,
            "optimizer": [slot.numpy() for slot in slots],
        }
        self.workdir.save(Checkpoint(self.progress, arrays))
        self.saved_at = self.progress.seconds

    def save_model(self) -> None:
        if self.workdir.is_chief:
            with replacing(self.workdir.model_path) as scratch:
                self.model.save(scratch)


def _say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
