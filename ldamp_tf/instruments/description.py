"""What a user says about their instrument."""

import dataclasses
from typing import Any

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.files.scan import checked_axes

HADAMARD_ORDERS = ("natural", "sequency", "coarse_to_fine", "cake_cutting")
BASES = ("walsh", "hadamard", "fourier", "haar")
READINGS = ("signed", "binary", "differential")
ARRAY_FIELDS = ("matrix", "positions", "mask", "maps", "hadamard", "permutation", "phases", "psf")
SCAN_FIELDS = ("noise_scan", "trajectory")
# Each names an instrument other than a scanner.
FAMILIES = ("matrix", "hadamard", "phases", "design", "coefficients", "psf")
NEEDS = {
    "block": "matrix",
    "positions": "block",
    "phases": "intensity",
    "permutation": "hadamard",
    "patterns": "hadamard",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Description:
    """The fields are the operator flags of `ldamp-recover`. An array is itself, or FILE[:NAME]."""

    shape: tuple[int, ...] | None = None
    order: str = "C"
    transpose: tuple[str, ...] = ()
    matrix: Any = None
    intensity: bool = False
    phases: Any = None
    block: int | None = None
    positions: Any = None
    hadamard: Any = None
    patterns: int | None = None
    permutation: Any = None
    psf: Any = None
    design: Any = None
    coefficients: str | None = None
    joint: bool = False
    readings: str | None = None
    mask: Any = None
    maps: Any = None
    centered: bool | None = None
    origin: str | None = None
    real: bool | None = None
    frames: bool = False
    axes: tuple[str, ...] = ()
    noise_scan: Any = None
    trajectory: Any = None
    noise: str = "auto"
    background: str = "auto"

    def __post_init__(self) -> None:
        named = (*FAMILIES, "mask", "trajectory")
        kinds = [name for name in named if getattr(self, name) is not None]
        if len(kinds) > 1:
            raise InputError(f"`{kinds[0]}` and `{kinds[1]}` name two instruments; give one")
        for name, needed in NEEDS.items():
            if getattr(self, name) is not None and not _is_given(getattr(self, needed)):
                raise InputError(f"`{name}` needs `{needed}`")
        if self.intensity and self.family not in ("matrix", "phases"):
            raise InputError("`intensity` needs `phases`, or a complex `matrix`")
        if self.shape is None and self.family in ("matrix", "hadamard"):
            raise InputError(f"`{kinds[0]}` needs the image's size, as `shape`, such as 64x48")
        if self.shape is not None:
            if len(self.shape) < 2 or self.shape[2:] not in ((), (1,), (3,)):
                raise InputError(f"`shape` is {self.shape}; expected HxW, or HxWx3 for colour")
            limits.check_image(self.shape[:2], "`shape`")
        if self.readings not in (None, *READINGS):
            raise InputError(f"`readings` is {self.readings!r}; expected {', '.join(READINGS)}")
        if self.readings and (self.family not in ("matrix", "hadamard", "design") or self.block):
            raise InputError("`readings` needs `hadamard`, `design` or a whole image's `matrix`")
        if self.joint and (self.family in (None, "psf") or self.intensity or self.is_colour):
            raise InputError("`joint` takes grey bands or frames from a camera that shows patterns")
        if self.coefficients not in (None, *BASES):
            raise InputError(
                f"`coefficients` is {self.coefficients!r}; expected {', '.join(BASES)}"
            )
        if self.block is not None and self.block < 1:
            raise InputError(f"`block` is {self.block}; expected the side of a block in pixels")
        if self.order not in ("C", "F") or not {"y", "matrix"}.issuperset(self.transpose):
            raise InputError("`order` takes C or F, and `transpose` takes y, matrix or both")
        axes = self.axes.split(",") if isinstance(self.axes, str) else self.axes
        object.__setattr__(self, "axes", checked_axes(axes))
        if not self.is_kspace and (self.axes or self.noise_scan is not None):
            raise InputError("`axes` and `noise_scan` describe k-space; drop them")

    @property
    def family(self) -> str | None:
        return next((name for name in FAMILIES if getattr(self, name) is not None), None)

    @property
    def is_kspace(self) -> bool:
        return self.family is None

    @property
    def plane(self) -> tuple[int, int]:
        assert self.shape is not None
        return self.shape[0], self.shape[1]

    @property
    def is_colour(self) -> bool:
        return self.shape is not None and self.shape[2:] == (3,)


def _is_given(value: Any) -> bool:
    return value is not None and value is not False
