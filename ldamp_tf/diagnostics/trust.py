"""`examine`: a recovery, with its uncertainty and a verdict in words."""

import copy
import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.core.display import white_level
from ldamp_tf.diagnostics import geometry
from ldamp_tf.diagnostics.evidence import Doubt, Evidence, examined
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.compiled import compiled
from ldamp_tf.inference.models import ModelLike
from ldamp_tf.inference.pipeline import Restored
from ldamp_tf.inference.recovery import check_valid, run_rows
from ldamp_tf.likelihoods import Likelihood
from ldamp_tf.operators import Operator
from ldamp_tf.operators.complex_images import settled
from ldamp_tf.operators.measured import as_rows

MOST_LISTED = 10


@dataclasses.dataclass(frozen=True)
class Verdict:
    """`unexplained` is near 0 for a sound result, and near 1 or above for a blind guess.

    `set_aside` has the places in y, counted from 0, of readings that were missing or bad.
    `remarks` say what else was found of the detector, and allowed for.
    """

    unexplained: float
    estimated_psnr: float | None
    doubt: str | None
    set_aside: tuple[int, ...] = ()
    remarks: tuple[str, ...] = ()

    def __str__(self) -> str:
        line = f"trustworthy ({self.unexplained:.0%} unexplained)"
        if self.doubt:
            line = f"doubtful: {self.doubt}"
        elif self.estimated_psnr is not None:
            line += f", estimated PSNR {self.estimated_psnr:.1f} dB"
        remarks = [*self.remarks]
        if count := len(self.set_aside):
            places = [*map(str, self.set_aside[:MOST_LISTED]), *["…"] * (count > MOST_LISTED)]
            remarks += [f"{count} of the readings set aside (from 0: {', '.join(places)})"]
        return "; ".join([line, *remarks])


@dataclasses.dataclass(frozen=True)
class Report:
    """`uncertainty` is each pixel's standard deviation. There is a verdict for each frame."""

    image: np.ndarray
    uncertainty: np.ndarray
    verdicts: list[Verdict]


def examine(
    y: Any,
    operator: Operator,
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
    rows, is_batch = as_rows(y, operator)
    operator = settled(operator, rows)
    run = compiled(operator, method, model, iterations, precision, likelihood)
    restored, evidence = run_rows(run, examined, rows, noise_sigma, progress)
    check_valid(run, restored)
    deviation = evidence.deviation
    if operator.layout.is_complex:
        deviation = np.hypot(deviation[..., ::2], deviation[..., 1::2])
    frames = slice(None) if is_batch else 0
    return Report(
        operator.layout.to_images(restored.image)[frames],
        copy.replace(operator.layout, is_complex=False).to_images(deviation)[frames],
        [*_verdicts(run.solver, rows, restored, evidence)],
    )


def _verdicts(
    solver: Solver, rows: np.ndarray, restored: Restored, evidence: Evidence
) -> Iterator[Verdict]:
    last, operator = solver.network.iterations[-1], solver.operator
    forecasts = last.has_white_noise and not last.is_verbatim
    findings = tf.nest.map_structure(lambda part: part[:: solver.colours], restored.findings)
    y = rows.reshape(len(rows), -1, operator.equations).mean(1)  # Shared colour counts as grey.
    y = np.nan_to_num(y / np.nanmax(np.abs(y), 1, keepdims=True, initial=1e-37))
    cleaned = solver.likelihood.cleaned(y, operator, findings)
    hints = geometry.doubts(operator, cleaned, restored.image.mean(-1))
    for index, hint in enumerate(hints):
        doubt, error = hint or Doubt(evidence.doubt[index]).reason, float(evidence.error[index])
        psnr = None
        if forecasts and error and not doubt:
            psnr = 20 * math.log10(white_level(restored.image[index]) / error)
        own = tf.nest.map_structure(lambda part, at=index: part[at], findings)
        set_aside, remarks = solver.likelihood.describe(operator, own)
        remarks += ("the readings fall with light",) * bool(restored.is_inverted[index])
        yield Verdict(float(evidence.unexplained[index]), psnr, doubt, set_aside, remarks)
