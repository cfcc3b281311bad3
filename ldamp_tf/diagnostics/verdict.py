"""From evidence to words. It loads no TensorFlow, so a server's client can use it."""

import copy
import dataclasses
import enum
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ldamp_tf.core.display import white_level
from ldamp_tf.core.layout import Layout
from ldamp_tf.core.remarks import WORDS, Remark

MOST_LISTED = 10


class Doubt(enum.IntEnum):
    NONE = 0
    NO_LEVEL = 1
    UNMEASURED = 2
    UNEXPLAINED = 3
    NEGATIVE = 4
    TOO_NOISY = 5


REASONS = {
    Doubt.NO_LEVEL: "no reading shows the mean brightness, so the darkest part was taken for "
    "black; measure the pattern that lights all pixels, without saturating",
    Doubt.UNMEASURED: "the patterns miss much of the coarse detail, so shapes may be invented or "
    "repeated; measure the coarsest patterns first",
    Doubt.UNEXPLAINED: "no plausible picture explains the readings; check that they and the "
    "operator belong together and are in one order, or measure more",
    Doubt.NEGATIVE: "parts of the picture are far below black; the brightest readings may be "
    "saturated or out of step, and if the scene is signed, say `background=none`",
    Doubt.TOO_NOISY: "the error that is left is nearly as strong as the picture; "
    "measure more, or collect more light",
}


class Evidence(NamedTuple):
    """Tensors or arrays, with a row for each image."""

    deviation: Any  # [B,H,W,C]
    forecast: Any  # The root of the expected mean square error, or 0 where a method gives none.
    unexplained: Any
    doubt: Any  # A `Doubt`.
    set_aside: Any  # [B, m], true or false.
    remarks: Any  # A sum of `Remark`s.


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


def report_on(
    planes: np.ndarray,
    evidence: Evidence,
    hints: Sequence[str | None],
    layout: Layout,
    shown: Callable[[np.ndarray], np.ndarray],
    is_batch: bool,
) -> Report:
    deviation, frames = evidence.deviation, slice(None) if is_batch else 0
    if layout.is_complex:
        deviation = np.hypot(deviation[..., ::2], deviation[..., 1::2])
    return Report(
        shown(layout.to_images(planes))[frames],
        shown(copy.replace(layout, is_complex=False).to_images(deviation))[frames],
        [verdict_on(planes[row], evidence, row, hint) for row, hint in enumerate(hints)],
    )


def verdict_on(image: np.ndarray, evidence: Evidence, row: int, hint: str | None = None) -> Verdict:
    """A `hint` names a likelier cause than the evidence does."""
    doubt, error = hint or REASONS.get(evidence.doubt[row]), float(evidence.forecast[row])
    return Verdict(
        float(evidence.unexplained[row]),
        20 * math.log10(white_level(image) / error) if error and not doubt else None,
        doubt,
        tuple(np.flatnonzero(evidence.set_aside[row]).tolist()),
        tuple(WORDS[remark] for remark in Remark(int(evidence.remarks[row]))),
    )
