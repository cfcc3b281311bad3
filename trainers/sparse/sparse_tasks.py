"""What a LASSO solver is trained on: right-hand sides for a matrix, or measurements of images."""

import dataclasses

import numpy as np
import tensorflow as tf

from asista_tf.exact.factors import real_rows
from asista_tf.solving import solve
from asista_tf.unfolded.dictionary import Dictionary
from asista_tf.unfolded.images import ImageModel
from asista_tf.unfolded.layers import ADMM, Unfolded
from ldamp_tf.operators import Operator
from trainers.engine.loop import Batch
from trainers.image import denoiser_losses

GAP_FLOOR = 3e-6  # About where float32 ends.
GOAL = 1e-4
MOST_DEPTH = 100
DEPTH_SHARE = 0.6
HELD_OUT = 512


@dataclasses.dataclass(frozen=True)
class Rows:
    """Right-hand sides `y` with each one's `optimum`, and its `truth` if training is supervised."""

    dictionary: Dictionary
    lam: float
    training: Batch
    held_out: Batch

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        truth: np.ndarray | None,
        matrix: np.ndarray,
        dictionary: Dictionary,
        lam: float,
    ) -> Rows:
        is_complex = np.iscomplexobj(matrix)
        best = real_rows(
            solve(y, matrix, lam, 1e-5, nonnegative=dictionary.nonnegative), dictionary.pairs
        )
        data = {"y": real_rows(y, is_complex)}
        problem, reduced, unit = dictionary.reduce(data["y"], lam, tf.float64)
        data["optimum"] = problem.objective(best / unit, reduced).numpy().astype(np.float32)
        if truth is not None:
            data["truth"] = (real_rows(truth, dictionary.pairs) / unit.numpy()).astype(np.float32)
        held = min(max(len(y) // 5, 1), HELD_OUT)
        training = {
            name: tf.constant(rows[held:] if len(y) > 1 else rows) for name, rows in data.items()
        }
        return cls(
            dictionary,
            lam,
            training,
            {name: tf.constant(rows[:held]) for name, rows in data.items()},
        )

    def batches(self, batch_size: int, seed: int, start: int) -> tf.data.Dataset:
        def draw(index: tf.Tensor) -> Batch:
            count = len(self.training["y"])
            chosen = tf.random.stateless_uniform([batch_size], [seed, index], 0, count, tf.int32)
            return {name: tf.gather(rows, chosen) for name, rows in self.training.items()}

        return tf.data.Dataset.counter(start).map(draw)

    def errors(self, solver: Unfolded, batch: Batch, depth: int, training: bool) -> tf.Tensor:
        """After each layer, the mean objective above the optimum or the MSE, both relative."""
        problem, y, unit = self.dictionary.reduce(batch["y"], self.lam)
        weights = tf.cast(tf.square(unit[:, 0] / tf.reduce_max(unit)), tf.float32)

        def error(x: tf.Tensor) -> tf.Tensor:
            if "truth" in batch:
                above, base = (
                    tf.reduce_sum(tf.square(v), 1) for v in (x - batch["truth"], batch["truth"])
                )
            else:
                above, base = problem.objective(x, y) - batch["optimum"], batch["optimum"]
            return tf.reduce_sum(weights * above) / (tf.reduce_sum(weights * base) + 1e-20)

        return solver.unroll(y, problem, depth, error, training)[1]

    def loss(self, solver: Unfolded, batch: Batch, depth: int, training: bool) -> tf.Tensor:
        """The last layer's error. Its logarithm keeps the gradient alive near the optimum."""
        error = self.errors(solver, batch, depth, training)[-1]
        return tf.math.log(tf.maximum(error, 0) + GAP_FLOOR)

    def suggested_depth(self) -> int:
        """A little over half of what ADMM needs to come within 10⁻⁴ of the optimum."""
        batch = {name: self.held_out[name] for name in ("y", "optimum")}
        needed = np.count_nonzero(self.errors(ADMM(), batch, 2 * MOST_DEPTH, False) > GOAL) + 1
        return int(np.clip(np.ceil(DEPTH_SHARE * needed), 4, MOST_DEPTH))


def image_loss(
    model: ImageModel, operator: Operator, batch: Batch, depth: int, training: bool
) -> tf.Tensor:
    estimate = model(
        operator.measure(batch["image"]), operator=operator, depth=depth, training=training
    )
    return tf.reduce_mean(denoiser_losses.log_error(estimate, batch["image"]))
