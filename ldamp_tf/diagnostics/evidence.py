"""What predicts a result's error. With fewer readings than pixels, garbage fits them too.

It is all TensorFlow, so a served model weighs the same evidence as the library.
"""

import functools

import tensorflow as tf

from ldamp_tf.core.remarks import Remark
from ldamp_tf.diagnostics import withheld
from ldamp_tf.diagnostics.verdict import Doubt, Evidence
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.pipeline import Restored, Run, restore
from ldamp_tf.iterations import linear
from ldamp_tf.linalg import photographs
from ldamp_tf.linalg.batches import as_float, contrast, energy, mean, per_image
from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_fit

COARSE_CYCLES, COARSE_STEPS = 4.0, 8
BLIND_SPREAD = 2.5  # A denoiser for white noise does not see the error in what was never measured.
MOST_UNMEASURED = 0.25
# On a dark field, noise can be most of the readings and still leave a good picture.
MOST_UNEXPLAINED, MOST_ON_DARK_FIELD = 0.7, 0.92
# Mean squares, with the picture's brightest pixel for white.
MOST_ERROR = 10**-1.8
SLIGHT, DARK_FIELD = 10**-2.6, 10**-2.15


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
    image, relative = (tf.math.divide_no_nan(part, per_image(peak)) for part in (image, deviation))
    spread, error = contrast(image), mean(relative**2)
    if last.has_white_noise:
        # By the law of total variance, the scene's is the estimate's plus that of its error.
        scene = spread + error + 1e-6 * mean(image) ** 2 + 1e-30
        free = tf.maximum(1 - as_float(operator.equations / operator.pixels), 0.25)
        free = 1.0 if operator.is_convolution else free  # A blur determines less than it reads.
        unexplained, unmeasured = error / scene / free, 0 * error
    else:  # Its errors are not white, so its own variance proves little.
        unexplained, unmeasured = _checked(solver, y, restored, image, peak)
        unexplained = tf.minimum(unexplained, restored.freedom)
    is_light = solver.polarity(-mean(image), tf.sqrt(mean(image**2))) < 0
    most = tf.where(spread + error > DARK_FIELD, MOST_UNEXPLAINED, MOST_ON_DARK_FIELD)
    causes = {
        Doubt.NO_LEVEL: restored.lacks_level & (peak > 0),
        Doubt.UNMEASURED: (unmeasured > MOST_UNMEASURED) & (spread > DARK_FIELD),
        Doubt.UNEXPLAINED: (unexplained > most) & (spread + error > SLIGHT),
        Doubt.NEGATIVE: is_light & (mean(tf.nn.relu(-image) ** 2) > SLIGHT),
        Doubt.TOO_NOISY: error > MOST_ERROR,
    }
    doubt = tf.zeros_like(peak, tf.int32)
    for cause, holds in reversed(causes.items()):
        doubt = tf.where(holds, int(cause), doubt)
    forecast = peak * tf.sqrt(error) * (last.has_white_noise and not last.is_verbatim)
    set_aside, remarks = solver.likelihood.summary(operator, restored.findings, peak)
    remarks += tf.where(restored.is_inverted, int(Remark.INVERTED), 0)
    return Evidence(deviation, forecast, unexplained, doubt, set_aside, remarks)


def _checked(
    solver: Solver, y: tf.Tensor, restored: Restored, image: tf.Tensor, peak: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The shares unexplained and unmeasured. `image` is in units of its `peak`."""
    denoiser, colours = solver.network.iterations[-1].denoiser, solver.colours
    grey = sum(tf.split(image, colours, -1)) / colours
    y = tf.reduce_mean(tf.reshape(y, [-1, colours, solver.operator.equations]), 1)
    y = tf.math.divide_no_nan(y, (peak * tf.where(restored.is_inverted, -1.0, 1.0))[:, None])
    y = tf.where(restored.valid[:, None], y, 0)
    if (gain := solver.operator.arrays.get("gain")) is not None:
        y, grey = y / tf.reduce_max(gain), grey * (gain / tf.reduce_max(gain))
    if solver.operator.has_coils:
        return withheld.unexplained_by_coils(y, solver.operator, denoiser, grey), 0 * peak
    y, operator = solver.likelihood.whitened(y, solver.operator, restored.findings)
    return withheld.unexplained(y, operator, denoiser), _unmeasured(solver.operator, grey)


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
