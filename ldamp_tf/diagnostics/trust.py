"""`examine`: a recovery, with its uncertainty and a verdict in words."""

from typing import Any

import numpy as np

from ldamp_tf.diagnostics import geometry
from ldamp_tf.diagnostics.evidence import examined
from ldamp_tf.diagnostics.verdict import Report, report_on
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.compiled import compiled
from ldamp_tf.inference.models import ModelLike
from ldamp_tf.inference.pipeline import Restored
from ldamp_tf.inference.recovery import check_valid, posed, run_rows
from ldamp_tf.likelihoods import Likelihood
from ldamp_tf.operators import Operator


def examine(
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
) -> Report:
    """Recovers as `recover` does, and judges the result."""
    (rows, operator, likelihood), is_batch = posed(y, operator, likelihood)
    run = compiled(operator, method, model, iterations, precision, likelihood)
    restored, evidence = run_rows(run, examined, rows, noise_sigma, progress)
    check_valid(run, restored)
    hints = _hints(run.solver, rows, restored)
    return report_on(restored.image, evidence, hints, operator.layout, operator.shown, is_batch)


def _hints(solver: Solver, rows: np.ndarray, restored: Restored) -> list[str | None]:
    operator = solver.operator
    y = rows.reshape(len(rows), -1, operator.equations).mean(1)  # Shared colour counts as grey.
    y = np.nan_to_num(y / np.nanmax(np.abs(y), 1, keepdims=True, initial=1e-37))
    y = solver.likelihood.cleaned(y, operator, restored.findings)
    return geometry.doubts(operator, y, restored.image.mean(-1))
