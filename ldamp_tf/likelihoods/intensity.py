"""Readings of intensity: y = |z|² + noise, whose variance is 4 · shot · |z|² + readout.

A reading of exactly zero may have been clipped there.
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ldamp_tf.likelihoods.base import Likelihood
from ldamp_tf.linalg.batches import mean, per_image
from ldamp_tf.linalg.noise import with_noise
from ldamp_tf.operators import Intensities, Operator
from ldamp_tf.operators.levels import blank

NODES, REACH = 12, 5.0  # Of the quadrature over |z|, which spans so many deviations each way.
MOST_CHANGE = 3.0  # Of a noise level in one step.
TINY = 1e-30
STALLED = 0.5  # A run may have stalled if it leaves so much unexplained.
FAR_BETTER = 0.2
PROJECTIONS, RELAXATION = 150, 0.9


class Noise(NamedTuple):
    """Each is [B,1]. `shot` is the variance that counting photons gives to the amplitude |z|."""

    shot: tf.Tensor
    readout: tf.Tensor


class Belief(NamedTuple):
    """z is Gaussian around `mean` [B, 2m], with the `variance` [B,1] in each real part."""

    mean: tf.Tensor
    variance: tf.Tensor


def posterior(
    y: tf.Tensor, is_read: tf.Tensor, prior: Belief, noise: Noise
) -> tuple[Belief, Noise]:
    """The mean and the average variance of z given y [B, m], and the noise after a step of EM.

    Given |z|, the phase is von Mises and is integrated exactly.
    """
    fields, variance = tf.reshape(prior.mean, [-1, tf.shape(y)[1], 2]), prior.variance
    centre = tf.sqrt(tf.reduce_sum(fields**2, 2) + TINY)
    radii = tf.stop_gradient(_nodes(y, is_read, centre, variance, noise))
    shot_part = 4 * noise.shot * radii**2
    spread = shot_part + noise.readout
    log_likelihood, surprise = _reading_given(y, radii**2, spread)

    concentration = radii * centre / variance
    bessel = tf.math.bessel_i0e(concentration)
    log_prior = tf.math.log(radii * bessel + TINY) - (radii - centre) ** 2 / (2 * variance)
    # Written out, since XLA cannot differentiate the transposes of `tf.nn.softmax` in a loop.
    logits = log_prior + tf.where(is_read, log_likelihood, 0)
    weights = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, 0)))
    weights /= tf.reduce_sum(weights, 0)

    def expected(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(weights * values, 0)

    # The variance is summed around the mean, since E|z|² − |E z|² cancels at low noise.
    cosine, sine_squared = _phase_moments(concentration, bessel)
    length = expected(radii * cosine)
    scatter = expected((radii * cosine - length) ** 2 + radii**2 * sine_squared)
    moved = tf.reshape(fields * (length / centre)[..., None], tf.shape(prior.mean))

    def revised(level: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
        # MacKay's step: EM's, but only over the part of the residual that z cannot take up.
        share *= tf.cast(is_read, tf.float32)
        free = mean(expected(share * spread / (spread + 4 * radii**2 * variance)))
        factor = 1 + mean(expected(share * surprise)) / (free + TINY)
        return level * tf.clip_by_value(factor, 1 / MOST_CHANGE, MOST_CHANGE)[:, None]

    learnt = map(revised, noise, (shot_part / spread, noise.readout / spread), strict=True)
    return Belief(moved, mean(scatter)[:, None] / 2), Noise(*map(tf.stop_gradient, learnt))


def unexplained(y: tf.Tensor, operator: Operator, image: tf.Tensor) -> tf.Tensor:
    """The share [B] of the amplitudes' variance that is left by `image`."""
    amplitudes = tf.sqrt(tf.nn.relu(y))
    left = mean((amplitudes - tf.sqrt(operator.measure(image))) ** 2)
    return tf.stop_gradient(left / (tf.math.reduce_variance(amplitudes, 1) + 1e-6 * mean(y) + TINY))


def _nodes(
    y: tf.Tensor, is_read: tf.Tensor, centre: tf.Tensor, variance: tf.Tensor, noise: Noise
) -> tf.Tensor:
    """Values of |z| [NODES, B, m], around where Gaussians for the prior and the reading meet."""
    own = noise.shot + noise.readout / (4 * tf.maximum(y, tf.sqrt(noise.readout)))
    trust = tf.where(is_read, variance / (variance + own), 0)
    width = tf.sqrt(tf.where(is_read, trust * own, variance))
    middle = tf.sqrt((centre + trust * (tf.sqrt(tf.nn.relu(y)) - centre)) ** 2 + width**2)
    low, high = tf.nn.relu(middle - REACH * width), middle + REACH * width
    return low + (high - low) * ((np.arange(NODES, dtype=np.float32) + 0.5) / NODES)[:, None, None]


