"""What k-space itself tells: where its zero frequency and its image's origin lie, and its phase."""

import numpy as np

from ldamp_tf.core.errors import InputError, note

HERMITIAN_TOLERANCE = 1e-3
HALF_PLANE_TOLERANCE = 0.05
LEAST_TWINS = 8
SEAM = 1.8  # A line that differs this much more than its neighbours do is the picture's edge.


def checked_mask(kspace: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    filled = (kspace != 0).reshape(-1, *kspace.shape[-2:]).any(0)
    if mask is None or not filled.any():
        return filled
    if not mask.any():
        raise InputError("`mask` is all zeros; it must mark the sampled frequencies")
    # A list of lines does not say along which side of a square it runs.
    is_lines = (mask == mask[:1]).all() or (mask == mask[:, :1]).all()
    if is_lines and np.array_equal(mask.T, filled):
        return filled
    for moved in (np.fft.fftshift(mask), np.fft.ifftshift(mask)):
        if (moved == filled).all() and (mask != filled).any():
            note("the mask and k-space have their zero frequency apart; the mask is shifted to fit")
            return moved
    used = mask & filled.any(0) & filled.any(1, keepdims=True)
    is_mostly_filled = filled[used if 2 * used.sum() > mask.sum() else mask].mean() >= 0.9
    if filled.sum() > 0.25 * mask.sum() and (filled & ~mask).any() and not is_mostly_filled:
        raise InputError(
            "k-space is zero where `mask` marks samples, and not elsewhere; check the mask"
        )
    # Whole lines of zeros are padding, or the rest of a partial echo.
    return used if is_lines and 2 * used.sum() > mask.sum() else mask


def is_centered(kspace: np.ndarray, told: bool | None) -> bool:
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


def origin_is_central(kspace: np.ndarray) -> bool:
    """Scanners centre the image too, as fftshift(fft2(ifftshift(x))). Its edge tells."""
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


def is_hermitian(kspace: np.ndarray, mask: np.ndarray) -> bool:
    twins = mask & _mirrored(mask)
    gaps = kspace - np.conj(_mirrored(kspace))

    def agree(where: np.ndarray, tolerance: float) -> bool:
        return np.linalg.norm(gaps[..., where]) <= tolerance * np.linalg.norm(kspace[..., where])

    # Half a plane is measured because the scene is real. It has twins on its edge at most.
    off_edge = np.outer(*(2 * np.arange(side) % side != 0 for side in mask.shape))
    if not (twins & off_edge).any() and agree(twins, HALF_PLANE_TOLERANCE):
        note("k-space covers half a plane, so the image is taken to be real; see `real`")
        return True
    twins[0, 0] = False  # The zero frequency would outweigh all others.
    return bool(twins.sum() >= LEAST_TWINS and agree(twins, HERMITIAN_TOLERANCE))


def _mirrored(spectrum: np.ndarray) -> np.ndarray:
    """The value at frequency −k in the place of that at k."""
    return np.roll(np.flip(spectrum, (-2, -1)), 1, (-2, -1))
