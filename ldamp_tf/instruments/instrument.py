"""From a description and a lab's files to y and its operator. Importing it loads no TensorFlow."""

import copy
import dataclasses
import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.errors import check_finite
from ldamp_tf.files import arrays, designs, scanners
from ldamp_tf.files.scan import Scan
from ldamp_tf.instruments.description import ARRAY_FIELDS, HADAMARD_ORDERS, SCAN_FIELDS, Description

if TYPE_CHECKING:
    from ldamp_tf.operators import Operator


@dataclasses.dataclass(frozen=True, eq=False)
class Instrument(Description):
    """The fields are the operator flags of `ldamp-recover`. An array is itself, or FILE[:NAME]."""

    def interpret(self, y: Any) -> tuple[np.ndarray, Operator]:
        """The measurements, in the form that `recover` takes, and their operator."""
        loaded = self.loaded()
        return loaded.build(loaded.read(y))

    def operator(self) -> Operator:
        """The operator alone, to train for or to export."""
        return self.loaded().build(None)[1]

    def loaded(self) -> Instrument:
        """This description with its files read."""
        found: dict[str, Any] = {
            name: self._array(name, source)
            for name in (*ARRAY_FIELDS, *SCAN_FIELDS)
            if (source := getattr(self, name)) is not None
            and not (isinstance(source, str) and source in HADAMARD_ORDERS)
        }
        if _is_file(self.design):
            design = found["design"] = designs.read_design(self.design)
            found["shape"] = self.shape or tuple(design["shape"].tolist())
        return copy.replace(self, **found)

    def read(self, y: Any) -> Any:
        """y from its file, NaN where a reading is missing. The instrument must be `loaded`."""
        if self.shape is not None:
            limits.check_recoverable(math.prod(self.shape))
        if self.is_kspace and _is_file(y) and not self.transpose:
            y = scanners.open_kspace(y, self.trajectory is not None, self.axes) or y
        if isinstance(y, Scan):
            return y
        if self.coefficients:  # Most of a table may be NaN.
            values = arrays.read_table(y) if _is_file(y) else _dense(y, "y")
        elif _is_file(y):
            others = [np.shape(own) for own in (self.matrix, self.positions) if own is not None]
            values = arrays.read_readings(y, lambda shape: shape not in others, self._count_test())
        else:
            values = _dense(y, "y")
            arrays.check_readings(values, "y")
        return values.T if "y" in self.transpose else values

    def build(self, y: np.ndarray | None) -> tuple[Any, Operator]:
        """`interpret`, for an instrument that is `loaded` and a y that is `read`."""
        from ldamp_tf.instruments import (
            coefficient_tables,
            cubes,
            designed_patterns,
            intensities,
            kspace,
            matrices,
            point_spreads,
            single_pixel,
        )
        from ldamp_tf.likelihoods.detector import with_settings
        from ldamp_tf.operators import Colour

        readers = {
            None: kspace,
            "matrix": matrices,
            "hadamard": single_pixel,
            "psf": point_spreads,
            "design": designed_patterns,
            "coefficients": coefficient_tables,
        }
        kind = intensities if self.intensity else readers[self.family]
        y, operator = (
            cubes.interpret(kind.interpret, self, y) if self.joint else kind.interpret(self, y)
        )
        detector = operator.detector
        if self.is_colour and operator.image_shape[2] == 1:
            operator = Colour(operator)
        return y, with_settings(operator, detector, self.noise, self.background)

    @property
    def _width(self) -> int:
        """The pixels that one pattern covers."""
        return self.block**2 if self.block else math.prod((self.shape or ())[:2])

    def _array(self, name: str, source: Any) -> np.ndarray:
        if not _is_file(source):
            check_finite(array := _dense(source, name), name)
            return array
        match name:
            case "phases" | "psf":
                return arrays.read_array(source, lambda shape: len(shape) > 1)
            case "matrix":
                return arrays.read_array(source, self._could_be_matrix)
            case "mask" | "trajectory" if (own := scanners.read_bart(source, name)) is not None:
                return own
            case "mask":
                return arrays.read_mask(source)
            case "positions":
                return arrays.read_array(source, lambda shape: len(shape) == 2 and 2 in shape, True)
        return arrays.read_array(source, whole_numbers=name in ("hadamard", "permutation"))

    def _could_be_matrix(self, shape: tuple[int, ...]) -> bool:
        is_stack = len(shape) == 3 and math.prod(shape) % self._width == 0
        holds_pixels = is_stack or self._width in shape or 3 * self._width in shape
        return len(shape) > 1 and min(shape) > 1 and holds_pixels

    def _count_test(self) -> arrays.Fits | None:
        """Whether a table has the instrument's count of readings. None if that is not known."""
        if self.is_kspace:
            return lambda shape: self.mask is None or shape == self.mask.shape or 1 in shape
        if self.psf is not None:
            return lambda shape: True
        if self.phases is not None:
            return lambda shape: set(shape) <= set(self.phases.shape)
        if self.matrix is None:
            if isinstance(self.hadamard, str) and self.patterns is None:
                return None
            listed = self.design.get("samples") if self.design else self.hadamard
            count = self.patterns or max(np.shape(listed), default=0)
            return lambda shape: bool({count, 2 * count, 3 * count} & {*shape})
        sizes = [*self.matrix.shape]
        counts = {self.matrix.size // (self._width * colours) for colours in (1, 3)} & {*sizes}
        if not self.block:
            return lambda shape: any({count, 2 * count, 3 * count} & {*shape} for count in counts)
        blocks = math.prod(-(-side // self.block) for side in self.plane)
        blocks = blocks if self.positions is None else self.positions.size // 2
        return lambda shape: any(math.prod(shape) % (blocks * count) == 0 for count in counts)


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _dense(source: Any, name: str) -> np.ndarray:
    if hasattr(source, "toarray"):
        limits.check_array(source.shape, source.dtype, name)
        source = source.toarray()
    return np.asarray(source)
