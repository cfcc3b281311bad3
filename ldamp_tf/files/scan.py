"""k-space whose axes have names, with what its file says about it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ldamp_tf.core.errors import InputError

# An image's axes, and a trajectory's. Any other name but "coil" runs over separate images.
SPATIAL_AXES = ("z", "y", "x")
TRAJECTORY_AXES = ("spoke", "sample")
TIME_AXES = ("frame", "time", "phase", "repetition")
AXES = ("slice", "coil", *SPATIAL_AXES, *TRAJECTORY_AXES, *TIME_AXES, "echo", "contrast")


def checked_axes(names: Sequence[str]) -> tuple[str, ...]:
    """A mistyped coil axis would pass for frames, so only known names are taken."""
    axes = tuple(name.strip().lower() for name in names)
    if not {*axes} <= {*AXES} or len({*axes}) < len(axes):
        raise InputError(f"`axes` is {','.join(axes)}; expected, once each, {', '.join(AXES)}")
    return axes


@dataclasses.dataclass(frozen=True, eq=False)
class Scan:
    """`values` has a shape and takes an index, as an array does. Sizes follow its axes' order."""

    values: Any
    axes: tuple[str, ...]
    is_centred: bool = False  # Whether the format puts the image's origin in its centre.
    mask: np.ndarray | None = None
    noise: np.ndarray | None = None  # [coils, samples]
    trajectory: Scan | None = None
    calibration: Scan | None = None  # A separate scan for the coil maps.
    crop: dict[str, int] = dataclasses.field(default_factory=dict)
    voxel: dict[str, float] = dataclasses.field(default_factory=dict)  # In millimetres.
    bart_places: dict[str, int] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if min(self.crop.values(), default=1) < 1:
            raise InputError(f"the scan's header asks for an image of {self.crop} pixels")

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.axes, self.values.shape, strict=True))

    def take(self, index: dict[str, int], order: tuple[str, ...]) -> np.ndarray:
        """The part at `index`, with these axes. One that the scan lacks has a size of 1."""
        part = np.asarray(self.values[tuple(index.get(axis, slice(None)) for axis in self.axes)])
        left = [axis for axis in self.axes if axis not in index]
        part = part.transpose([left.index(axis) for axis in order if axis in left])
        return np.expand_dims(part, tuple(at for at, a in enumerate(order) if a not in left))


class Geometry(NamedTuple):
    """What a result's axes are, for the formats that can say so."""

    axes: tuple[str, ...]
    voxel: dict[str, float]
    bart_places: dict[str, int]
