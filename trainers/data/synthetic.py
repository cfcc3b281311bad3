"""Images with what photographs have too little of: flat areas, fine ridges, bodies on black."""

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


def phantom(rng: np.random.Generator) -> np.ndarray:
    """A body as a scanner sees it: thin shells around folded tissue, on a noisy black."""

    def field(scale: float) -> np.ndarray:
        smooth = ndimage.gaussian_filter(rng.standard_normal((SIZE, SIZE)), scale, mode="wrap")
        return smooth / smooth.std()

    offsets = np.mgrid[:SIZE, :SIZE] - SIZE / 2
    depth = 85 * (1 - np.hypot(*(offsets / rng.uniform(65, 100, (2, 1, 1))))) + field(15)
    depth += rng.uniform(0, 0.7) * field(rng.uniform(1, 3))
    edges = np.cumsum(rng.uniform(1.5, 7, rng.integers(2, 6)))
    levels = np.resize([1, 0.3], len(edges)) * rng.uniform(0.1, 0.9, len(edges))

    folds = np.abs(field(rng.uniform(2.5, 7))) + rng.uniform(0, 0.25) * field(1.5)
    folds += (depth - edges[-1]) / rng.uniform(15, 80) * (1 + 0.5 * field(12)) ** 2
    tissues = np.sort(rng.uniform([0, 0.2, 0.35], [0.35, 0.6, 0.8]))[:: rng.choice([1, 1, -1])]
    knots = np.cumsum(rng.uniform(0.05, 0.35, 4))
    image = np.interp(folds, knots, np.repeat(tissues, [1, 2, 1]))
    image = np.where(field(rng.uniform(5, 10)) > 2, tissues[0], image)
    image += rng.uniform(0, 0.02) * field(rng.uniform(0.7, 3))

    texture = 1 + rng.uniform(0, 0.25) * field(rng.uniform(0.7, 2))
    for edge, level in zip([*edges[::-1], 0], [*levels[::-1], 0], strict=True):
        image += np.clip(edge - depth + 0.5, 0, 1) * (level * texture - image)
    image = ndimage.gaussian_filter(image * (1 + 0.08 * field(25)), rng.uniform(0.3, 0.9))
    real, imaginary = np.exp(rng.uniform(-6.5, -4)) * rng.standard_normal((2, SIZE, SIZE))
    return np.hypot(image + real, imaginary).astype(np.float32)
