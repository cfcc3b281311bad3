"""From the coils' samples to whitened ones and their maps, on a grid or off it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ldamp_tf.instruments import coils, virtual_coils

LEAST_SECOND_SET = 0.01  # Of the first set's energy.


class Samples(NamedTuple):
    values: np.ndarray  # [coils, m]
    positions: np.ndarray  # [m, 2], in cycles per field of view.


class Calibrated(NamedTuple):
    y: np.ndarray
    maps: np.ndarray
    unmixing: np.ndarray | None


def with_given_maps(
    samples: Samples, shape: tuple[int, ...], maps: np.ndarray, noise: np.ndarray | None
) -> Calibrated:
    """Maps [sets,coils,H,W] stay as they are, unless the noise is known not to be white."""
    if noise is None:
        noise = np.diag(virtual_coils.loudness(samples.values, _radii(samples, shape)))
    mixing = virtual_coils.whitening(noise)
    return Calibrated(mixing(samples.values), whitened_maps(maps, noise), None)


def whitened_maps(maps: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
    """Without a second set that is all but empty, as `bart ecalib` leaves it."""
    energies = np.square(np.abs(maps) / (np.abs(maps).max() or 1)).sum((1, 2, 3))
    maps = maps[energies >= LEAST_SECOND_SET * energies.max()]
    if noise is not None:
        maps = virtual_coils.whitening(noise)(maps.swapaxes(0, 1)).swapaxes(0, 1)
    return maps[0] if len(maps) == 1 else maps


def with_estimated_maps(
    samples: Samples,
    shape: tuple[int, ...],
    centre: Callable[[virtual_coils.Mixing], coils.Centre],
    noise: np.ndarray | None,
) -> Calibrated:
    """`centre` gives the calibration region of the mixed coils."""
    radii = _radii(samples, shape)
    if noise is None:
        noise = virtual_coils.estimated_noise(samples.values, radii)
    mixing = virtual_coils.compressed(virtual_coils.whitening(noise), samples.values)
    y = mixing(samples.values)
    variance = virtual_coils.noise_variance(y, radii)
    maps = coils.estimate_maps(centre(mixing), shape, mixing.backward, variance)
    return Calibrated(y, maps[0] if len(maps) == 1 else maps, mixing.backward)


def _radii(samples: Samples, shape: tuple[int, ...]) -> np.ndarray:
    return np.linalg.norm(samples.positions / shape, axis=1)
