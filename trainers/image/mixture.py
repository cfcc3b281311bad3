"""Another instrument in each step, from those whose errors are far from white."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from ldamp_tf.operators import Fourier, Operator
from ldamp_tf.operators.fourier import paired_draws, radii

RATES = (0.06, 0.4)
FALL_OFFS = (1.0, 3.0)  # The density of points goes as 1 / frequency to this power.
SPOKES = (12.0, 60.0)
LINE_SHARE, SPOKE_SHARE = 0.15, 0.35
NOISY_SHARE = 0.3
SNRS_DB = (12.0, 35.0)


def operator(shape: Sequence[int], seed: tf.Tensor) -> Operator:
    """Lines, spokes or points of k-space. Points that fall off steeply are much like Hadamard's."""
    kind, rate, form, turn = tf.unstack(tf.random.stateless_uniform([4], _key(seed, 0)))
    points = paired_draws(shape, _key(seed, 1)) * radii(shape) ** _between(FALL_OFFS, form)
    angles = np.arctan2(*np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij"), dtype=np.float32)
    spokes = radii(shape) * tf.abs(tf.sin(tf.round(_between(SPOKES, form)) * angles + np.pi * turn))
    priority = tf.where(kind < LINE_SHARE + SPOKE_SHARE, spokes, points)
    priority = tf.where(kind < LINE_SHARE, points[:, :1], priority)
    rate = _between(RATES, tf.where(kind < LINE_SHARE, (1 + rate) / 2, rate))
    return Fourier.lowest(priority, tf.cast(rate * shape[0] * shape[1], tf.int32) + 1)


def snr_db(seed: tf.Tensor) -> tf.Tensor:
    chance, level = tf.unstack(tf.random.stateless_uniform([2], _key(seed, 2)))
    return tf.where(chance < NOISY_SHARE, _between(SNRS_DB, level), np.inf)


def _between(bounds: Sequence[float], share: tf.Tensor) -> tf.Tensor:
    return bounds[0] * (bounds[1] / bounds[0]) ** share


def _key(seed: tf.Tensor, stream: int) -> tf.Tensor:
    return tf.stack([tf.cast(seed, tf.int64), stream])
