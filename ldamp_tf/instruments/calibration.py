"""A fully sampled centre of k-space, from samples that lie off the grid or leave gaps in it."""

import numpy as np
import scipy.linalg

from ldamp_tf.core.errors import InputError

SIDE = 32
REACH = 14  # Nearer the edge, a sample also sees frequencies that so coarse an image lacks.
KEPT_REACH = 12
SURE_REACH = 6  # Beyond it, the result may be aliased. That spares the maps, but not the phase.
MAP_REACH = 4  # Coil maps hold frequencies up to this one.
MAP_DECAY = 1.25
ROUNDS = 6
FIRST_RIDGE, LAST_RIDGE = 0.3, 1e-3


def filled_centre(samples: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Centred [coils, side, side], from samples [coils, m] at positions [m, 2].

    A coarse image and smooth maps are fitted in turn (JSENSE, Ying and Sheng 2007).
    The image's origin is in its centre, in the samples and in the result.
    """
    near = np.abs(positions).max(1) <= REACH
    if not samples[:, near].any():
        raise InputError("coil maps need samples near the centre of k-space; give `maps`")
    size = np.abs(samples[:, near]).max()
    gram, targets = _normal_equations(samples[:, near] / size, positions[near])
    basis, identity = _smooth_maps(), np.eye(SIDE**2, dtype=np.float32)

    images = _solve(gram + FIRST_RIDGE * identity, targets)
    image = np.linalg.norm(images, axis=1).astype(np.complex64)
    for ridge in np.geomspace(FIRST_RIDGE, LAST_RIDGE, ROUNDS).tolist():
        shaded = basis * (image / np.linalg.norm(image))[:, None]
        system = shaded.conj().T @ (gram @ shaded) + ridge / 10 * np.eye(basis.shape[1], dtype="f4")
        maps = basis @ _solve(system, shaded.conj().T @ targets)
        maps /= np.linalg.norm(maps, axis=1, keepdims=True)
        system = gram * (maps.conj() @ maps.T) + ridge * identity
        image = _solve(system, (maps.conj() * targets).sum(1))

    # What was measured counts for more than the model.
    images = maps * image[:, None]
    images += _solve(gram + FIRST_RIDGE * identity, targets - gram @ images)
    planes = np.fft.ifftshift(images.T.reshape(-1, SIDE, SIDE), (1, 2))
    kept = slice(SIDE // 2 - KEPT_REACH, SIDE // 2 + KEPT_REACH + 1)
    return size * np.fft.fftshift(np.fft.fft2(planes, norm="ortho"), (1, 2))[:, kept, kept]


def _normal_equations(samples: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """TᴴT [n,n] and Tᴴy [n,coils] for a coarse image of n pixels, its origin in the centre."""
    lags = np.arange(1 - SIDE, SIDE)
    rows, columns = np.exp(2j * np.pi / SIDE * lags[:, None] * positions.T[:, None]).astype("c8")
    spread = rows @ columns.T / SIDE**2
    gaps = np.subtract.outer(np.arange(SIDE), np.arange(SIDE)) + SIDE - 1
    gram = spread[gaps[:, None, :, None], gaps[None, :, None, :]].reshape(SIDE**2, -1)
    pixels = slice(SIDE // 2 - 1, SIDE // 2 - 1 + SIDE)
    targets = [(rows[pixels] * coil.astype("c8")) @ columns[pixels].T for coil in samples]
    return gram, np.reshape(targets, (len(samples), -1)).T / SIDE


def _smooth_maps() -> np.ndarray:
    """[n, count] cosines, the faster ones weaker. Unlike waves, they need not wrap around."""
    orders = np.arange(2 * MAP_REACH + 1)
    cosines = np.cos(np.pi * np.outer(np.arange(SIDE) + 0.5, orders) / SIDE)
    strengths = (1 + np.add.outer(orders**2, orders**2).ravel() / 4) ** -MAP_DECAY
    return (np.kron(cosines, cosines) * strengths).astype(np.complex64)


def _solve(system: np.ndarray, targets: np.ndarray) -> np.ndarray:
    factor = scipy.linalg.lu_factor(system, overwrite_a=True, check_finite=False)
    return scipy.linalg.lu_solve(factor, targets, check_finite=False)
