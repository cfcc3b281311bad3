"""`recover`: from measurements to an image."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from ldamp_tf.core.errors import InputError, RecoveryError
from ldamp_tf.inference.compiled import Compiled, compiled
from ldamp_tf.inference.models import ModelLike
from ldamp_tf.inference.pipeline import Restored, restore
from ldamp_tf.likelihoods import Likelihood, Problem
from ldamp_tf.operators import Operator
from ldamp_tf.operators.complex_images import settled
from ldamp_tf.operators.measured import as_rows


def recover(
    y: Any,
    operator: Operator | None = None,
    method: str = "auto",
    model: ModelLike = None,
    iterations: int | None = None,
    *,
    noise_sigma: float | None = None,
    precision: str = "auto",
    progress: bool = False,
    likelihood: Likelihood | None = None,
) -> np.ndarray:
    """The image [H,W] or [H,W,C] that y measures, in y's units; for a batch of y, a batch.

    `model` is a path, a loaded model, or None for the shipped weights. `noise_sigma` is the
    standard deviation of the noise in one measurement, and is estimated if None. A `Problem` may
    stand for y, `operator` and `likelihood`.
    """
    (rows, operator, likelihood), is_batch = posed(y, operator, likelihood)
    run = compiled(operator, method, model, iterations, precision, likelihood)
    restored = run_rows(run, restore, rows, noise_sigma, progress)
    check_valid(run, restored)
    images = operator.shown(operator.layout.to_images(restored.image))
    return images if is_batch else images[0]


def posed(y: Any, operator: Operator | None, likelihood: Likelihood | None) -> tuple[Problem, bool]:
    """The problem with y as real rows, and whether y was a batch."""
    if isinstance(y, Problem):
        y, operator, likelihood = y.y, y.operator, likelihood or y.likelihood
    if operator is None:
        raise InputError("`operator` is missing; give one, or a Problem in place of y")
    rows, is_batch = as_rows(y, operator)
    return Problem(rows, settled(operator, rows), likelihood), is_batch


def run_rows(
    run: Compiled,
    job: Callable[..., Any],
    rows: np.ndarray,
    noise_sigma: float | None,
    progress: bool,
) -> Any:
    """`job` has the arguments of `restore`."""
    if noise_sigma is not None and not 0 <= noise_sigma < math.inf:
        raise InputError(f"`noise_sigma` is {noise_sigma}; expected a number from 0 up")
    if not (progress and sys.stderr.isatty()):
        return run.map(job, rows, noise_sigma, None)
    layers = run.solver.network.depth * math.ceil(len(rows) / run.chunk)
    with tqdm(total=layers, unit="layer", leave=False) as bar:
        return run.map(job, rows, noise_sigma, bar.update)


def check_valid(run: Compiled, restored: Restored) -> None:
    if not restored.valid.all():
        name = type(run.solver.network.iterations[0]).__name__.lower()
        where = f" in frame {np.argmin(restored.valid)}" if len(restored.valid) > 1 else ""
        raise RecoveryError(
            f"method {name} diverged{where}; try auto or admm, and check the operator"
        )
