"""Which order of Hadamard patterns, and which shape, the sizes of the readings fit best.

Coarse patterns give large readings, so each guess is scored without recovering anything.
"""

import functools
from collections.abc import Iterator

import numpy as np

from ldamp_tf.operators import Operator, hadamard

MOST_PATTERNS = 2**18
MOST_READINGS, LEAST_READINGS = 8192, 64
MOST_ASPECT = 16
FALL = 1.2  # Of a photograph's amplitudes with frequency.
FLOORS = np.geomspace(1e-3, 3, 8)  # Of noise, against the amplitude at one cycle.
LEAST_LEAD, LEAST_TOTAL_LEAD = 0.06, 25.0  # In nats: for each reading, and for all.


def better_order(operator: Operator, y: np.ndarray) -> str | None:
    height, width = shape = tuple(map(hadamard.next_power, operator.image_shape[:2]))
    count = min(len(y), MOST_READINGS)
    if "permutation" in operator.arrays or height * width > MOST_PATTERNS or count < LEAST_READINGS:
        return None
    sizes = np.abs(y[:count] - np.median(y))
    given = _surprise(sizes, operator.arrays["patterns"].numpy()[:count], shape)
    leads = {
        (name, guess): given - _surprise(sizes, np.resize(rows, count), guess)
        for name, guess, rows in _guesses(height * width)
        if guess == shape or shape == operator.image_shape[:2]
    }
    least = max(LEAST_LEAD, LEAST_TOTAL_LEAD / count)
    if not (best := max(leads.values(), default=0)) > least:
        return None
    # Some orders hardly depend on the shape, and the user's is then the likeliest.
    name, guess = max(
        leads, key=lambda key: (leads[key] > best - least / 2 and key[1] == shape, leads[key])
    )
    advice = f"`hadamard={name}`" + " with `shape={}x{}`".format(*guess) * (guess != shape)
    return f"the sizes of the readings fit other patterns better; try {advice}"


@functools.lru_cache(maxsize=2)
def _guesses(size: int) -> list[tuple[str, tuple[int, int], np.ndarray]]:
    def shapes() -> Iterator[tuple[int, int]]:
        for height in (2**bits for bits in range(size.bit_length())):
            if size / MOST_ASPECT <= height**2 <= size * MOST_ASPECT:
                yield height, size // height

    orders = hadamard.ORDERS.items()
    return [
        (name, at, order(at)[:MOST_READINGS].copy()) for name, order in orders for at in shapes()
    ]


def _surprise(sizes: np.ndarray, rows: np.ndarray, shape: tuple[int, ...]) -> float:
    """The mean of −log p, for Laplace's law with a scale that falls with each row's frequency."""
    down, across = (
        hadamard.sign_changes(side)[index] * max(shape) / side
        for index, side in zip(divmod(rows, shape[1]), shape, strict=True)
    )
    is_detail = (sizes > 0) & (sizes < sizes.max())
    if not is_detail.any():
        return 0.0
    scales = (((1 + down) * (1 + across)) ** 0.3 * (1 + np.hypot(down, across)) ** 0.7)[is_detail]
    scales = scales**-FALL + FLOORS[:, None]
    return float(np.min(np.log(np.mean(sizes[is_detail] / scales, 1)) + np.log(scales).mean(1)))
