"""Naming the axes of k-space, and of the mask and maps that go with it."""

import copy
import itertools
from collections.abc import Set

import numpy as np

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.files.scan import SPATIAL_AXES, TRAJECTORY_AXES, Scan
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.layouts import arrange

MOST_UNNAMED_COILS = 32
VOLUME_CONTRAST = 10  # Along an axis of frequencies, the zero one has this much more power.


def name_axes(instrument: Description, kspace: np.ndarray | Scan) -> Scan:
    """By `axes`, by the file, or by the one reading that the shape allows."""
    if isinstance(kspace, Scan):
        if instrument.axes and len(instrument.axes) != len(kspace.axes):
            raise InputError(f"`axes` names {len(instrument.axes)}, but the scan is {kspace.sizes}")
        renamed = {"coil": "frame" if instrument.frames else "coil"}
        renamed |= {"coil": "colour"} if instrument.is_colour else {}
        names = instrument.axes or [renamed.get(axis, axis) for axis in kspace.axes]
        return copy.replace(kspace, axes=tuple(names))
    if instrument.trajectory is None and np.squeeze(kspace).ndim == 1:
        kspace = _on_grid(instrument, np.squeeze(kspace))
    if not np.iscomplexobj(kspace):
        if instrument.mask is None and not instrument.axes and instrument.trajectory is None:
            raise _no_instrument(kspace)
        raise InputError(
            f"k-space holds {kspace.dtype}; expected complex numbers, with their phase"
        )
    if instrument.axes:
        kspace = kspace if kspace.ndim == len(instrument.axes) else np.squeeze(kspace)
        if kspace.ndim != len(instrument.axes):
            raise InputError(f"`axes` names {len(instrument.axes)}, but k-space is {kspace.shape}")
        return Scan(kspace, tuple(instrument.axes))
    kspace = np.squeeze(kspace)
    if instrument.trajectory is not None:
        return _along_trajectory(instrument, kspace)
    if instrument.is_colour:
        planes = arrange(kspace, instrument.plane, colour=True)
        return Scan(planes, ("frame", "colour", "y", "x")[-planes.ndim :])
    return Scan(kspace, _likely_axes(instrument, kspace))


def name_mask(mask: np.ndarray, scan: Scan) -> Scan:
    """A list of lines runs along the last axis, where both would fit; BART's own says which."""
    places = {place: axis for axis, place in scan.bart_places.items()}
    used = {places.get(place, ""): size for place, size in enumerate(mask.shape) if size > 1}
    if mask.ndim > 2 and used and all(scan.sizes.get(axis) == n for axis, n in used.items()):
        return Scan(np.squeeze(mask), tuple(used))
    return name_like(mask, scan.sizes, "mask")


def name_like(
    array: np.ndarray, sizes: dict[str, int], name: str, needed: Set[str] = frozenset()
) -> Scan:
    """Names an array's axes by their sizes, in k-space's order or a usual one."""
    if array.ndim == len(sizes):
        pairs = dict(zip(sizes, array.shape, strict=True))
        used = {axis: size for axis, size in pairs.items() if size > 1}
        if used.items() <= sizes.items() and needed <= used.keys():
            return Scan(np.squeeze(array), tuple(used))
    array = np.squeeze(array)
    image = [axis for axis in sizes if axis in (*SPATIAL_AXES, *TRAJECTORY_AXES)]
    stack = [axis for axis in sizes if axis not in (*image, "coil")]
    sets = ["set"] * (name == "maps")
    allowed = {*sizes.items(), ("set", 2)}
    fitting = [
        axes
        for order in ([*sizes], (*stack, *sets, "coil", *image), (*image, "coil", *sets, *stack))
        for axes in reversed([*itertools.combinations(order, array.ndim)])
        if needed <= {*axes} and {*zip(axes, array.shape, strict=True)} <= allowed
    ]
    if not fitting:
        raise InputError(f"`{name}` has shape {array.shape}, which does not fit k-space's {sizes}")
    # Coils seldom have masks of their own, and two slices are likelier than two sets.
    return Scan(array, min(fitting, key=lambda axes: ("set" in axes) + ("coil" in axes)))


