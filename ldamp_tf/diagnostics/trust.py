"""Whether to believe a result. With fewer measurements than pixels, garbage fits them too."""

import copy
import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.core.display import white_level
from ldamp_tf.diagnostics import coil_checks, geometry
from ldamp_tf.inference.compiled import Compiled, compiled
from ldamp_tf.inference.models import ModelLike
from ldamp_tf.inference.recovery import restore_rows
from ldamp_tf.iterations import ADMM, AMP, VAMP, BlockVAMP
from ldamp_tf.iterations.network import Network
from ldamp_tf.linalg.batches import energy
from ldamp_tf.operators import Operator, Selection
from ldamp_tf.operators.complex_images import settled
from ldamp_tf.operators.levels import flat_fit
from ldamp_tf.operators.measured import as_rows

MOST_LEFT = 0.7
MOST_MISSED = 0.95
WITHHELD_SHARE = 0.06
CHECK_LAYERS = 6
BLIND_SPREAD = 3.0  # A denoiser for white noise does not see the error in what was never measured.


@dataclasses.dataclass(frozen=True)
class Verdict:
    """`unexplained` is near 0 for a sound result, and near 1 or above for a blind guess."""

    unexplained: float
    estimated_psnr: float | None
    doubt: str | None

    def __str__(self) -> str:
        if self.doubt:
            return f"doubtful: {self.doubt}"
        psnr = (
            "" if self.estimated_psnr is None else f", estimated PSNR {self.estimated_psnr:.1f} dB"
        )
        return f"trustworthy ({self.unexplained:.0%} unexplained){psnr}"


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
) -> Report:
    """Recovers as `recover` does, and judges the result."""
    rows, is_batch = as_rows(y, operator)
    operator = settled(operator, rows)
    run = compiled(operator, method, model, iterations, precision)
    restored = restore_rows(run, rows, noise_sigma, progress)
    chunks = (slice(start, start + run.chunk) for start in range(0, len(rows), run.chunk))
    verdicts = [
        verdict
        for part in chunks
        for verdict in _judge(run, rows[part], restored.image[part], restored.deviation[part] ** 2)
    ]
    last = run.solver.network.iterations[-1]
    is_blind = last.denoiser.expects_white_noise and not last.has_white_noise
    variance = restored.deviation**2 * (BLIND_SPREAD**2 if is_blind else 1)
    if operator.layout.is_complex:
        variance = variance[..., ::2] + variance[..., 1::2]
    frames = slice(None) if is_batch else 0
    return Report(
        operator.layout.to_images(restored.image)[frames],
        copy.replace(operator.layout, is_complex=False).to_images(np.sqrt(variance))[frames],
        verdicts,
    )


def _judge(
    run: Compiled, rows: np.ndarray, images: np.ndarray, variances: np.ndarray
) -> Iterator[Verdict]:
    operator, iteration = run.operator, run.solver.network.iterations[0]
    y = rows.reshape(len(rows), -1, operator.equations).mean(1)  # Shared colour counts as grey.
    y /= np.where(y.any(1), np.abs(y).max(1), 1)[:, None]
    errors = variances.mean((1, 2, 3), dtype=np.float64).tolist()
    if operator.has_coils:
        shares = coil_checks.unexplained_shares(operator, iteration.denoiser, rows, images)
        most, evidence = coil_checks.MOST_UNEXPLAINED, coil_checks.EVIDENCE
    elif isinstance(iteration, ADMM):  # Its errors are not white, so its variance proves nothing.
        shares, most = _missed_shares(run, y), MOST_MISSED
        evidence = "it does not predict measurements that were withheld from it"
    else:
        shares = [_left_share(operator, *frame) for frame in zip(images, errors, strict=True)]
        most, evidence = MOST_LEFT, "the noise that is left is as strong as the picture"
    doubts = geometry.doubts(operator, y, images.mean(-1))
    for image, error, unexplained, doubt in zip(images, errors, shares, doubts, strict=True):
        if doubt is None and unexplained > most:
            advice = "check that y and the operator belong together, or measure more"
            yield Verdict(unexplained, None, f"{evidence}; {advice}")
        elif doubt or not error or not isinstance(iteration, AMP | VAMP | BlockVAMP):
            yield Verdict(unexplained, None, doubt)
        else:
            yield Verdict(unexplained, float(10 * np.log10(white_level(image) ** 2 / error)), None)


def _left_share(operator: Operator, image: np.ndarray, error: float) -> float:
    """The error that is left, relative to that on a scene of white noise."""
    # By the law of total variance, the scene's is the estimate's plus that of its error.
    scene = np.var(image, (0, 1), float).mean() + error + 1e-6 * image.mean(dtype=float) ** 2
    unmeasured = max(1 - operator.equations / operator.pixels, 0.25)
    return float(error / scene / unmeasured) if error else 0.0


def _missed_shares(run: Compiled, y: np.ndarray) -> list[float]:
    """The error on withheld measurements, relative to that of an even grey."""
    operator = run.operator.factored
    y = y * math.sqrt(float(operator.energy) / operator.equations)
    kept = tf.cast(operator.withholdable() > WITHHELD_SHARE, tf.float32)
    network = Network([ADMM(run.solver.network.iterations[-1].denoiser)], CHECK_LAYERS)
    own = tf.ones_like(y) * kept
    partial = Selection(operator, own, 0 * own[:1], 0 * own[:, :1], 0 * own)
    image = network(kept * y, operator=partial)
    missed, blind = (
        energy((1 - kept) * (y - operator.measure(guess)))
        for guess in (image, flat_fit(y, operator))
    )
    return (missed / (blind + 1e-8 * energy(y) + 1e-30)).numpy().tolist()
