"""A scan as 2-D problems, each with its own mask and maps, made when it is asked for."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.files.scan import SPATIAL_AXES, TIME_AXES, TRAJECTORY_AXES, Scan
from ldamp_tf.instruments import (
    axes,
    cartesian,
    coil_arrays,
    coils,
    conventions,
    trajectories,
    virtual_coils,
    volumes,
)
from ldamp_tf.instruments.description import Description
from ldamp_tf.operators import Colour, Fourier, MultiCoil, Operator

type Index = dict[str, int]
type Problem = tuple[np.ndarray, Operator] | None  # None for a slice that holds nothing.


class Slices:
    """`counts` are the sizes of the axes that run over images, and `plane` names an image's two."""

    plane: tuple[str, ...]
    plane_shape: tuple[int, ...]

    def __init__(self, instrument: Description, scan: Scan) -> None:
        self.instrument, self.scan = instrument, scan
        within = {"coil", "colour", *SPATIAL_AXES, *TRAJECTORY_AXES}
        self.counts = {axis: size for axis, size in scan.sizes.items() if axis not in within}
        noise = scan.noise if instrument.noise_scan is None else instrument.noise_scan
        count = scan.sizes.get("coil", 1)
        self.noise = None
        if noise is not None and count > 1:
            self.noise = virtual_coils.measured_noise(noise, count)

    def problem(self, index: Index) -> Problem:
        raise NotImplementedError

    def indices(self) -> Iterator[Index]:
        for places in np.ndindex(*self.counts.values()):
            yield dict(zip(self.counts, places, strict=True))

    @functools.cached_property
    def middle(self) -> Index:
        """The image that stands for all, so that they share their conventions."""
        centre = np.array([*self.counts.values()]) // 2
        near = sorted(self.indices(), key=lambda index: np.abs([*index.values()] - centre).sum())
        rest = tuple(axis for axis in self.scan.axes if axis not in self.counts)
        return next((i for i in near if np.nan_to_num(self.scan.take(i, rest)).any()), near[0])

    @property
    def image_axes(self) -> tuple[str, ...]:
        """Those of the result: the images' own come last, in the scan's order."""
        spatial = [axis for axis in self.scan.axes if axis in SPATIAL_AXES] or self.plane
        stack = [axis for axis in self.counts if axis not in SPATIAL_AXES]
        return *stack, *spatial, *["colour"] * self.instrument.is_colour

    @property
    def sizes(self) -> dict[str, int]:
        return self.counts | dict(zip(self.plane, self.plane_shape, strict=True)) | {"colour": 3}

    @property
    def image_shape(self) -> tuple[int, ...]:
        return tuple(
            min(self.sizes[a], self.scan.crop.get(a, self.sizes[a])) for a in self.image_axes
        )

    def kept(self, axis: str, size: int) -> slice:
        """The middle part of an axis of this size that the file asks to be shown."""
        wanted = min(self.scan.crop.get(axis, size), size)
        return slice(size // 2 - wanted // 2, size // 2 - wanted // 2 + wanted)

    def maps_at(self, index: Index) -> np.ndarray | None:
        """Those that were given, as [sets,coils,H,W]."""
        return self._maps and self._maps.take(index, ("set", "coil", *self.plane))

    @functools.cached_property
    def _maps(self) -> Any:
        if self.instrument.maps is None:
            return None
        sizes = {a: n for a, n in self.scan.sizes.items() if a not in TRAJECTORY_AXES}
        sizes |= dict(zip(self.plane, self.plane_shape, strict=True))
        needed = {"coil", *SPATIAL_AXES} & {axis for axis, size in sizes.items() if size > 1}
        return axes.name_like(self.instrument.maps, sizes, "maps", needed)


class AlongTrajectory(Slices):
    plane = ("y", "x")

    def __init__(self, instrument: Description, scan: Scan) -> None:
        super().__init__(instrument, scan)
        self.path = [axis for axis in TRAJECTORY_AXES if axis in scan.axes]
        if not self.path:
            raise InputError("with `trajectory`, `axes` takes spoke and sample in place of y and x")
        self.trajectory = scan.trajectory
        if instrument.trajectory is not None:
            given = trajectories.checked(instrument.trajectory)
            sizes = self.counts | {axis: scan.sizes[axis] for axis in self.path}
            named = axes.name_like(given[..., 0], sizes, "trajectory", {*self.path})
            self.trajectory = Scan(
                given.reshape(*named.values.shape, 2), (*named.axes, "direction")
            )
        self.plane_shape = trajectories.image_shape(instrument, scan, self._positions(self.middle))

    def problem(self, index: Index) -> Problem:
        values = self.scan.take(index, ("coil", *self.path))
        if not np.nan_to_num(values).any():
            return None
        height, width = self.plane_shape
        maps, positions = self.maps_at(index), self._positions(index)
        values = values.reshape(len(values), -1)
        return trajectories.problem(values, positions, (height, width), maps, self.noise)

    def _positions(self, index: Index) -> np.ndarray:
        assert self.trajectory is not None
        return self.trajectory.take(index, (*self.path, "direction")).reshape(-1, 2)


class OnGrid(Slices):
    def __init__(self, instrument: Description, scan: Scan) -> None:
        super().__init__(instrument, scan)
        mask = scan.mask if instrument.mask is None else instrument.mask
        self.mask = None if mask is None else axes.name_mask(mask, scan)
        self._last: tuple[Any, Operator] | None = None
        self.plane = self._find_plane()
        self.plane_shape = tuple(scan.sizes[axis] for axis in self.plane)
        if instrument.shape and instrument.plane != self.plane_shape:
            raise InputError(f"`shape` is {instrument.plane}, but k-space is {self.plane_shape}")
        limits.check_recoverable(math.prod(self.plane_shape))

    def problem(self, index: Index) -> Problem:
        kspace, mask = self._standard(self.scan, index)
        if not mask.any():
            return None
        if (maps := self.maps_at(index)) is not None:
            samples = coil_arrays.Samples(kspace[:, mask], cartesian.positions(mask))
            y, maps, _ = coil_arrays.with_given_maps(samples, mask.shape, maps, self.noise)
            return y, self._shared(MultiCoil, mask, maps)
        if self.instrument.is_colour:
            return kspace[:, mask], self._shared(lambda own: Colour(Fourier(own, True)), mask)
        wanted = tuple(self.scan.crop.get(axis, self.scan.sizes[axis]) for axis in self.plane)
        own = cartesian.without_oversampling(kspace, mask, wanted)
        if len(kspace) == 1:
            return own[0][0, own[1]], self._shared(Fourier, own[1], self._is_real)
        reference = self._reference(index, kspace, mask)
        if own[1].shape != mask.shape:  # Whatever its mask, it must have the same field of view.
            everywhere = np.ones_like(mask)
            cropped = cartesian.without_oversampling(reference[0], everywhere, own[1].shape)[0]
            reference = cropped, cartesian.thinned(reference[1], own[1].shape)
        return cartesian.from_coils(*own, reference, self.noise)

    def _find_plane(self) -> tuple[str, ...]:
        plane = tuple(axis for axis in self.scan.axes if axis in SPATIAL_AXES)
        if len(plane) != 2:
            raise InputError("`axes` must name y and x, or spoke and sample with `trajectory`")
        return plane

    def _read(self, scan: Scan, index: Index) -> tuple[np.ndarray, np.ndarray | None]:
        """[coils or colours,H,W] as stored, and the mask that was given for it."""
        kspace = scan.take(index, ("colour" if "colour" in scan.axes else "coil", *self.plane))
        if self.mask is None or scan is not self.scan:
            return kspace, None
        mask = self.mask.take(index, ("coil", *self.plane)).any(0)
        return kspace, np.broadcast_to(mask, kspace.shape[1:])

    def _standard(self, scan: Scan, index: Index) -> tuple[np.ndarray, np.ndarray]:
        kspace, mask = self._read(scan, index)
        if np.isinf(kspace).any():
            raise InputError(f"k-space holds infinite values{f' at {index}' if index else ''}")
        return self._convention.standard(kspace, mask)

    @functools.cached_property
    def _convention(self) -> cartesian.Convention:
        kspace = self._read(self.scan, self.middle)[0]
        return cartesian.Convention.of(self.instrument, kspace, self.scan.is_centred)

    @functools.cached_property
    def _is_real(self) -> bool:
        if self.instrument.real is not None:
            return self.instrument.real
        return conventions.is_hermitian(*self._standard(self.scan, self.middle))

    def _reference(
        self, index: Index, kspace: np.ndarray, mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The k-space to take maps from. Frames that lack a centre of their own pool theirs."""
        if self.scan.calibration is not None:
            return self._standard(self.scan.calibration, index)
        times = [axis for axis in TIME_AXES if axis in self.counts]
        if not times or coils.Centre.of(kspace, mask).is_ample:
            return kspace, mask
        total, counts = np.zeros_like(kspace), np.zeros(mask.shape, np.float32)
        for frame in range(self.counts[times[0]]):
            kspace, mask = self._standard(self.scan, index | {times[0]: frame})
            total, counts = total + kspace, counts + mask
        return total / np.maximum(counts, 1), counts > 0

    def _shared(self, make: Any, *arrays: Any) -> Operator:
        """The last slice's operator if this one's is the same, so that they can run together."""
        if self._last is None or not all(map(np.array_equal, self._last[0], arrays, strict=True)):
            self._last = arrays, make(*arrays)
        return self._last[1]


class Volume(OnGrid):
    """Its planes lie across the readout, whose positions count as slices."""

    def _find_plane(self) -> tuple[str, ...]:
        spatial = tuple(axis for axis in self.scan.axes if axis in SPATIAL_AXES)
        self._split: dict[Any, np.ndarray] = {}
        outer = {axis: size // 2 for axis, size in self.counts.items()}
        self.readout = volumes.readout(volumes.sampled(self.scan, outer, self.mask), spatial)
        self.counts[self.readout] = length = self.scan.sizes[self.readout]
        self.middle = outer | {self.readout: length // 2}
        return tuple(axis for axis in spatial if axis != self.readout)

    def _read(self, scan: Scan, index: Index) -> tuple[np.ndarray, np.ndarray | None]:
        outer = {axis: at for axis, at in index.items() if axis != self.readout}
        if (key := (scan, *outer.values())) not in self._split:
            self._split = {own: planes for own, planes in self._split.items() if own[0] is not scan}
            mask, convention = self.mask if scan is self.scan else None, self._convention
            self._split[key] = volumes.split(
                scan,
                outer,
                self.readout,
                mask,
                convention.is_centered,
                convention.has_central_origin,
            )
        return self._split[key][index[self.readout]], None

    @functools.cached_property
    def _convention(self) -> cartesian.Convention:
        # The plane through the zero frequency holds the volume's projection.
        planes = (
            self.scan.take(self.middle | {self.readout: at}, ("coil", *self.plane))
            for at in (0, self.counts[self.readout] // 2)
        )
        kspace = max(planes, key=lambda plane: np.nansum(np.abs(plane)))
        return cartesian.Convention.of(self.instrument, kspace, self.scan.is_centred)

    def _reference(
        self, index: Index, kspace: np.ndarray, mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        separate = self.scan.calibration
        return (kspace, mask) if separate is None else self._standard(separate, index)


def slices_of(instrument: Description, kspace: np.ndarray | Scan) -> Slices:
    scan = axes.name_axes(instrument, kspace)
    if instrument.trajectory is not None or scan.trajectory is not None:
        return AlongTrajectory(instrument, scan)
    return (Volume if {*SPATIAL_AXES} <= {*scan.axes} else OnGrid)(instrument, scan)