def _reading_given(
    y: tf.Tensor, intensity: tf.Tensor, spread: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """log p(y), and twice its derivative by log `spread`."""
    miss = (y - intensity) * tf.math.rsqrt(spread)
    # Birnbaum's bound on the normal density over its tail, which neither underflows nor costs.
    hazard = (tf.sqrt(miss**2 + 8 / math.pi) - miss) / 2
    is_clipped = y == 0
    log_likelihood = -(miss**2 + tf.math.log(tf.where(is_clipped, hazard**2, spread))) / 2
    return log_likelihood, tf.where(is_clipped, -miss * hazard, miss**2 - 1)


def _phase_moments(concentration: tf.Tensor, bessel: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """E cos θ, and 1 − (E cos θ)², which tends to 1 / concentration."""
    cosine = tf.math.bessel_i1e(concentration) / bessel
    return cosine, tf.where(concentration > 100, 1 / tf.maximum(concentration, 100), 1 - cosine**2)


class Intensity(Likelihood, name="intensity"):
    """`GVAMP` takes the readings as they are, and starts from an even grey.

    That holds too little of a scene of a few bright points, but on such scenes plain projections
    succeed. So a run that stalls starts again from their result, if that fits far better.
    Its findings are whether each image was restarted.
    """

    most_reviews = 1

    def is_usable(self, y: tf.Tensor) -> tf.Tensor:
        return ~tf.reduce_any(tf.math.is_inf(y), 1) & tf.reduce_any(tf.math.is_finite(y), 1)

    def first_findings(self, y: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(y[:, 0], tf.bool)

    def whitened(
        self, y: tf.Tensor, operator: Intensities, findings: tf.Tensor | None
    ) -> tuple[tf.Tensor, Operator]:
        filled = _filled(y)
        arrays = {**operator.arrays, "is_read": tf.math.is_finite(y)}
        if findings is not None:
            outline = _projections(filled, operator.field, tf.reduce_any(findings))
            arrays["outline"] = tf.where(per_image(findings), outline, 1)
        return filled, operator.with_arrays(arrays)

    def review(
        self,
        y: tf.Tensor,
        operator: Intensities,
        estimate: tf.Tensor,
        findings: tf.Tensor,
        first: bool,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        if not first:
            return findings, findings & False
        y = _filled(y)
        left = unexplained(y, operator, estimate)
        is_stalled = left > STALLED
        rival = _projections(y, operator.field, tf.reduce_any(is_stalled))
        restarts = is_stalled & (unexplained(y, operator, rival) < FAR_BETTER * left)
        return restarts, restarts

    def simulate(self, clean: np.ndarray, snr_db: float | None, seed: int) -> np.ndarray:
        """Shot noise, whose variance grows with the intensity."""
        shot = np.sqrt(clean) * (with_noise(np.ones_like(clean), snr_db, seed) - 1)
        return np.maximum(clean + shot * np.sqrt(np.sum(clean**2) / (clean.sum() or 1)), 0)


def _filled(y: tf.Tensor) -> tf.Tensor:
    """With the mean in the place of each missing reading."""
    return tf.where(tf.math.is_finite(y), y, tf.experimental.numpy.nanmean(y, 1, keepdims=True))


def _projections(y: tf.Tensor, field: Operator, is_wanted: tf.Tensor) -> tf.Tensor:
    """Relaxed averaged alternating reflections (Luke 2005), between y and the images x ≥ 0."""
    amplitudes = tf.sqrt(tf.nn.relu(y))[..., None]

    def fitted(fields: tf.Tensor) -> tf.Tensor:
        phases = tf.math.l2_normalize(tf.reshape(fields, [-1, field.samples, 2]), 2, TINY)
        return tf.reshape(amplitudes * phases, tf.shape(fields))

    def image(fields: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(field.least_squares(fields, field.least_ridge))

    def step(fields: tf.Tensor) -> list[tf.Tensor]:
        fit = fitted(fields)
        reflected = field.measure(image(2 * fit - fields)) + fields - fit
        return [tf.ensure_shape(fit + RELAXATION * (reflected - fit), fields.shape)]

    first = fitted(field.measure(1 + blank(y, field)))
    last = tf.while_loop(lambda _: is_wanted, step, [first], maximum_iterations=PROJECTIONS)[0]
    return tf.stop_gradient(image(fitted(last)))


Intensities.detector = Intensity()  # No likelihood for linear readings suits them.
