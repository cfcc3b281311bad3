"""k-space from one coil or several."""

from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments.coils import estimate_maps
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.layouts import arrange
from ldamp_tf.operators import Fourier, MultiCoil, Operator
from ldamp_tf.operators.fourier import mirrored

PLANE = (-2, -1)
HERMITIAN_TOLERANCE = 1e-3
LEAST_TWINS = 8
HALF_PLANE_TOLERANCE = 0.05
SEAM = 1.8  # A line that differs this much more than its neighbours do is the picture's edge.


def interpret(instrument: Description, kspace: np.ndarray | None) -> tuple[Any, Operator]:
    mask = None if instrument.mask is None else _mask(instrument.mask)
    maps, centered, real = instrument.maps, instrument.centered, instrument.real
    if kspace is None:
        if mask is None:
            raise InputError("name the instrument with `matrix`, `mask` or `hadamard`")
    else:
        kspace = _planes(instrument, kspace, mask)
        taken = np.isfinite(kspace).reshape(-1, *kspace.shape[-2:]).all(0)
        kspace = np.where(taken, kspace, 0)
        centered = _is_centered(kspace, centered)
        mask = _checked_mask(kspace, mask) & taken
        kspace = kspace * mask
    if instrument.shape and instrument.plane != mask.shape:
        raise InputError(f"`shape` is {instrument.plane}, but k-space is {mask.shape}")
    if centered:
        mask = np.fft.ifftshift(mask)
    if maps is not None:
        maps = arrange(maps, mask.shape, colour=False).reshape(-1, *mask.shape)
    if kspace is None:
        real = bool(real or instrument.is_colour)
        return None, Fourier(mask, real) if maps is None else MultiCoil(mask, maps)

    if centered:
        kspace = np.fft.ifftshift(kspace, PLANE)
    if instrument.origin == "centre" or (centered and _origin_is_central(instrument, kspace)):
        kspace = np.fft.fft2(np.fft.fftshift(np.fft.ifft2(kspace), PLANE))
    y = kspace[..., mask].astype(np.complex64)
    if maps is not None:
        operator = MultiCoil(mask, maps)
        return arrange(y, operator.y_shape, colour=False), operator
    if kspace.ndim > 2 + instrument.frames + instrument.is_colour:
        if kspace.ndim == 3:
            note(f"the {len(kspace)} planes of k-space are read as coils; see `frames`")
        return y, MultiCoil(
            mask, estimate_maps(kspace.reshape(-1, *kspace.shape[-3:]).mean(0), mask)
        )
    real = instrument.is_colour or (_is_hermitian(kspace, mask) if real is None else real)
    return y, Fourier(mask, real)


def _mask(mask: np.ndarray) -> np.ndarray:
    if mask.ndim > 2:  # One copy for each coil.
        mask = np.squeeze(mask)
        mask = np.abs(mask).sum(int(np.argmin(mask.shape))) if mask.ndim == 3 else mask
    if mask.ndim != 2:
        raise InputError(f"`mask` has shape {mask.shape}; expected [H,W]")
    return mask != 0


