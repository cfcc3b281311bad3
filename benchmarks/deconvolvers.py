"""The classic ways to undo a convolution, as peers."""

import numpy as np
import skimage
from scipy import fft


def transfer(psf, shape):
    canvas = np.pad(psf, [(0, side - size) for side, size in zip(shape, psf.shape, strict=True)])
    return fft.rfft2(np.roll(canvas, -(np.array(psf.shape) // 2), (0, 1)))


def richardson_lucy(y, psf, steps=150):
    """Yields each iterate, for a blur that wraps around."""
    gains, image = transfer(psf, y.shape), np.full_like(y, y.mean())
    for _ in range(steps):
        ratio = y / np.maximum(fft.irfft2(gains * fft.rfft2(image)), 1e-9)
        image = image * fft.irfft2(gains.conj() * fft.rfft2(ratio))
        yield image


def wiener(y, psf):
    """Yields scikit-image's result for a range of balances."""
    for balance in np.logspace(-4, 1, 21):
        yield skimage.restoration.wiener(y, psf, balance)


def total_variation(y, is_kept, psf, weight, steps=400):
    """The photograph that min ½ ‖y − Ax‖² + weight ‖∇x‖₁ over x ≥ 0 predicts, by ADMM.

    As in DiffuserCam's own code, the scene has twice the sensor's sides.
    """
    shape, seen = tuple(2 * side for side in y.shape), tuple(map(slice, y.shape))
    kept, target = np.zeros((2, *shape), np.float32)
    kept[seen], target[seen] = is_kept, is_kept * y
    steps_of = (np.float32([[-1, 1]]), np.float32([[-1], [1]]), np.ones((1, 1), np.float32))
    gains = np.stack([transfer(kernel, shape) for kernel in (np.float32(psf), *steps_of)])
    penalties = np.float32([0.05, 2e-5, 2e-5, 1e-4])[:, None, None]
    inverse = penalties * gains.conj() / np.sum(penalties * np.abs(gains) ** 2, 0)
    made, duals = np.zeros((2, len(gains), *shape), np.float32)
    for _ in range(steps):
        blurred, *slopes, scene = made + duals
        wanted = np.stack(
            [
                (target + penalties[0] * blurred) / (kept + penalties[0]),
                *(
                    own - np.clip(own, -weight / penalties[1], weight / penalties[1])
                    for own in slopes
                ),
                np.maximum(scene, 0),
            ]
        )
        made = fft.irfft2(gains * np.sum(inverse * fft.rfft2(wanted - duals), 0))
        duals += made - wanted
    return made[0][seen]
