"""Recovers an image from a measurement file, or from plain arrays, and judges the result.

Examples:
  ldamp-recover m.npz --output=x.png
  ldamp-recover y.npy --matrix=A.mat --shape=64x48 --order=F --output=x.npy
  ldamp-recover y.npy --matrix=phi.mat --block=33 --shape=256x256 --output=x.png
  ldamp-recover kspace.npy --mask=mask.mat --centered --output=x.png
  ldamp-recover scan.h5 --output=x.nii.gz
  ldamp-recover kspace.npy --axes=slice,coil,y,x --output=x.npy
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from ldamp_tf.cli import command, shared_flags
from ldamp_tf.core.errors import InputError, RecoveryError

if TYPE_CHECKING:
    import numpy as np

    from ldamp_tf.diagnostics.trust import Report
    from ldamp_tf.files.scan import Geometry
    from ldamp_tf.instruments import Instrument
    from ldamp_tf.operators import Operator

FLAGS = flags.FLAGS
SETTINGS = ("method", "model", "iterations", "noise_sigma", "precision")


def define_flags() -> None:
    flags.DEFINE_string(
        "output", None, ".png, .jpg or .bmp; or floats: .npy, .tif, .nii.gz, .cfl, .mat, .h5."
    )
    flags.DEFINE_string("reference", None, "The true image, to print PSNR and SSIM against.")
    flags.DEFINE_string("uncertainty", None, "Writes each pixel's standard deviation here.")
    flags.DEFINE_string("save_measurements", None, "Packs the arrays into this .npz file.")
    flags.DEFINE_float("noise_sigma", None, "The noise in one measurement. Default: estimated.", 0)
    flags.DEFINE_float("white", None, "The value that a picture shows as white.", 1e-30)
    flags.DEFINE_bool("strict", False, "Fails, and writes nothing, if the verdict is doubtful.")
    shared_flags.define_method()
    shared_flags.define_model()
    shared_flags.define_instrument()


def main(arguments: list[str]) -> None:
    from ldamp_tf.files import measurements, pictures

    path = command.only_argument(arguments, "file of measurements")
    _check_outputs(path)
    reference = pictures.read_picture(FLAGS.reference) if FLAGS.reference else None
    instrument, data = _read(path)

    command.start_tensorflow()
    from ldamp_tf.likelihoods.detector import with_settings

    if instrument and instrument.is_kspace:
        _recover_scan(instrument, data, reference)
        return
    y, operator = instrument.build(data) if instrument else measurements.interpret(data, path)
    operator = with_settings(operator, operator.detector, FLAGS.noise, FLAGS.background)
    if FLAGS.output:
        _recover(y, operator, reference)
    if FLAGS.save_measurements:
        measurements.save_measurements(FLAGS.save_measurements, y, operator)


def _recover(y: np.ndarray, operator: Operator, reference: np.ndarray | None) -> None:
    from ldamp_tf.diagnostics.trust import examine

    if y.size == operator.samples:
        y = y.reshape(operator.y_shape)
    else:
        _check_holds_stack(len(y))
    if operator.layout.stack:
        _check_holds_stack(*operator.layout.stack)
        if reference is not None:
            raise InputError("--reference is one picture, and cannot score a stack")
    colour = operator.layout.colours > 1
    reference = _fitting(reference, operator.image_shape[:2], colour)
    report = examine(y, operator, progress=True, **command.values(*SETTINGS))
    _write(report, colour)
    _print(report, reference)


def _recover_scan(instrument: Instrument, kspace: Any, reference: np.ndarray | None) -> None:
    from ldamp_tf.instruments import scan_files, scans
    from ldamp_tf.instruments.slices import slices_of

    slices = slices_of(instrument, kspace)
    if FLAGS.output:
        if slices.counts:
            _check_holds_stack(math.prod(slices.counts.values()))
        shape = slices.image_shape[: -1 if instrument.is_colour else None]
        if reference is not None and len(shape) > 3 - ("z" in slices.image_axes):
            raise InputError("--reference is one picture, and cannot score a volume")
        reference = _fitting(reference, shape[-2:], instrument.is_colour)
        report = scans.examine_slices(slices, progress=True, **command.values(*SETTINGS))
        _write(report, instrument.is_colour, report.geometry)
        _print(report, reference)
    if FLAGS.save_measurements:
        scan_files.save(FLAGS.save_measurements, slices)


def _check_holds_stack(frames: int) -> None:
    from ldamp_tf.files import results

    for output in filter(None, [FLAGS.output, FLAGS.uncertainty]):
        results.check_holds_stack(output, frames)


def _fitting(reference: np.ndarray | None, plane: Sequence[int], colour: bool) -> Any:
    from ldamp_tf.files import pictures

    if reference is not None and reference.shape[:2] != plane:
        raise InputError(f"{FLAGS.reference} is {reference.shape[:2]}, but the image is {plane}")
    return reference if colour or reference is None else pictures.to_grey(reference)


def _check_outputs(path: str) -> None:
    from ldamp_tf.files import results

    if not FLAGS.save_measurements:
        command.need("output")
    suffixes = {
        "output": results.SUFFIXES,
        "uncertainty": results.SUFFIXES,
        "save_measurements": [".npz"],
    }
    shared_flags.check_outputs(suffixes, [path])


def _read(path: str) -> tuple[Instrument | None, Any]:
    """All that needs no TensorFlow: an instrument and its readings, or a file's own fields."""
    from ldamp_tf.files import measurements
    from ldamp_tf.instruments import Instrument, scan_files

    instrument = shared_flags.instrument()
    if measurements.is_measurement_file(path):
        if instrument:
            raise InputError(f"{path} holds its own operator; drop the instrument's flags")
        fields = measurements.read_fields(path)
        return scan_files.load(fields, path) if scan_files.holds_scan(fields) else (None, fields)
    instrument = (instrument or Instrument()).loaded()
    return instrument, instrument.read(path)


def _write(report: Report, colour: bool, geometry: Geometry | None = None) -> None:
    from ldamp_tf.files import results

    if FLAGS.strict and (doubts := [v.doubt for v in report.verdicts if v.doubt]):
        raise RecoveryError(f"the result is doubtful: {doubts[0]}")
    if FLAGS.uncertainty:
        top = report.uncertainty.max() or 1
        results.write_image(FLAGS.uncertainty, report.uncertainty, colour, top, geometry)
    results.write_image(FLAGS.output, report.image, colour, FLAGS.white, geometry)


def _print(report: Report, reference: np.ndarray | None) -> None:
    from ldamp_tf.analysis import scores

    is_stack = len(report.verdicts) > 1
    for index, verdict in enumerate(report.verdicts):
        name = f"{FLAGS.output}, frame {index}" if is_stack else FLAGS.output
        if reference is not None:
            psnr, ssim = scores.against(
                report.image[index] if is_stack else report.image, reference
            )
            print(f"{name}: PSNR {psnr:.2f} dB, SSIM {ssim:.4f}")
        print(f"{name}: {command.as_flags(str(verdict))}")


def run() -> None:
    command.run(__doc__, define_flags, main)


if __name__ == "__main__":
    run()
