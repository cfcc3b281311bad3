"""What predicts a result's error. With fewer readings than pixels, garbage fits them too.

It is all TensorFlow, so a served model weighs the same evidence as the library.
"""

import enum
import functools
from typing import NamedTuple

import tensorflow as tf

from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.pipeline import Restored, Run, restore
from ldamp_tf.iterations import ADMM, linear
from ldamp_tf.iterations.network import Network
from ldamp_tf.linalg import photographs
from ldamp_tf.linalg.batches import as_float, energy, mean, per_image
from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_fit, flat_response
from ldamp_tf.operators.selection import leaving_out

WITHHELD_SHARE = 0.06
CHECK_LAYERS = 6
COARSE_CYCLES, COARSE_STEPS = 4.0, 8
BLIND_SPREAD = 3.0  # A denoiser for white noise does not see the error in what was never measured.
LEAST_PSNR = 19.0  # This and the next take the picture's brightest pixel for white.
LEAST_BLIND_PSNR, MOST_UNEXPLAINED = 26.0, 0.7
MOST_UNMEASURED = 0.25


class Doubt(enum.IntEnum):
    NONE = 0
    NO_LEVEL = 1
    UNMEASURED = 2
    UNEXPLAINED = 3
    TOO_NOISY = 4


class Evidence(NamedTuple):
    """One value for each image, but for the map."""

    deviation: tf.Tensor  # [B,H,W,C]
    error: tf.Tensor  # The root of the expected mean square.
    unexplained: tf.Tensor  # Near 0 for a sound result, and near 1 or above for a blind guess.
    doubt: tf.Tensor
    debug: tf.Tensor


def examined(
    solver: Solver, y: tf.Tensor, noise_sigma: tf.Tensor | None = None, run: Run | None = None
) -> tuple[Restored, Evidence]:
    """`restore`, and the evidence on what it gives."""
    run = run or (lambda step, *tensors: step(solver, *tensors))
    restored = restore(solver, y, noise_sigma, run)
    return restored, run(_weigh, y, restored)


def _weigh(solver: Solver, y: tf.Tensor, restored: Restored) -> Evidence:
    operator, last = solver.operator, solver.network.iterations[-1]
    image = tf.where(per_image(restored.valid), restored.image, 0)
    peak = tf.reduce_max(tf.abs(image), [1, 2, 3])
    is_blind = last.denoiser.expects_white_noise and not last.has_white_noise
    deviation = restored.deviation * (BLIND_SPREAD if is_blind else 1)
    image, spread = (tf.math.divide_no_nan(part, per_image(peak)) for part in (image, deviation))
    contrast, error = mean(tf.nn.moments(image, [1, 2])[1]), mean(spread**2)
    own = error
    if last.has_white_noise:
        # By the law of total variance, the scene's is the estimate's plus that of its error.
        unmeasured = tf.maximum(1 - as_float(operator.equations / operator.pixels), 0.25)
        unexplained = error / (contrast + error + 1e-6 * mean(image) ** 2 + 1e-30) / unmeasured
        coarse = 0 * error
    else:  # Its errors are not white, so its own variance proves little.
        grey = sum(tf.split(image, solver.colours, -1)) / solver.colours
        unexplained, error, coarse = _checked(solver, y, restored, grey)
    psnr = -10 * tf.math.log(error + 1e-30) / tf.math.log(10.0)
    has_no_level = energy(flat_response(operator)) < 1e-6 * operator.energy
    causes = {
        Doubt.NO_LEVEL: has_no_level & (peak > 0) & (not operator.layout.is_complex),
        Doubt.UNMEASURED: (coarse > MOST_UNMEASURED) & (contrast > 10 ** (-LEAST_BLIND_PSNR / 10)),
        Doubt.UNEXPLAINED: (unexplained > MOST_UNEXPLAINED) & (psnr < LEAST_BLIND_PSNR),
        Doubt.TOO_NOISY: psnr < LEAST_PSNR,
    }
    doubt = tf.zeros_like(peak, tf.int32)
    for cause, holds in reversed(causes.items()):
        doubt = tf.where(holds, int(cause), doubt)
    return Evidence(
        deviation,
        peak * tf.sqrt(error),
        unexplained,
        doubt,
        tf.stack([peak, own, error, contrast, coarse], 1),
    )


def _checked(
    solver: Solver, y: tf.Tensor, restored: Restored, grey: tf.Tensor
) -> tuple[tf.Tensor, ...]:
    """By withheld readings: the unexplained share, and the error. Then the coarse share unseen."""
    y = tf.reduce_mean(tf.reshape(y, [-1, solver.colours, solver.operator.equations]), 1)
    findings = tf.nest.map_structure(lambda rows: rows[:: solver.colours], restored.findings)
    y = solver.readings(y, restored.valid, None).y
    y, operator = solver.likelihood.whitened(y, solver.operator, findings)
    size = tf.sqrt(energy(operator.measure(grey)))
    y *= (tf.math.divide_no_nan(size, tf.sqrt(energy(y))) * _sign(restored))[:, None]

    is_withheld = as_float(solver.operator.withholdable() < WITHHELD_SHARE) + 0 * y
    partial = leaving_out(operator, is_withheld)
    network = Network([ADMM(solver.network.iterations[-1].denoiser)], CHECK_LAYERS)
    whole, heeded = partial.parts[0], operator.arrays.get("kept", 1.0)
    missed, blind = (
        heeded * is_withheld * partial.detrend(y - whole.measure(guess))
        for guess in (network(partial.select(y), operator=partial), flat_fit(y, operator))
    )
    unexplained = energy(missed) / (energy(blind) + 1e-8 * energy(y) + 1e-30)
    error = mean(whole.back_project(missed) ** 2) / (mean(is_withheld) + 1e-30)
    gain = energy(whole.measure(whole.back_project(missed))) / (energy(missed) + 1e-30)
    return unexplained, error / (gain + 1e-30), _unmeasured(operator, grey)


def _sign(restored: Restored) -> tf.Tensor:
    return tf.where(restored.is_inverted, -1.0, 1.0)


def _unmeasured(operator: Operator, image: tf.Tensor) -> tf.Tensor:
    """The share of coarse detail, where the image is lit, that a linear estimate would miss."""
    height, width, _ = operator.image_shape
    down, across = photographs.squared_frequencies(height, width)
    cycles = down * as_float(height) ** 2 + across * as_float(width) ** 2
    coarse = functools.partial(photographs.filtered, gains=tf.exp(-cycles / COARSE_CYCLES**2))
    probe = coarse(signs([1, *operator.image_shape], 2)) * coarse(tf.abs(image))
    power = 1 / (COARSE_CYCLES**2 + cycles) ** 1.5
    smooth = functools.partial(photographs.filtered, gains=power / tf.reduce_mean(power))
    y = operator.measure(probe)
    found = linear.fit_with_prior(flat_fit(y, operator), y, operator, smooth, COARSE_STEPS)
    return energy(coarse(probe - found)) / (energy(coarse(probe)) + 1e-30)
