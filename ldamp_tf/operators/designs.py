"""Where a budget of patterns goes. Each function gives the arrays of a `Designed` operator.

Coarse detail is strong everywhere, so it is measured in full. Fine detail is sparse, so it is
scrambled, and gets a share of readings that falls as its frequency to the power of −`falloff`.
"""

import math

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.optimize

from ldamp_tf.linalg import hadamard_matrices

type Arrays = dict[str, np.ndarray]

FALLOFF, MOST_DOUBLINGS = 3.0, 3.0
QUIET_DB, DB_PER_DOUBLING = 50.0, 18.0
GROUP = 128  # Coefficients that are scrambled together.
OVERLAP = 0.25  # Of neighbouring groups, in the logarithm of the frequency.
LEAST_CELL, MOST_CELLS = 8, 1024
READINGS_PER_CELL = 3
SIGNS = np.array([-1, 1], np.int8)


def usual_falloff(snr_db: float | None) -> float:
    """Noise drowns the scrambled fine detail first, so the budget moves to coarser patterns."""
    if snr_db is None:
        return FALLOFF
    doublings = np.clip((QUIET_DB - snr_db) / DB_PER_DOUBLING, 0, MOST_DOUBLINGS)
    return float(FALLOFF * 2**doublings)


def grey(shape: tuple[int, ...], count: int, falloff: float, rng: np.random.Generator) -> Arrays:
    """Cosines, and signed sums of cosines. Each pattern has a root mean square of one."""
    frequencies = np.hypot(*np.ix_(*((np.arange(side) + 0.5) / side for side in shape))).ravel()
    ranked, pixels = np.argsort(frequencies, kind="stable"), len(frequencies)
    shares = _shares(frequencies[ranked], falloff, count)
    plain = int(np.clip(np.sum(shares == 1), 1, pixels - 1))
    size = min(GROUP, 1 << (pixels - plain).bit_length() - 1)
    spare = (pixels - plain) % size
    plain += spare * (count > pixels - spare)
    end = pixels - (pixels - plain) % size
    rest = ranked[plain:end]
    keys = np.log(frequencies[rest]) + OVERLAP * rng.standard_normal(len(rest))
    groups = rng.permuted(rest[np.argsort(keys)].reshape(-1, size), axis=1)
    typical = frequencies[rest].reshape(-1, size).mean(1)
    mixed = _rows(_shares(typical, falloff, (count - plain) / size), size, rng)
    down, across = (scipy.fft.dct(np.eye(side), axis=0, norm="ortho") * side**0.5 for side in shape)
    return {
        "down": down,
        "across": across,
        "groups": groups,
        "signs": rng.choice(SIGNS, groups.shape),
        "mixing": scipy.linalg.hadamard(size) / size**0.5,
        "samples": np.concatenate([ranked[:plain], pixels + mixed]),
    }


def binary(shape: tuple[int, ...], count: int, falloff: float, rng: np.random.Generator) -> Arrays:
    """Patterns of ±1 that show one Walsh function in each square cell. The first is all on."""
    side, most_cells = LEAST_CELL, np.clip(count // READINGS_PER_CELL, 1, MOST_CELLS)
    while (cells := math.prod(grid := [-(-length // side) for length in shape])) > most_cells:
        side *= 2
    walsh = scipy.linalg.hadamard(side)
    walsh = walsh[np.argsort(np.count_nonzero(np.diff(walsh), axis=1))]
    down, across = (np.kron(np.eye(k), walsh)[:, :n] for k, n in zip(grid, shape, strict=True))
    table = np.arange(cells * side**2).reshape(grid[0], side, grid[1], side)
    places = table.transpose(1, 3, 0, 2).reshape(side**2, cells)

    # Steps give a Walsh function far more of a photograph along the axes than on the diagonal.
    frequencies = np.outer(*[np.arange(1, side + 1) ** 0.6] * 2).ravel()
    ranked = np.argsort(frequencies, kind="stable")
    mixing = hadamard_matrices.at_least(cells)[:, :cells]
    shares = _shares(frequencies[ranked], falloff, count / len(mixing))
    is_scrambled = (shares < 1) & (ranked > 0)
    keys = np.log(frequencies[ranked, None]) + OVERLAP * rng.standard_normal(places.shape)
    order = np.argsort(np.where(is_scrambled[:, None], keys, -np.inf), 0, kind="stable")
    groups = np.take_along_axis(places[ranked], order, 0)
    signs = rng.choice(SIGNS, groups.shape)
    groups[1:], signs[0] = rng.permuted(groups[1:], axis=1), 1
    rows = _rows(shares, len(mixing), rng)
    rows[0] = 0
    own = {"groups": groups, "signs": signs, "mixing": mixing, "samples": places.size + rows}
    return {"down": down, "across": across, **own}


def _shares(frequencies: np.ndarray, falloff: float, total: float) -> np.ndarray:
    """min(1, (knee / frequency) ** falloff), for the knee at which they add up to `total`."""
    if not 0 < total < len(frequencies):
        return np.full(len(frequencies), float(total > 0))
    logs = np.log(frequencies)

    def shares(knee: float) -> np.ndarray:
        return np.exp(np.minimum(falloff * (knee - logs), 0))

    bounds = logs.min() - 50 / falloff, logs.max()
    return shares(scipy.optimize.brentq(lambda knee: shares(knee).sum() - total, *bounds))


def _rows(shares: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Flat indices into [groups, size]: that share of each group's rows, at random."""
    counts = np.diff(np.floor(np.cumsum(shares * size) + 0.5), prepend=0)
    return np.flatnonzero(rng.permuted(np.arange(size) < counts[:, None], axis=1))
