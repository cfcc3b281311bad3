"""What an operator does to a few test images, which decides the methods that converge on it."""

import math
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg.probes import signs

if TYPE_CHECKING:
    from ldamp_tf.operators.base import Operator

SPOTS = ((0.31, 0.27), (0.68, 0.74))
LEAST_SPREAD = 0.15  # Gaussian noise has 1/3.
MOST_CORRELATION = 0.2


def spreads_evenly(operator: Operator) -> bool:
    """Whether the unbiased linear estimate of a bright spot is that spot plus even, white noise."""
    ridge = tf.fill([len(SPOTS), 1], 1e-6 * operator.energy / operator.equations)
    spots = _spots(operator)
    dual, gains = operator.invert_gram(operator.measure(spots), ridge)
    eigenvalues, counts = operator.spectrum
    share = float(tf.reduce_sum(counts * eigenvalues * gains[0])) / operator.pixels
    if share > 0.9 and operator.equations >= operator.pixels:
        return True  # Hardly anything is unmeasured, so there is no error to be uneven.
    return _is_white(operator.back_project(dual).numpy() / share - spots, operator)


def has_independent_entries(operator: Operator) -> bool:
    """Whether AAᵀ looks like that of a wide matrix of independent entries with zero mean."""
    m, n = operator.equations, operator.pixels
    if m > 0.6 * n or m < 100:
        return False
    flat = np.ones([1, *operator.image_shape], np.float32)
    images = np.concatenate([_spots(operator), flat, signs([4, *operator.image_shape], 0)])
    images /= np.sqrt(np.square(images).sum((1, 2, 3), keepdims=True))
    gain = n / float(operator.energy)
    y = operator.measure(images).numpy() * math.sqrt(gain)
    errors = operator.back_project(y).numpy() * math.sqrt(gain) - images
    # For such a matrix ‖y‖² = 1, and Aᵀy is off by n / m in energy.
    tolerance = 0.02 + 5 * math.sqrt(2 / m)
    lengths, spreads = np.square(y).sum(1), np.square(errors).sum((1, 2, 3)) * m / n
    return bool(
        np.abs(lengths - 1).max() < tolerance
        and abs(spreads.sum() / lengths.sum() - 1) < 0.03
        and _is_white(errors[: len(SPOTS)], operator)
    )


def _spots(operator: Operator) -> np.ndarray:
    height, width, channels = operator.image_shape
    radius = max(min(height, width) / 32, 1)
    spots = [
        np.outer(
            *(
                np.exp(-(((np.arange(side) - at * side) / radius) ** 2))
                for side, at in zip((height, width), centre, strict=True)
            )
        )
        for centre in SPOTS
    ]
    return np.repeat(np.array(spots, np.float32)[..., None], channels, axis=-1)


def _is_white(errors: np.ndarray, operator: Operator) -> bool:
    """Judged away from each spot, where uneven columns leave a harmless error."""
    chance = 3 / math.sqrt(operator.pixels)
    for whole, spot in zip(errors.astype(float), _spots(operator), strict=True):
        error = whole * (spot < 0.05)
        power = np.mean(error**2)
        neighbours = max(abs(np.mean(error * np.roll(error, 1, axis))) for axis in (0, 1))
        if (
            power <= np.mean(whole**2) / 2
            or power**2 < LEAST_SPREAD * np.mean(error**4)
            or neighbours > (MOST_CORRELATION + chance) * power
        ):
            return False
    return True
