"""From random weights to a model file: white noise first, then a copy through ADMM."""

import io
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import keras
import numpy as np
from keras import ops

from ldamp_tf.core.atomic import replacing
from ldamp_tf.denoisers import Denoiser, Ensemble, GatedUNet, Pair, using_precision
from ldamp_tf.denoisers.base import Tensor
from trainers.pretraining.pool import Pool
from trainers.pretraining.tasks import Task, ThroughADMM, WhiteNoise

MOST_CONTRAST = 64.0
ROUNDS = 10  # A checkpoint follows each.
WARM_UP = 0.02  # Of the steps.


class Stage(NamedTuple):
    task: type[Task]
    steps: int
    batch_size: int
    learning_rate: float


class Plan(NamedTuple):
    widths: tuple[int, ...]
    blocks: tuple[int, ...]
    gates: tuple[int, ...]
    white: Stage
    unrolled: Stage


PLANS = {
    "default": Plan(
        (48, 64, 128),
        (2, 2, 3),
        (32, 64, 128),
        Stage(WhiteNoise, 20_000, 16, 1.5e-3),
        Stage(ThroughADMM, 1_000, 4, 5e-4),
    ),
    "large": Plan(
        (96, 128, 192),
        (3, 3, 6),
        (64, 128, 192),
        Stage(WhiteNoise, 30_000, 128, 1.2e-3),
        Stage(ThroughADMM, 5_000, 16, 3e-4),
    ),
}


class Triangle(keras.optimizers.schedules.LearningRateSchedule):
    """A rate that rises to its peak and falls to zero, both along straight lines."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def __call__(self, step: Tensor) -> Tensor:
        done = ops.cast(step, "float32")
        rise, fall = (done + 1) / WARM_UP, (self.steps - done) / (1 - WARM_UP)
        return self.peak * ops.minimum(rise, fall) / self.steps


class SteadyMuon(keras.optimizers.Muon):
    """Takes a gradient that has overflowed anywhere for zero: it would ruin every weight."""

    def __init__(self, rate: float | Triangle) -> None:
        decays = {"weight_decay": 0.1, "adam_weight_decay": None}
        super().__init__(rate, exclude_layers=["first", "last"], global_clipnorm=1.0, **decays)

    def apply(self, grads: list[Tensor], trainable_variables: Any = None) -> None:
        is_finite = ops.isfinite(sum(ops.sum(g * g) for g in grads if g is not None))
        grads = [None if g is None else ops.where(is_finite, g, 0) for g in grads]
        super().apply(grads, trainable_variables)


def train(name: str, pool: Pool, folder: Path, precision: str, share: float = 1.0) -> Path:
    """Runs or resumes `share` of the plan's steps, and returns the model's path."""
    plan, denoisers = PLANS[name], list[Denoiser]()
    keras.utils.set_random_seed(0)
    for stage in (plan.white, plan.unrolled):
        is_white = stage is plan.white
        denoiser = GatedUNet(*plan[:3], is_white, not is_white, MOST_CONTRAST)
        if not is_white:
            denoiser.set_weights(denoisers[0].get_weights())
        with using_precision(denoiser, precision):
            fit(denoiser, stage, pool, folder / f"{name}-{stage.task.__name__}.npz", share)
        denoisers.append(denoiser)
    pair, path = Pair(*denoisers), folder / f"{name}.keras"
    _save_in_float16(Ensemble(pair) if name == "large" else pair, path)
    return path


def fit(denoiser: Denoiser, stage: Stage, pool: Pool, checkpoint: Path, share: float) -> None:
    task, steps = stage.task(denoiser, pool), max(round(share * stage.steps / ROUNDS), 1)
    optimizer = SteadyMuon(Triangle(stage.learning_rate, ROUNDS * steps))
    task.compile(optimizer)
    optimizer.build(task.trainable_variables)
    state = [*denoiser.variables, *optimizer.variables, task.seeds.state]
    if checkpoint.exists():
        with np.load(checkpoint) as file:
            for variable, value in zip(state, file.values(), strict=True):
                variable.assign(value)
    for done in range(int(optimizer.iterations.numpy()) // steps, ROUNDS):
        rng = np.random.default_rng(done)
        cuts = pool.cuts(task.shares, task.side, steps * stage.batch_size, rng)
        batches = ((batch,) for batch in np.split(cuts, steps))
        print(f"{checkpoint.stem}, round {done + 1} of {ROUNDS}:", end=" ")
        task.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=2)
        with replacing(checkpoint) as scratch:
            np.savez(scratch, *(variable.numpy() for variable in state))


def _save_in_float16(model: keras.Model, path: Path) -> None:
    """It halves the file. Keras widens the weights again as it loads them."""
    with replacing(path) as scratch:
        model.save(scratch)
        with zipfile.ZipFile(scratch) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        wide, narrow = io.BytesIO(members["model.weights.h5"]), io.BytesIO()
        with h5py.File(wide) as source, h5py.File(narrow, "w") as target:

            def copy(name: str, node: h5py.Group | h5py.Dataset) -> None:
                if isinstance(node, h5py.Dataset):
                    target[name] = node[()].astype(np.float16)
                else:
                    target.create_group(name)

            source.visititems(copy)
        with zipfile.ZipFile(scratch, "w") as archive:
            for name, content in (members | {"model.weights.h5": narrow.getvalue()}).items():
                archive.writestr(name, content)
