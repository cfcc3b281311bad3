"""Matrices of ±1 with orthogonal rows, of other orders than the powers of two."""

import functools
import itertools
import math

import numpy as np
import scipy.linalg


def at_least(order: int) -> np.ndarray:
    """The smallest that Sylvester's and Paley's constructions give. Its first row is all ones."""
    factors = next(
        found for size in itertools.count(order) if (found := _factors(size)) is not None
    )
    return functools.reduce(np.kron, map(_paley, factors), np.ones((1, 1), np.int8))


@functools.cache
def _factors(order: int) -> tuple[int, ...] | None:
    if order == 1:
        return ()
    for factor in range(2, order + 1):
        is_known = factor == 2 or (factor % 4 == 0 and _is_prime(factor - 1))
        if is_known and order % factor == 0 and (rest := _factors(order // factor)) is not None:
            return factor, *rest
    return None


def _paley(order: int) -> np.ndarray:
    """A border of ones, around the shifts of the squares modulo the prime `order` − 1."""
    places = np.arange(order - 1)
    is_square = np.isin(places, places[1:] ** 2 % (order - 1))
    core = scipy.linalg.circulant(np.where(is_square, 1, -1).astype(np.int8))
    return np.pad(core, (1, 0), constant_values=1)


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))
