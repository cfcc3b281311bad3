"""Coil maps from the centre of k-space, by ESPIRiT (Uecker et al. 2014)."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ldamp_tf.core import limits

CALIBRATION_SIDE = 32
KERNEL = 6
LEAST_SHIFTS = 5  # Patches tell of the maps along an axis only if they shift along it.
RANK_THRESHOLD = 0.02  # Of the largest singular value.
NOISE_MARGIN = 1.1  # Over the largest singular value that noise alone would have.
GRID = 48  # Maps are smooth, so eigenvectors are found on this many points along each side.
SECOND_SET = (0.85, 0.95)  # As the second eigenvalue rises through these, its map fades in.
SUPPORT = (0.6, 0.9)  # The same for the first.
# An object that only touches the edge needs a second set too. One that is not needed costs time.
FOLDED, FOLDED_SHARE = 0.97, 0.005
SHARPNESS = 30
PHASE_REACH = 16


class Centre(NamedTuple):
    """Low frequencies [coils,h,w] of fft2(image), the zero one in the middle, and their mask."""

    kspace: np.ndarray
    mask: np.ndarray
    reach: int = PHASE_REACH  # The image's phase is taken from the frequencies below this one.

    @classmethod
    def of(cls, kspace: np.ndarray, mask: np.ndarray) -> Self:
        """From whole k-space, which has its zero frequency in the corner."""
        centre = np.ix_(*(_frequencies(min(side, CALIBRATION_SIDE)) for side in mask.shape))
        return cls(kspace[:, *centre], mask[centre])

    @property
    def whole_patches(self) -> np.ndarray:
        return sliding_window_view(self.mask, np.minimum(KERNEL, self.mask.shape)).all((2, 3))

    @property
    def has_core(self) -> bool:
        """Whether the zero frequency and its eight neighbours were sampled."""
        row, column = (side // 2 for side in self.mask.shape)
        return bool(self.mask[row - 1 : row + 2, column - 1 : column + 2].all())

    @property
    def is_ample(self) -> bool:
        whole = self.whole_patches
        return bool(min(whole.any(0).sum(), whole.any(1).sum()) >= LEAST_SHIFTS)


def estimate_maps(
    centre: Centre, shape: tuple[int, ...], unmixing: np.ndarray, noise: float
) -> np.ndarray:
    """Maps [sets,coils,H,W]. There is a second set where the object folds over.

    The first takes up the image's smooth phase, which leaves a nearly real image to recover.
    `unmixing` turns these coils into the scanner's. The maps are orthonormal there, so the
    image is shaded as the root sum of squares is. `noise` is one sample's variance.
    """
    coils, peak = len(centre.kspace), float(np.abs(centre.kspace).max()) or 1.0
    limits.check_array([coils, coils, *shape], np.complex64, "the coils' covariance", "give `maps`")
    calibration = centre.kspace / peak
    windows = sliding_window_view(calibration, (KERNEL, KERNEL), (1, 2))[:, centre.whole_patches]
    operators = _pixel_operators(windows.swapaxes(0, 1), noise / peak**2)
    values, vectors = np.linalg.eigh(operators)
    outline = _low_resolution(centre._replace(kspace=calibration), shape)

    def projected(weights: np.ndarray, images: np.ndarray) -> np.ndarray:
        # An eigenvector has an arbitrary phase, so it is the projector that is interpolated.
        coarse = (vectors * weights[..., None, :]) @ vectors.conj().mT
        fine = _interpolated(coarse.transpose(2, 3, 0, 1), shape)
        return (fine * images).sum(1)

    def inner(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (one.conj() * np.tensordot(unmixing.conj().T @ unmixing, other, 1)).sum(0)

    def unit(maps: np.ndarray) -> np.ndarray:
        return maps / np.sqrt(np.abs(inner(maps, maps)) + 1e-30)

    weights = (np.maximum(values, 0) / (values[..., -1:] + 1e-30)) ** SHARPNESS
    second = _ramp(values[..., -2], SECOND_SET)
    support = _interpolated(_ramp(values[..., -1] / values.max(), SUPPORT), shape).real
    if np.mean(values[..., -2] > FOLDED) < FOLDED_SHARE:
        return (unit(projected(weights, outline)) * support)[None]
    weights[..., -2] = np.maximum(weights[..., -2], second)
    first = unit(projected(weights, outline))
    weights[..., -2] = 1
    # Any smooth direction will do for the phase of the second set.
    other = projected(weights, np.roll(first, 1, 0) * np.exp(1j * np.arange(coils))[:, None, None])
    other = unit(other - first * inner(first, other))
    return np.stack([first * support, other * _interpolated(second, shape).real]).astype("c8")


def _frequencies(count: int) -> np.ndarray:
    return np.arange(count) - count // 2


def _pixel_operators(windows: np.ndarray, noise: float) -> np.ndarray:
    """[GRID,GRID,coils,coils]: the projection onto the patches' span, as each pixel sees it."""
    count, coils, height, width = windows.shape
    rows = windows.reshape(count, -1).astype(np.complex128)
    powers, basis = np.linalg.eigh(rows.T @ rows.conj())
    noise_edge = noise * (NOISE_MARGIN * np.sqrt(rows.shape).sum()) ** 2
    basis = basis[:, powers >= np.clip(noise_edge, RANK_THRESHOLD**2 * powers[-1], powers[-1])]
    projector = (basis @ basis.conj().T).reshape(2 * (coils, height, width))
    lags = np.zeros((GRID, GRID, coils, coils), np.complex64)
    for row, column in np.ndindex(height, width):
        place = np.ix_((np.arange(height) - row) % GRID, (np.arange(width) - column) % GRID)
        lags[place] += projector[..., row, column].transpose(1, 2, 0, 3)
    return np.fft.ifft2(lags, axes=(0, 1), norm="forward") / (height * width)


def _low_resolution(centre: Centre, shape: tuple[int, ...]) -> np.ndarray:
    """The coils' images, from the samples around zero that have no gap and have their twins."""
    waves, (calibration, mask, most) = [], centre
    middle = [side // 2 for side in mask.shape]
    for line, side in zip((mask[:, middle[1]], mask[middle[0]]), shape, strict=True):
        frequencies = _frequencies(len(line))
        reach = np.abs(frequencies[~line]).min(initial=min(len(line) // 2 + 1, most))
        taper = np.cos(np.pi / 2 * np.minimum(np.abs(frequencies) / max(reach, 1), 1)) ** 2
        waves.append(taper * np.exp(2j * np.pi * np.outer(np.arange(side) / side, frequencies)))
    return (waves[0] @ calibration @ waves[1].T).astype(np.complex64)


def _interpolated(planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Linearly and periodically, along the last two axes."""
    hats = []
    for coarse, fine in zip(planes.shape[-2:], shape, strict=True):
        gaps = (np.arange(fine)[:, None] * coarse / fine - np.arange(coarse) + 1) % coarse - 1
        hats.append(np.maximum(1 - np.abs(gaps), 0).astype(np.float32))
    wide = np.ascontiguousarray(np.tensordot(planes, hats[1].T, 1), np.complex64)
    return (hats[0] @ wide.view(np.float32)).view(np.complex64)


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)
