"""One plane of Cartesian k-space, [coils or colours,H,W], to y and its operator."""

import dataclasses
from typing import Self

import numpy as np
import scipy.fft

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments import calibration, coil_arrays, coils, conventions
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.virtual_coils import Mixing
from ldamp_tf.operators import MultiCoil, Operator

PLANE = (-2, -1)


@dataclasses.dataclass(frozen=True)
class Convention:
    """Where a scan has its zero frequency, and its image the origin."""

    is_centered: bool
    has_central_origin: bool

    @classmethod
    def of(cls, instrument: Description, kspace: np.ndarray, format_is_centred: bool) -> Self:
        kspace = np.nan_to_num(kspace)
        is_centered = conventions.is_centered(kspace, instrument.centered)
        if instrument.origin is not None or not is_centered:
            return cls(is_centered, instrument.origin == "centre")
        in_corner = np.fft.ifftshift(kspace, PLANE)
        return cls(True, format_is_centred or conventions.origin_is_central(in_corner))

    def standard(
        self, kspace: np.ndarray, mask: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """k-space as fft2(image), zero where it was not sampled, and its mask."""
        taken = np.isfinite(kspace).all(0)
        kspace = np.where(taken, kspace, 0)
        mask = conventions.checked_mask(kspace, mask) & taken
        kspace = (kspace * mask).astype(np.complex64)
        if self.is_centered:
            kspace, mask = np.fft.ifftshift(kspace, PLANE), np.fft.ifftshift(mask)
        if self.has_central_origin:
            kspace *= centring(positions(np.ones_like(mask)), mask.shape).reshape(mask.shape)
        return kspace, mask


def positions(mask: np.ndarray) -> np.ndarray:
    """The sampled frequencies [m, 2], in cycles per field of view."""
    half = np.array(mask.shape) // 2
    return (np.argwhere(mask) + half) % mask.shape - half


def centring(frequencies: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The phases that move an image's origin from its corner to its centre."""
    turns = frequencies @ (np.array(shape) // 2 / shape)
    return np.exp(-2j * np.pi * turns).astype(np.complex64)


def without_oversampling(
    kspace: np.ndarray, mask: np.ndarray, wanted: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Crops the image along a side that is fully sampled, where that loses nothing."""
    for axis, size in zip(PLANE, wanted, strict=True):
        if size < mask.shape[axis] and (mask.all(axis) == mask.any(axis)).all():
            kept = np.arange(size) + mask.shape[axis] // 2 - size // 2
            profiles = scipy.fft.ifft(kspace, axis=axis, norm="ortho").take(kept, axis)
            kspace, mask = scipy.fft.fft(profiles, axis=axis, norm="ortho"), mask.take(kept, axis)
    return kspace, mask


def thinned(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mask for a smaller field of view, whose frequencies lie further apart."""
    sides = zip(mask.shape, shape, strict=True)
    return mask[np.ix_(*(np.round(np.fft.fftfreq(new) * old).astype(int) for old, new in sides))]


def from_coils(
    kspace: np.ndarray,
    mask: np.ndarray,
    reference: tuple[np.ndarray, np.ndarray],
    noise: np.ndarray | None,
) -> tuple[np.ndarray, Operator]:
    """The maps come from the k-space and mask of `reference`."""

    def centre(mixing: Mixing) -> coils.Centre:
        own = coils.Centre.of(*reference)
        own = own._replace(kspace=mixing(own.kspace))
        if own.is_ample:
            return own
        if not own.has_core:  # Wrong maps would explain the samples as well as the true ones.
            raise InputError(
                "coil maps need the three central lines of k-space at least, and best twelve; "
                "give `maps` from another scan"
            )
        note("k-space has a very small fully sampled centre, so some aliasing may be left")
        places = np.argwhere(own.mask) - np.array(own.mask.shape) // 2
        shift = centring(places, mask.shape).conj()
        return filled(own.kspace[:, own.mask] * shift, places, mask.shape)

    samples = coil_arrays.Samples(kspace[:, mask], positions(mask))
    y, maps, unmixing = coil_arrays.with_estimated_maps(samples, mask.shape, centre, noise)
    return y, MultiCoil(mask, maps, unmixing)


def filled(samples: np.ndarray, places: np.ndarray, shape: tuple[int, ...]) -> coils.Centre:
    """A calibration region from samples of an image whose origin is in its centre."""
    kspace = calibration.filled_centre(samples, places)
    whole = np.ones(kspace.shape[1:], bool)
    shift = centring(np.argwhere(whole) - len(whole) // 2, shape).reshape(whole.shape)
    return coils.Centre(kspace * shift, whole, calibration.SURE_REACH)
