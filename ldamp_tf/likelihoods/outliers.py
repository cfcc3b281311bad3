"""Readings that no plausible image explains: spikes, dropouts and saturation. Masks are [B, m].

With fewer readings than pixels, an estimate can fit a spike too. So a reading is suspect if it is
far from the estimate, far larger than its kind, or leaves its pattern all over the picture; and
it is set aside only if the picture is plainer without it.
"""

import tensorflow as tf

from ldamp_tf.linalg.batches import as_float, energy, mean, per_image
from ldamp_tf.operators import Operator

TAIL_SHARE, TAIL_GAP = 0.02, 3.0  # A suspect is this many times the size that this share exceeds.
BULK_GAP = 20.0  # Or this many times the median, where more than that share are bad.
GROSS = 5.0  # In units of a suspect's least size.
GAUSSIAN_GAP, LEAST_GAUSSIAN = 4.0, 256
ROUNDING = 1e-5
PEER_SHARE = 0.3
SINGLE_TRIALS = 3
LEAST_GAIN = 0.02  # Of the logarithm of the gradient, where the pattern lies.
SMOOTH = 3e-3  # Of white.
MOST_SHARE = 0.8  # One reading with more of the contrast than this, and no negative light, is true.
EXPLAINED = 0.35
LEAST_TIES, MOST_TIED_SHARE = 3, 0.2
MOST_SORTED = 4096


def excess(values: tf.Tensor, kept: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each size over the least that is suspect, and which sizes need no further proof."""
    sizes = tf.abs(values) * kept
    sample = sizes[:, :: tf.shape(sizes)[1] // MOST_SORTED * 2 + 1]
    sample = tf.sort(tf.ensure_shape(sample, [None, None]))[..., None]
    count = tf.shape(sample)[1]
    tail = tf.maximum(tf.cast(TAIL_SHARE * as_float(count), tf.int32), 4)
    median, high = sample[:, count // 2], sample[:, tf.maximum(count - 1 - tail, count // 2)]
    least = tf.minimum(TAIL_GAP * high, BULK_GAP * tf.maximum(median, 0.1 * high)) + ROUNDING
    # Where the tail is as light as a Gaussian's, chance has a sharp limit.
    by_chance = (tf.sqrt(2 * tf.math.log(as_float(tf.shape(sizes)[1]))) + 1.3) * median / 0.675
    is_gaussian = (high < GAUSSIAN_GAP * median) & (count >= LEAST_GAUSSIAN)
    return sizes / least, sizes > tf.where(is_gaussian, by_chance + ROUNDING, GROSS * least)


def pull(images: tf.Tensor) -> tf.Tensor:
    """The gradient of total variation. It counts an edge once, however strong."""
    down, across = tf.image.image_gradients(images)
    floor = 0.3 * tf.exp(per_image(mean(tf.math.log(tf.abs(down) + 1e-3 * _white(images)))))
    signs = (step * tf.math.rsqrt(step**2 + floor**2 + 1e-30) for step in (down, across))
    return sum(tf.roll(sign, 1, axis) - sign for axis, sign in enumerate(signs, 1))


def convicted(
    suspicion: tf.Tensor, rest: tf.Tensor, misfit: tf.Tensor, image: tf.Tensor, operator: Operator
) -> tf.Tensor:
    """`rest` is y beyond the mean level's doing, and `misfit` beyond the `image`'s."""
    is_positive = tf.reduce_min(image, [1, 2, 3]) > -0.1 * _white(image)[:, 0, 0, 0]
    is_the_picture = is_positive[:, None] & (rest**2 > MOST_SHARE * energy(rest)[:, None])
    suspicion = tf.where(is_the_picture, 0.0, suspicion)
    faults = tf.where(tf.abs(misfit) > tf.abs(rest) / 2, misfit, rest)
    gain = as_float(operator.equations) / operator.energy

    def tried() -> tf.Tensor:
        worst = tf.reduce_max(suspicion, 1, True)
        places = tf.math.top_k(suspicion, tf.minimum(SINGLE_TRIALS, operator.equations)).indices
        singles = tf.one_hot(tf.transpose(places), operator.equations)
        groups = tf.concat([as_float(suspicion > PEER_SHARE * worst)[None], singles], 0)
        groups *= as_float(suspicion > 1)
        fitted = image + operator.back_project(gain * misfit)
        rough = _roughness(fitted, image)

        def trial(index: tf.Tensor, is_bad: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            pattern = operator.back_project(gain * groups[index] * faults)
            gains = pattern**2 * (rough - _roughness(fitted - pattern, image))
            is_plainer = mean(gains) > LEAST_GAIN * mean(pattern**2)
            is_bad |= is_plainer[:, None] & (groups[index] > 0)
            return index + 1, tf.ensure_shape(is_bad, suspicion.shape)

        count = tf.shape(groups)[0]
        return tf.while_loop(
            lambda index, _: index < count, trial, (0, suspicion < 0), maximum_iterations=count
        )[1]

    return tf.cond(tf.reduce_any(suspicion > 1), tried, lambda: suspicion > 1)


def is_explained(rest: tf.Tensor, misfit: tf.Tensor) -> tf.Tensor:
    """Whether the other readings foretell one that was set aside."""
    return tf.abs(misfit) < EXPLAINED * tf.abs(rest)


def clipped(y: tf.Tensor) -> tf.Tensor:
    """1 at the top rail and −1 at the bottom one: a value that far more readings tie at."""

    def at_rail(y: tf.Tensor) -> tf.Tensor:
        y = tf.where(tf.math.is_finite(y), y, 0)
        top = tf.reduce_max(y, 1, True)
        second = tf.reduce_max(tf.where(y < top, y, -top), 1, True)
        tied, next_tied = (tf.reduce_sum(as_float(y == at), 1, True) for at in (top, second))
        is_rail = (top > 0) & (tied >= LEAST_TIES) & (tied > 2 * next_tied)
        return as_float(
            (y == top) & is_rail & (mean(as_float(y == top))[:, None] < MOST_TIED_SHARE)
        )

    return at_rail(y) - at_rail(-y)


def _roughness(images: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    down, across = tf.image.image_gradients(images)
    return tf.math.log(tf.sqrt(down**2 + across**2) + SMOOTH * _white(like) + 1e-30)


def _white(images: tf.Tensor) -> tf.Tensor:
    return per_image(2 * tf.sqrt(mean(images**2)))
