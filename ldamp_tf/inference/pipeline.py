"""The whole recovery as one graph: scale, colour, the network, and a check on its result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ldamp_tf.denoisers.base import OPPONENT
from ldamp_tf.iterations.base import each, energy, flat_fit, mean, real
from ldamp_tf.iterations.network import Network
from ldamp_tf.operators import Operator

USUAL_LEVELS = (0.1, 1.0)
MID_LEVEL = 0.5
MOST_MISFIT = 2.0


class Restored(NamedTuple):
    image: tf.Tensor  # [B,H,W,C], and NaN where not valid.
    valid: tf.Tensor  # [B]: y was finite, and the method did not diverge.
    variance: tf.Tensor  # [B,H,W,C]; even, for a method that has none of its own.


def restore(
    network: Network,
    operator: Operator,
    y: tf.Tensor,
    colour: bool = False,
    noise_sigma: tf.Tensor | None = None,
    training: bool = False,
    tick: Callable[[], None] = lambda: None,
) -> Restored:
    """y is real, with one row for each image. With `colour`, a row holds three grey y's."""
    scale_free = all(layer.denoiser.is_scale_free for layer in network.iterations)
    rows = tf.reshape(y, [-1, operator.equations])
    basis = tf.constant(OPPONENT if scale_free else np.eye(3), tf.float32)
    if colour:
        rows = tf.reshape(basis @ tf.reshape(rows, [-1, 3, operator.equations]), tf.shape(rows))
    operator = network.prepare(operator)

    finite = tf.reduce_all(tf.math.is_finite(rows), 1)
    rows = tf.where(finite[:, None], rows, 0)
    unit = tf.stop_gradient(_unit(rows, operator, scale_free))
    rows = tf.math.divide_no_nan(rows, unit[:, None])
    noise = None
    if noise_sigma is not None:
        parts = 2 if operator.is_complex else 1
        noise = tf.square(tf.math.divide_no_nan(noise_sigma, unit)) / parts

    state = network.unroll(rows, operator, noise=noise, training=training, tick=tick)
    image = each(unit) * network.finish(state, rows, operator)
    # Without a variance of its own, a method's error is δσ², as in state evolution.
    overall = each(state.sigma**2) * real(operator.samples) / real(operator.pixels)
    variance = each(unit**2) * getattr(state, "variance", overall + 0 * state.image)
    # A run that explains y worse than a black image does has diverged.
    misfit = energy(rows - operator.measure(state.image))
    valid = finite & tf.math.is_finite(mean(image))
    valid &= (misfit <= MOST_MISFIT * energy(rows)) | (unit == 0)

    if colour:
        image, variance = _to_rgb(image, basis), _to_rgb(variance, basis**2)
        valid = tf.reduce_all(tf.reshape(valid, [-1, 3]), 1)
    return Restored(tf.where(each(valid), image, np.nan), valid, variance)


def _unit(y: tf.Tensor, operator: Operator, scale_free: bool) -> tf.Tensor:
    """What counts as white: twice the image's root mean square, as the measurements show it."""
    peak = tf.reduce_max(tf.abs(y), 1)
    y = tf.math.divide_no_nan(y, peak[:, None])
    grey = flat_fit(y, operator)
    level = peak * tf.sqrt(mean(grey**2) + energy(y - operator.measure(grey)) / operator.energy)
    if scale_free:
        return level / MID_LEVEL
    # The paper's denoisers take an image in [0, 1] as it is.
    usual = (level > USUAL_LEVELS[0]) & (level < USUAL_LEVELS[1])
    return tf.where(usual, 1.0, level / MID_LEVEL)


def _to_rgb(planes: tf.Tensor, basis: tf.Tensor) -> tf.Tensor:
    return tf.concat([planes[index::3] for index in range(3)], -1) @ basis
