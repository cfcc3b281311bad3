"""Writing a report's pictures and printing its verdicts, here or for a server's client."""

from typing import TYPE_CHECKING

import numpy as np
from absl import flags

from ldamp_tf.cli import command
from ldamp_tf.core.errors import RecoveryError
from ldamp_tf.files import results

if TYPE_CHECKING:
    from ldamp_tf.diagnostics.verdict import Report
    from ldamp_tf.files.scan import Geometry


def write(
    report: Report,
    output: str | None,
    uncertainty: str | None,
    is_colour: bool,
    white: float | None = None,
    geometry: Geometry | None = None,
) -> None:
    if flags.FLAGS.strict and (doubts := [v.doubt for v in report.verdicts if v.doubt]):
        raise RecoveryError(f"the result is doubtful: {doubts[0]}")
    if uncertainty:
        top = np.nanmax(report.uncertainty) or 1
        results.write_image(uncertainty, report.uncertainty, is_colour, top, geometry)
    if output:
        results.write_image(output, report.image, is_colour, white, geometry)


def print_verdicts(report: Report, name: str, truth: np.ndarray | None = None) -> None:
    is_stack = len(report.verdicts) > 1
    for index, verdict in enumerate(report.verdicts):
        frame = f"{name}, frame {index}" if is_stack else name
        if truth is not None:
            from ldamp_tf.analysis import scores

            psnr, ssim = scores.against(report.image[index] if is_stack else report.image, truth)
            print(f"{frame}: PSNR {psnr:.2f} dB, SSIM {ssim:.4f}")
        print(f"{frame}: {command.as_flags(str(verdict))}", flush=True)
