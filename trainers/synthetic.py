"""Dead-leaves images: what photographs have too little of, such as flat areas and fine ridges."""

import numpy as np
from scipy import ndimage

SIZE = 192
OVERSAMPLING = 2


def dead_leaves(rng: np.random.Generator) -> np.ndarray:
    """Shapes laid over one another, each flat, shaded or ridged. Values are near [0, 1]."""
    side = SIZE * OVERSAMPLING
    grid = np.mgrid[:side, :side].astype(np.float32) / OVERSAMPLING
    warp = ndimage.gaussian_filter(rng.standard_normal((2, SIZE // 4, SIZE // 4)), (0, 4, 4))
    warp = np.stack([ndimage.zoom(axis, 4 * OVERSAMPLING, order=3) for axis in warp])
    grid += rng.uniform(0, 5) * warp / warp.std()
    image = _fill(rng, *grid)
    for _ in range(rng.integers(3, 40)):
        angle = rng.uniform(0, np.pi)
        rows, columns = grid - rng.uniform(0, SIZE, (2, 1, 1)).astype(np.float32)
        along = rows * float(np.cos(angle)) + columns * float(np.sin(angle))
        across = columns * float(np.cos(angle)) - rows * float(np.sin(angle))
        length, width = np.exp(rng.uniform(np.log([8, 1.5]), np.log(80)))
        power = int(rng.choice([2, 8]))
        inside = np.abs(along / length) ** power + np.abs(across / width) ** power < 1
        image[inside] = _fill(rng, along[inside], across[inside])
    image = ndimage.gaussian_filter(image, rng.uniform(0.5, 1.5))[::OVERSAMPLING, ::OVERSAMPLING]
    grain = ndimage.gaussian_filter(rng.standard_normal(image.shape), rng.uniform(0, 1.5))
    return (image + grain / grain.std() * np.exp(rng.uniform(-6.5, -3.5))).astype(np.float32)


def _fill(rng: np.random.Generator, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    shading = rng.uniform(0, 1) + rng.normal(0, 0.002) * along
    if rng.random() < 0.55:
        return shading
    period = np.exp(rng.uniform(np.log(2.3), np.log(16)))
    angle = rng.uniform(0, np.pi)
    phase = 2 * np.pi / period * (along * np.cos(angle) + across * np.sin(angle))
    return shading + rng.uniform(0.03, 0.35) * np.tanh(rng.uniform(0.7, 2) * np.sin(phase))
