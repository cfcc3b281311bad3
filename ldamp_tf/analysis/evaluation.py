"""Scoring methods on simulated measurements of known images."""

import dataclasses
import functools
import math
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ldamp_tf.analysis import scores
from ldamp_tf.inference.models import ModelLike
from ldamp_tf.inference.recovery import recover
from ldamp_tf.operators import Operator, random_operator, simulate
from ldamp_tf.operators.measured import as_rows

ROUNDING = 0.01  # A whole count of measurements misses the rate by a little.


@dataclasses.dataclass(frozen=True)
class Trial:
    """One image recovered once. `seconds` is warm: it leaves out loading and tracing.

    `rate` is what was measured. Blocks that overhang the image make it more than was asked for.
    """

    image: str
    operator: str
    rate: float
    method: str
    psnr: float
    ssim: float
    seconds: float
    asked_rate: float = dataclasses.field(repr=False)
    back_projection: np.ndarray = dataclasses.field(repr=False)
    estimate: np.ndarray = dataclasses.field(repr=False)

    def record(self) -> dict[str, object]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.repr}


def evaluate(
    images: Mapping[str, np.ndarray],
    kind: str,
    rates: Sequence[float],
    methods: Sequence[str] = ("auto",),
    model: ModelLike = None,
    iterations: int | None = None,
    precision: str = "auto",
    snr_db: float | None = None,
    seed: int = 0,
) -> Iterator[Trial]:
    """Images of one size share an operator, and all methods see the same measurements."""
    for rate in rates:
        operator: Operator | None = None
        for name, truth in images.items():
            is_cold = operator is None or operator.image_shape != (*truth.shape, 1)[:3]
            if operator is None or is_cold:
                operator = random_operator(kind, truth.shape, rate, seed)
            y = simulate(operator, truth, snr_db, seed)
            measured = y.size / truth.size
            true_rate = rate if math.isclose(measured, rate, rel_tol=ROUNDING) else measured
            for method in methods:
                run = functools.partial(
                    recover, y, operator, method, model, iterations, precision=precision
                )
                if is_cold:
                    run()
                start = time.perf_counter()
                estimate = run()
                seconds = time.perf_counter() - start
                quality = scores.score(estimate, truth)
                pictures = back_project(y, operator), estimate
                yield Trial(name, kind, true_rate, method, *quality, seconds, rate, *pictures)


def table(trials: Sequence[Trial]) -> str:
    """A line for each trial, and the mean over the images for each rate and method."""
    width = max(len("image"), *(len(trial.image) for trial in trials))
    lines = [f"{'image':{width}}  operator   rate  method      PSNR    SSIM  seconds"]
    for rate, method in dict.fromkeys((trial.asked_rate, trial.method) for trial in trials):
        group = [trial for trial in trials if (trial.asked_rate, trial.method) == (rate, method)]
        figures = [(trial.rate, trial.psnr, trial.ssim, trial.seconds) for trial in group]
        names = [trial.image for trial in group]
        for name, (measured, psnr, ssim, seconds) in zip(
            [*names, "mean"], np.array([*figures, np.mean(figures, 0)]), strict=True
        ):
            lines.append(
                f"{name:{width}}  {group[0].operator:8}  {measured:5.3g}  {method:9}  "
                f"{psnr:5.2f}  {ssim:6.4f}  {seconds:7.3f}"
            )
    return "\n".join(lines)


def back_project(y: np.ndarray, operator: Operator) -> np.ndarray:
    """Aᵀy, scaled to fit y best."""
    rows, _ = as_rows(y, operator)
    image = operator.back_project(rows).numpy()
    again = operator.measure(image).numpy().astype(np.float64)
    return operator.layout.to_images(
        image * np.float32(np.vdot(rows, again) / (np.vdot(again, again) or 1))
    )[0]
