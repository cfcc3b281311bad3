"""Random instruments that scale each Fourier or Hadamard coefficient of the image by a gain."""

import numpy as np
import scipy.linalg

from trainers.pretraining.pool import SIDE

_rows = scipy.linalg.hadamard(SIDE, np.float32)
WALSH = _rows[np.argsort((np.diff(_rows) != 0).sum(1))] / np.float32(SIDE**0.5)
ROWS, COLUMNS = np.meshgrid(*[np.fft.fftfreq(SIDE)] * 2, indexing="ij")
RADII = np.hypot(ROWS, COLUMNS)


def kspace_mask(rng: np.random.Generator) -> np.ndarray:
    """Spokes, lines or points, each with its conjugate."""
    rate, draws = _rate(rng), rng.random((SIDE, SIDE))
    draws = (draws + _mirrored(draws)) % 1
    match rng.choice(["spokes", "lines", "points"], p=[0.45, 0.2, 0.35]):
        case "spokes":
            angles = round(rate * SIDE * rng.uniform(0.8, 1.2)) * np.arctan2(ROWS, COLUMNS)
            ranks = RADII * np.abs(np.sin(angles + rng.uniform(0, np.pi)))
        case "lines":
            rate = rate**0.7
            ranks = draws[:, :1] * np.abs(ROWS) ** rng.uniform(0.3, 2) * (np.abs(ROWS) > 0.03)
        case _:
            ranks = draws * RADII ** (1 / rng.uniform(0.05, 1.2))
    return _lowest(np.minimum(ranks, _mirrored(ranks)), rate)


def blur(rng: np.random.Generator) -> np.ndarray:
    """From a lens out of focus to a diffuser, whose gains fall slowly and are speckled."""
    speckle = np.abs(np.fft.fft2(rng.standard_normal((SIDE, SIDE)), norm="ortho"))
    fall = (1 + (RADII / _between(rng, 0.02, 0.3)) ** 2) ** -_between(rng, 0.5, 4)
    return fall * np.where(RADII > 0, speckle ** rng.choice([0, 0, 1]), 1)


def hadamard_order(rng: np.random.Generator) -> np.ndarray:
    """Coarse patterns first, by one of several measures, and at times with chance mixed in."""
    rows, columns = np.mgrid[:SIDE, :SIDE] / SIDE
    power = rng.choice([0.25, 0.5, 0.5, 0.5, 1, 2, 8])
    ranks = (rows**power + rng.choice([1, 1, 1, 1, 1, 0.3]) * columns**power) ** (1 / power)
    return _lowest(ranks * rng.random(ranks.shape) ** rng.choice([0, 0, 0, 0.5]), _rate(rng))


def _rate(rng: np.random.Generator) -> float:
    return _between(rng, 0.06, 0.4) if rng.random() < 0.85 else _between(rng, 0.4, 1)


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _lowest(ranks: np.ndarray, rate: float) -> np.ndarray:
    return ranks <= np.quantile(ranks, rate)


def _mirrored(spectrum: np.ndarray) -> np.ndarray:
    return np.roll(spectrum[::-1, ::-1], 1, (0, 1))
