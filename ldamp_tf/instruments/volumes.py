"""A 3-D Cartesian scan as planes: along the readout, an inverse FFT is all that it needs."""

import numpy as np
import scipy.fft

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.files.scan import SPATIAL_AXES, Scan


def readout(filled: np.ndarray, axes: tuple[str, ...]) -> str:
    """The axis along which each sampled line is whole, or else lacks only its ends."""
    shares = {}
    for place, axis in enumerate(axes):
        lines = np.moveaxis(filled, place, -1)[filled.any(place)]
        profile = lines.any(0)
        is_unbroken = np.count_nonzero(profile != np.roll(profile, 1)) <= 2
        if is_unbroken and lines[:, profile].mean() > 0.95:
            shares[axis] = profile.mean()
    if not shares:
        raise InputError("no axis of the volume is fully sampled, as a readout is; check `axes`")
    return max(sorted(shares), key=lambda axis: shares[axis])


def sampled(scan: Scan, index: dict[str, int], mask: Scan | None) -> np.ndarray:
    axes = tuple(axis for axis in scan.axes if axis in SPATIAL_AXES)
    coils = range(scan.sizes.get("coil", 1))
    filled = np.zeros([scan.sizes[axis] for axis in axes], bool)
    for coil in coils:
        filled |= np.abs(scan.take(index | {"coil": coil}, axes)) > 0
    return filled if mask is None else filled & (mask.take(index, axes) != 0)


def split(
    scan: Scan, index: dict[str, int], along: str, mask: Scan | None, centered: bool, central: bool
) -> np.ndarray:
    """[positions along the readout, coils,H,W], transformed a coil at a time."""
    axes = (along, *(axis for axis in scan.axes if axis in SPATIAL_AXES and axis != along))
    length, *plane = (scan.sizes[axis] for axis in axes)
    planes = limits.roomy_array((length, scan.sizes.get("coil", 1), *plane), np.complex64)
    for coil in range(planes.shape[1]):
        kspace = np.nan_to_num(scan.take(index | {"coil": coil}, axes))
        kspace = kspace if mask is None else kspace * (mask.take(index, axes) != 0)
        profiles = scipy.fft.ifft(
            np.fft.ifftshift(kspace, 0) if centered else kspace, axis=0, norm="ortho"
        )
        planes[:, coil] = np.fft.fftshift(profiles, 0) if central else profiles
    return planes
