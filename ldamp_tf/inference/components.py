"""Channels that share their patterns are mixed before they are recovered, each mixture alone.

Colour has a fixed basis. The bands of a cube take their own principal components: a few hold the
scene, each with the noise of one band, and the rest show how strong that noise is.
"""

import math

import tensorflow as tf

from ldamp_tf.denoisers.base import colour_basis
from ldamp_tf.inference.attempts import Readings, Solver
from ldamp_tf.linalg.batches import as_float, mean
from ldamp_tf.linalg.components import principal
from ldamp_tf.operators.levels import flat_response, split_level

PROBED = 0.95  # Of the way from the strongest component to the weakest.
MARGIN = 1.3  # Methods find too little noise where there is nothing else.


def are_learnt(solver: Solver) -> bool:
    return solver.colours not in (1, 3) and solver.is_scale_free


def basis(solver: Solver, y: tf.Tensor) -> tf.Tensor:
    """Orthonormal rows [B,K,K], for the K channels of each image."""
    count = solver.colours
    if not are_learnt(solver):
        fixed = colour_basis(count, solver.is_scale_free)
        return tf.broadcast_to(fixed, [tf.shape(y)[0], count, count])
    details = _details(solver, tf.reshape(y, [-1, solver.operator.equations]))
    return principal(tf.reshape(details, [-1, count, solver.operator.equations]))


def with_shared_noise(solver: Solver, readings: Readings) -> Readings:
    """The components' readings, with the noise that the method finds in a weak one."""
    count, equations = solver.colours, solver.operator.equations
    rank = min(count, equations) if isinstance(equations, int) else count
    probed = math.floor(PROBED * rank)
    details = _details(solver, readings.y)
    state = solver.network.unroll(details[probed::count], solver.operator)
    if not hasattr(state, "noise"):
        return readings
    peaks = tf.reshape(readings.peak, [-1, count])
    peaks = tf.math.divide_no_nan(peaks, tf.reduce_max(peaks, 1, keepdims=True))
    powers = tf.reshape(mean(details**2), [-1, count]) * peaks**2
    found = tf.minimum(MARGIN * state.noise * peaks[:, probed] ** 2, powers[:, probed])
    # Even in white noise, the first components are the stronger by chance.
    chance = tf.linalg.svd(tf.random.stateless_normal([count, equations], (0, 0)), compute_uv=False)
    chance = chance**2 / as_float(equations)
    noise = found[:, None] / chance[probed]
    noise = tf.clip_by_value(powers, noise, noise * tf.maximum(chance[0], 1))
    noise = tf.math.divide_no_nan(noise, peaks**2)
    return readings._replace(noise=tf.stop_gradient(tf.reshape(noise, [-1])))


def _details(solver: Solver, rows: tf.Tensor) -> tf.Tensor:
    rows = tf.where(tf.math.is_finite(rows), rows, 0)
    return split_level(rows, flat_response(solver.operator), solver.operator)[1]
