"""Points on black, and charts, from patterns whose errors are too far from white for a committee.

No estimate of the risk holds there. But a picture with far fewer free values than there are
readings does not explain them by chance, nor does one of a few grey levels.
It takes one grey image at a time.
"""

import tensorflow as tf

from ldamp_tf.denoisers.simple import distance_from_levels, divergence, gradient
from ldamp_tf.iterations import linear
from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import TINY, as_float, contrast, energy, mean, per_image
from ldamp_tf.operators import Operator

STEPS, REWEIGHTING = 300, 20  # The second count of steps lies between two reweightings.
# These are in standard deviations of the image.
STEP, HALF_WEIGHT = 0.15, 2.0
FAINT, CLEAR, SHARP = 0.1, 0.3, 1.2
MOST_NEGATIVE, MOST_OFF_LEVEL = 0.15, 0.025
MOST_FREEDOM, LEAST_GAIN = 0.65, 0.88


def is_wanted(image: tf.Tensor, y: tf.Tensor, operator: Operator) -> tf.Tensor:
    """[B]: its edges are sharper than a photograph's, or most of the scene was taken for noise."""
    steps = _steps(image / _unit(image))
    is_sharp = mean(as_float(steps > CLEAR) * (steps**2 - SHARP**2)) > 0
    return is_sharp | (energy(residual(y, operator, image)) > operator.energy * contrast(image))


def sparsest(
    image: tf.Tensor, y: tf.Tensor, operator: Operator
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The sparser of two fits, its free values for each reading, and whether it beats `image`.

    Its faint values count too, and only the clear ones of `image`: noise adds faint ones to a fit.
    """
    fits = _fits(image, y, operator)
    own = tf.linalg.diag_part(_freedoms(fits, FAINT, operator))
    flattest = fits[1:]
    off, off_before = (distance_from_levels(x / _unit(x), FAINT) for x in (flattest, image))
    has_few_levels = off < tf.minimum(MOST_OFF_LEVEL, off_before / 2)
    best = tf.where(has_few_levels & (own[0] > MOST_FREEDOM), 1, tf.argmin(own, 0, tf.int32))
    freedom, before = tf.gather(own, best), tf.gather(_freedoms(image, CLEAR, operator)[0], best)
    fit = tf.gather(fits, best)
    # Where no scene could give these readings, a fit stays negative.
    is_light = mean(tf.nn.relu(-fit / _unit(fit)) ** 2) < MOST_NEGATIVE**2
    is_sparse = freedom < tf.minimum(MOST_FREEDOM, LEAST_GAIN * before)
    return fit, freedom, is_light & (is_sparse | has_few_levels & (best == 1))


def _freedoms(images: tf.Tensor, least: float, operator: Operator) -> tf.Tensor:
    """[B,2]: the counts of pixels and of edges above `least`, for each independent reading."""
    eigenvalues, counts = operator.spectrum
    rank = tf.reduce_sum(counts * as_float(eigenvalues > 100 * operator.least_ridge[0]))
    images /= _unit(images)
    shares = [mean(as_float(values > least)) for values in (images, _steps(images))]
    return tf.stack(shares, 1) * as_float(operator.pixels) / rank


def _unit(images: tf.Tensor) -> tf.Tensor:
    return per_image(tf.sqrt(contrast(images) + TINY))


def _steps(images: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.abs(gradient(images)), -1, keepdims=True)


def _fits(image: tf.Tensor, y: tf.Tensor, operator: Operator) -> tf.Tensor:
    """x ≥ 0 with A x = y: one near `image`, and one of least reweighted total variation.

    Both are Chambolle and Pock's iteration (2011).
    """
    unit, strengths = tf.reshape(_unit(image), []), per_image(tf.constant([0.0, 1.0]))
    first, y = tf.tile(image / unit, [2, 1, 1, 1]), tf.tile(y / unit, [2, 1])
    dual_step = 1 / (STEP * (1 + 8 * strengths))

    def step(done: tf.Tensor, *before: tf.Tensor) -> tuple[tf.Tensor, ...]:
        x, ahead, edges, floor, limits = before
        is_due = (done >= STEPS // 3) & (done % REWEIGHTING == 0)
        limits = tf.where(is_due, strengths / (1 + tf.abs(gradient(x)) / HALF_WEIGHT), limits)
        edges = tf.clip_by_value(edges + dual_step * gradient(ahead), -limits, limits)
        floor = tf.minimum(floor + dual_step * ahead, 0)
        moved = linear.fit(x + STEP * (divergence(edges) - floor), y, operator)
        after = moved, 2 * moved - x, edges, floor, limits
        return done + 1, *map(tf.ensure_shape, after, (part.shape for part in before), strict=True)

    none = 0 * gradient(first)
    state = (0, first, first, none, 0 * first, strengths + none)
    return (
        unit
        * tf.while_loop(lambda done, *_: done < STEPS, step, state, maximum_iterations=STEPS)[1]
    )
