"""Coil maps from the centre of k-space, by ESPIRiT (Uecker et al. 2014)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError

CALIBRATION_SIDES = (8, 24)
KERNEL = 6
RANK_THRESHOLD = 0.02
POWER_STEPS = 20


def estimate_maps(kspace: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Maps [coils,H,W] of unit length, for k-space with its zero frequency in the corner.

    They take up the image's smooth phase as well, which leaves a nearly real image to recover.
    """
    coils, *shape = kspace.shape
    limits.check_array([coils, coils, *shape], np.complex64, "the coils' covariance", "give `maps`")
    frequencies = _calibration_frequencies(mask)
    centre = kspace[:, frequencies[:, None], frequencies]
    kernel = min(KERNEL, len(frequencies) // 2 - 1)
    windows = sliding_window_view(centre, (kernel, kernel), (1, 2)).transpose(1, 2, 0, 3, 4)
    _, values, rows = np.linalg.svd(windows.reshape(-1, coils * kernel**2), full_matrices=False)
    covariance = np.zeros((*shape, coils, coils), np.complex64)
    for row in rows[values > RANK_THRESHOLD * values[0]].astype(np.complex64):
        response = np.fft.ifft2(row.reshape(coils, kernel, kernel), shape, norm="forward")
        response = np.moveaxis(response, 0, -1)
        covariance += response[..., :, None] * response[..., None, :].conj()

    taper = np.hanning(len(frequencies) + 2)[1:-1]
    smooth = np.zeros_like(kspace, np.complex64)
    smooth[:, frequencies[:, None], frequencies] = (
        centre * np.outer(taper, taper) / abs(centre).max()
    )
    # Power iteration keeps the phase of its start, here the low-resolution image.
    maps = np.moveaxis(np.fft.ifft2(smooth, norm="forward"), 0, -1)[..., None]
    for _ in range(POWER_STEPS):
        maps = covariance @ maps
        maps /= np.linalg.norm(maps, axis=-2, keepdims=True) + 1e-30
    return np.moveaxis(maps[..., 0], -1, 0)


def _calibration_frequencies(mask: np.ndarray) -> np.ndarray:
    smallest, largest = CALIBRATION_SIDES
    for side in range(min(largest, *mask.shape), smallest - 1, -1):
        frequencies = np.arange(side) - side // 2
        if mask[frequencies[:, None], frequencies].all():
            return frequencies
    raise InputError(
        f"coil maps need the central {smallest}×{smallest} of k-space fully sampled; "
        "give `maps`, or `frames` if the planes are not coils"
    )
