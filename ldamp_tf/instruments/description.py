"""What a user says about their instrument. Importing this loads no TensorFlow."""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError, check_finite
from ldamp_tf.files.arrays import read_array

if TYPE_CHECKING:
    from ldamp_tf.operators import Operator

HADAMARD_ORDERS = ("natural", "sequency", "coarse_to_fine")
ARRAY_FIELDS = ("matrix", "positions", "mask", "maps", "hadamard", "permutation")
NEEDS = {
    "block": "matrix",
    "positions": "block",
    "permutation": "hadamard",
    "readings": "hadamard",
    "patterns": "hadamard",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Instrument:
    """The fields are the operator flags of `ldamp-recover`. An array is itself, or FILE[:NAME]."""

    shape: tuple[int, ...] | None = None
    order: str = "C"
    transpose: tuple[str, ...] = ()
    matrix: Any = None
    block: int | None = None
    positions: Any = None
    hadamard: Any = None
    patterns: int | None = None
    permutation: Any = None
    readings: str | None = None
    mask: Any = None
    maps: Any = None
    centered: bool | None = None
    origin: str | None = None
    real: bool | None = None
    frames: bool = False

    def __post_init__(self) -> None:
        kinds = [name for name in ("matrix", "hadamard", "mask") if getattr(self, name) is not None]
        if len(kinds) > 1:
            raise InputError(f"--{kinds[0]} and --{kinds[1]} name two instruments; give one")
        for name, needed in NEEDS.items():
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise InputError(f"--{name} needs --{needed}")
        if self.shape is None and not self.is_kspace:
            raise InputError(f"--{kinds[0]} needs the image's size, such as --shape=64x48")
        if self.shape is not None:
            if len(self.shape) < 2 or self.shape[2:] not in ((), (1,), (3,)):
                raise InputError(f"--shape is {self.shape}; expected HxW, or HxWx3 for colour")
            limits.check_image(self.shape[:2], "--shape")
        if self.order not in ("C", "F") or not {"y", "matrix"}.issuperset(self.transpose):
            raise InputError("--order takes C or F, and --transpose takes y, matrix or both")

    @property
    def is_kspace(self) -> bool:
        return self.matrix is None and self.hadamard is None

    @property
    def plane(self) -> tuple[int, int]:
        assert self.shape is not None
        return self.shape[0], self.shape[1]

    @property
    def is_colour(self) -> bool:
        return self.shape is not None and self.shape[2:] == (3,)

    def loaded(self) -> Instrument:
        """This description with its files read."""
        width = self.block**2 if self.block else math.prod((self.shape or ())[:2])
        fits: dict[str, Callable[[tuple[int, ...]], bool]] = {
            "matrix": lambda shape: len(shape) > 1 and min(shape) > 1 and _holds(shape, width),
            "positions": lambda shape: len(shape) == 2 and 2 in shape,
        }
        found: dict[str, Any] = {
            name: _array(source, name, fits.get(name), name in ("positions", "hadamard"))
            for name in ARRAY_FIELDS
            if (source := getattr(self, name)) is not None
            and not (isinstance(source, str) and source in HADAMARD_ORDERS)
        }
        return dataclasses.replace(self, **found)

    def read(self, y: Any) -> np.ndarray:
        """y from its file. Beside a matrix, it is the array that is not the matrix."""
        others = [np.shape(array) for array in (self.matrix, self.positions) if array is not None]
        values = _array(y, "y", lambda shape: shape not in others, False)
        return values.T if "y" in self.transpose else values

    def interpret(self, y: Any) -> tuple[np.ndarray, Operator]:
        """The measurements, in the form that `recover` takes, and their operator."""
        loaded = self.loaded()
        return loaded.build(loaded.read(y))

    def operator(self) -> Operator:
        """The operator alone, to train for or to export."""
        return self.loaded().build(None)[1]

    def build(self, y: np.ndarray | None) -> tuple[Any, Operator]:
        """`interpret`, for an instrument that is `loaded` and a y that is `read`."""
        from ldamp_tf.instruments import kspace, matrices, single_pixel
        from ldamp_tf.operators import Colour

        if self.is_kspace:
            return kspace.interpret(self, y)
        y, operator = (single_pixel if self.matrix is None else matrices).interpret(self, y)
        return y, Colour(operator) if self.is_colour and operator.image_shape[2] == 1 else operator


def _holds(shape: tuple[int, ...], width: int) -> bool:
    is_stack = len(shape) == 3 and math.prod(shape) % width == 0
    return is_stack or width in shape or 3 * width in shape


def _array(source: Any, name: str, fits: Any, whole_numbers: bool) -> np.ndarray:
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        return read_array(source, fits or (lambda shape: True), whole_numbers)
    if hasattr(source, "toarray"):
        limits.check_array(source.shape, source.dtype, name)
        source = source.toarray()
    array = np.asarray(source)
    check_finite(array, name)
    return array
