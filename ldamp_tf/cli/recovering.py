"""What `ldamp-recover` does with one file. Its checks come before TensorFlow is loaded."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from absl import flags

from ldamp_tf.cli import command, delivery, shared_flags
from ldamp_tf.core.errors import InputError
from ldamp_tf.files import measurements, pictures, results
from ldamp_tf.instruments import Instrument, scan_files

if TYPE_CHECKING:
    from ldamp_tf.diagnostics.verdict import Report
    from ldamp_tf.files.scan import Geometry
    from ldamp_tf.operators import Operator

FLAGS = flags.FLAGS
SETTINGS = ("method", "model", "iterations", "noise_sigma", "precision")
OUTPUTS = {
    "output": results.SUFFIXES,
    "uncertainty": results.SUFFIXES,
    "figure": (".png", ".pdf", ".svg"),
    "save_measurements": (".npz",),
}
STEPWISE_RUNS = 3


class Recoverer:
    """It reads the instrument's files once, and sets up once an operator that files share."""

    def __init__(self) -> None:
        self._described = shared_flags.instrument()
        self._instrument = (self._described or Instrument()).loaded()
        self._last: Operator | None = None
        self._name = ""

    def recover(self, path: str) -> None:
        self._name = shared_flags.name_of(path)
        reference = self._file("reference")
        truth = pictures.read_picture(reference) if reference else None
        instrument, data = self._read(path)

        command.start_tensorflow()
        from ldamp_tf.inference.compiled import Compiled
        from ldamp_tf.likelihoods.detector import with_settings

        Compiled.stepwise_runs = STEPWISE_RUNS
        if instrument and instrument.is_kspace:
            self._recover_scan(instrument, data, truth)
            return
        y, operator = instrument.build(data) if instrument else measurements.interpret(data, path)
        operator = with_settings(operator, operator.detector, FLAGS.noise, FLAGS.background)
        if FLAGS.output or FLAGS.uncertainty or FLAGS.figure:
            self._recover_frames(y, self._set_up(operator), truth)
        if packed := self._file("save_measurements"):
            measurements.save_measurements(packed, y, operator)

    def _file(self, flag: str) -> str:
        return (FLAGS[flag].value or "").replace(shared_flags.NAME, self._name)

    def _read(self, path: str) -> tuple[Instrument | None, Any]:
        """An instrument and its readings, or a measurement file's own fields."""
        if not measurements.is_measurement_file(path):
            return self._instrument, self._instrument.read(path)
        if self._described:
            raise InputError(f"{path} holds its own operator; drop the instrument's flags")
        fields = measurements.read_fields(path)
        return scan_files.load(fields, path) if scan_files.holds_scan(fields) else (None, fields)

    def _set_up(self, operator: Operator) -> Operator:
        from ldamp_tf.operators import stored

        if self._last is None or not stored.are_equal(self._last, operator):
            self._last = operator
        return self._last

    def _recover_frames(self, y: np.ndarray, operator: Operator, truth: np.ndarray | None) -> None:
        from ldamp_tf.diagnostics.trust import examine

        if y.size == operator.samples:
            y = y.reshape(operator.y_shape)
        else:
            self._check_holds_stack(len(y))
        if operator.layout.stack:
            self._check_holds_stack(*operator.layout.stack)
            if truth is not None:
                raise InputError("--reference is one picture, and cannot score a stack")
        colour = operator.layout.colours > 1
        truth = _fitting(truth, operator.image_shape[:2], colour)
        report = examine(y, operator, progress=True, **command.values(*SETTINGS))
        self._deliver(report, colour, truth)
        if FLAGS.figure:
            self._draw(y, operator, report)

    def _recover_scan(self, instrument: Instrument, kspace: Any, truth: np.ndarray | None) -> None:
        from ldamp_tf.diagnostics.trust import examine
        from ldamp_tf.instruments.scans import examine_slices
        from ldamp_tf.instruments.slices import slices_of

        slices, settings = slices_of(instrument, kspace), command.values(*SETTINGS)
        if FLAGS.output or FLAGS.uncertainty:
            if slices.counts:
                self._check_holds_stack(math.prod(slices.counts.values()))
            shape = slices.image_shape[: -1 if instrument.is_colour else None]
            if truth is not None and len(shape) > 3 - ("z" in slices.image_axes):
                raise InputError("--reference is one picture, and cannot score a volume")
            truth = _fitting(truth, shape[-2:], instrument.is_colour)
            report = examine_slices(slices, progress=True, **settings)
            self._deliver(report, instrument.is_colour, truth, report.geometry)
        if FLAGS.figure and (problem := slices.problem(slices.middle)):
            self._draw(*problem, examine(*problem, **settings))
        if packed := self._file("save_measurements"):
            scan_files.save(packed, slices)

    def _check_holds_stack(self, frames: int) -> None:
        for output in filter(None, map(self._file, ["output", "uncertainty"])):
            results.check_holds_stack(output, frames)

    def _deliver(
        self,
        report: Report,
        colour: bool,
        truth: np.ndarray | None,
        geometry: Geometry | None = None,
    ) -> None:
        output, uncertainty = self._file("output"), self._file("uncertainty")
        delivery.write(report, output, uncertainty, colour, FLAGS.white, geometry)
        delivery.print_verdicts(report, output or self._name, truth)

    def _draw(self, y: np.ndarray, operator: Operator, report: Report) -> None:
        from ldamp_tf.analysis import figures, inspection

        figure = inspection.figure(y, operator, report, command.as_flags)
        figures.save(figure, self._file("figure"))


def _fitting(truth: np.ndarray | None, plane: Sequence[int], colour: bool) -> Any:
    if truth is not None and truth.shape[:2] != plane:
        raise InputError(f"{FLAGS.reference} is {truth.shape[:2]}, but the image is {plane}")
    return truth if colour or truth is None else pictures.to_grey(truth)