def _planes(instrument: Description, kspace: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """k-space with its two frequency axes last. It may also list just the sampled values."""
    kspace = np.squeeze(kspace)
    if mask is None and (kspace.ndim < 2 or not np.iscomplexobj(kspace)):
        raise InputError(
            f"y is a plain array of shape {kspace.shape}; "
            "name its instrument with `matrix`, `mask` or `hadamard`"
        )
    if not np.iscomplexobj(kspace):
        raise InputError(
            f"k-space holds {kspace.dtype}; expected complex numbers, with their phase"
        )
    if mask is not None and kspace.shape == (mask.sum(),):
        full = np.zeros(mask.size, kspace.dtype)
        full[mask.ravel(order="F" if instrument.order == "F" else "C")] = kspace
        return full.reshape(mask.shape, order="F" if instrument.order == "F" else "C")
    if kspace.ndim == 4 and (mask is None or kspace.shape[2:] == mask.shape):
        return kspace
    coils_trail = kspace.ndim == 3 and np.argmin(kspace.shape) == 2
    plane = kspace.shape[:2] if coils_trail else kspace.shape[-2:]
    return arrange(kspace, plane if mask is None else mask.shape, instrument.is_colour)


def _checked_mask(kspace: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    filled = (kspace != 0).reshape(-1, *kspace.shape[-2:]).any(0)
    if mask is None:
        return filled
    for moved in (np.fft.fftshift(mask), np.fft.ifftshift(mask)):
        if (moved == filled).all() and (mask != filled).any():
            note("the mask and k-space have their zero frequency apart; the mask is shifted to fit")
            return moved
    if filled.sum() > 0.25 * mask.sum() and (filled & ~mask).any() and filled[mask].mean() < 0.9:
        raise InputError(
            "k-space is zero where `mask` marks samples, and not elsewhere; check the mask"
        )
    return mask


def _is_centered(kspace: np.ndarray, told: bool | None) -> bool:
    power = np.square(np.abs(kspace)).reshape(-1, *kspace.shape[-2:]).sum(0)
    low = np.ix_(*(np.abs(np.fft.fftfreq(side)) < 0.125 for side in power.shape))
    in_corner, in_centre = power[low].sum(), np.fft.ifftshift(power)[low].sum()
    if in_centre > 3 * in_corner and not told:
        action = "is read as `centered`" if told is None else "probably needs `centered`"
        note(f"k-space has its energy in the centre, and {action}")
        return told is None
    if in_corner > 3 * in_centre and told:
        note("k-space has its energy in the corner, so `centered` is probably wrong")
    return bool(told)


def _origin_is_central(instrument: Description, kspace: np.ndarray) -> bool:
    """Scanners centre the image too, as fftshift(fft2(ifftshift(x))). Its edge tells."""
    if instrument.origin is not None:
        return False
    planes = np.fft.ifft2(kspace).reshape(-1, *kspace.shape[-2:])
    image = np.linalg.norm(planes, axis=0)
    seams, brightness = np.zeros(2), np.zeros(2)
    for lines in (image, image.T):
        jumps = np.abs(lines - np.roll(lines, 1, 0)).mean(1) + 1e-6 * image.mean() + 1e-30
        for reading, edge in enumerate((0, (len(lines) + 1) // 2)):
            nearby = jumps.take(edge + np.array([-5, -4, -3, 3, 4, 5]), mode="wrap")
            seams[reading] += jumps[edge] / np.median(nearby) / 2
            brightness[reading] += lines[edge].mean()
    is_dark_at_one = brightness.min() < 0.5 * brightness.max()
    by_seam = seams.max() > SEAM or not is_dark_at_one
    central = bool(np.argmax(seams) if by_seam else np.argmin(brightness))
    note(f"the image's origin is taken to be its {'centre' if central else 'corner'}; see `origin`")
    return central


def _is_hermitian(kspace: np.ndarray, mask: np.ndarray) -> bool:
    twins = mask & mirrored(mask).numpy()
    gaps = kspace - np.conj(mirrored(kspace).numpy())

    def agree(where: np.ndarray, tolerance: float) -> bool:
        return np.linalg.norm(gaps[..., where]) <= tolerance * np.linalg.norm(kspace[..., where])

    # Half a plane is measured because the scene is real. It has twins on its edge at most.
    off_edge = np.outer(*(2 * np.arange(side) % side != 0 for side in mask.shape))
    if not (twins & off_edge).any() and agree(twins, HALF_PLANE_TOLERANCE):
        note("k-space covers half a plane, so the image is taken to be real; see `real`")
        return True
    twins[0, 0] = False  # The zero frequency would outweigh all others.
    return bool(twins.sum() >= LEAST_TWINS and agree(twins, HERMITIAN_TOLERANCE))