def _no_instrument(y: np.ndarray) -> InputError:
    return InputError(
        f"y is a plain array of shape {y.shape}; "
        "name its instrument with `matrix`, `mask` or `hadamard`"
    )


def _on_grid(instrument: Description, samples: np.ndarray) -> np.ndarray:
    """k-space may list just the sampled values."""
    if instrument.mask is None:
        raise _no_instrument(samples)
    mask = np.squeeze(instrument.mask) != 0
    if len(samples) != mask.sum():
        raise InputError(f"y has shape {samples.shape}, but `mask` marks {mask.sum()} samples")
    grid = np.zeros(mask.shape, samples.dtype)
    if instrument.order == "F":
        grid.T[mask.T] = samples
    else:
        grid[mask] = samples
    return grid


def _along_trajectory(instrument: Description, kspace: np.ndarray) -> Scan:
    path = np.squeeze(instrument.trajectory).shape[:-1][-2:]
    leading = ("frame",) if instrument.frames else ("slice", "coil")
    extra = kspace.ndim - len(path)
    if kspace.shape[extra:] != path or not (path and 0 <= extra <= len(leading)):
        raise InputError(
            f"k-space is {kspace.shape}, and `trajectory` is {instrument.trajectory.shape}; "
            "expected [coils, spokes, samples] and [spokes, samples, 2], or give `axes`"
        )
    return Scan(kspace, (*leading[len(leading) - extra :], *TRAJECTORY_AXES[-len(path) :]))


def _likely_axes(instrument: Description, kspace: np.ndarray) -> tuple[str, ...]:
    if kspace.ndim == 2:
        return "y", "x"
    if kspace.ndim < 2:
        raise _no_instrument(kspace)
    plane = instrument.plane if instrument.shape else np.squeeze(instrument.mask).shape
    if kspace.shape.count(kspace.shape[0]) < 3 and plane in (kspace.shape[:2], kspace.shape[1:]):
        trails = plane != kspace.shape[1:]
    else:
        trails = np.argmin(kspace.shape) == 2 and kspace.shape[1] != kspace.shape[2]
    place = 2 if kspace.ndim == 3 and trails else kspace.ndim - 3
    planes = np.moveaxis(kspace, place, -3)
    planes = planes[len(planes) // 2] if kspace.ndim == 4 else planes
    if kspace.ndim == 3 and (instrument.frames or _differ_in_mask(planes)):
        name = "frame"
    elif kspace.ndim > 4 or (instrument.maps is None and not _could_be_coils(planes)):
        raise InputError(
            f"k-space of shape {kspace.shape} may hold coils, slices or a volume; name its axes, "
            "as in `axes=slice,coil,y,x` or `axes=coil,z,y,x`"
        )
    else:
        name = "coil"
    axes = ("slice", name, "y", "x")[-kspace.ndim :] if place != 2 else ("y", "x", name)
    if not instrument.frames:
        note(f"k-space of shape {kspace.shape} is read as {', '.join(axes)}; see `axes`")
    return axes


def _differ_in_mask(planes: np.ndarray) -> bool:
    filled = [plane != 0 for plane in planes[:MOST_UNNAMED_COILS] if plane.any()]
    is_volume = len(filled) > 2 and _peaks_at_zero(planes)
    return not is_volume and any(np.mean(own != filled[0]) > 0.05 for own in filled[1:])


def _could_be_coils(planes: np.ndarray) -> bool:
    is_few = len(planes) <= MOST_UNNAMED_COILS and len(planes) < min(planes.shape[1:])
    return is_few and not _peaks_at_zero(planes)


def _peaks_at_zero(planes: np.ndarray) -> bool:
    """Power falls away on both sides of a zero frequency, but not beside one loud coil."""
    powers = np.array([np.nansum(np.abs(plane) ** 2, dtype=float) for plane in planes])
    peak = int(powers.argmax())
    beside = powers.take([peak - 1, peak + 1], mode="wrap")
    typical = np.median(powers)
    is_central = peak in (0, len(planes) // 2)
    return bool(
        is_central and powers[peak] > VOLUME_CONTRAST * typical and beside.min() > 2 * typical
    )
