"""One run of a network: on readings that the likelihood has restated, scaled to about one."""

import copy
import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ldamp_tf.inference import black_level, second_opinion, sparse_scenes
from ldamp_tf.inference.determined import exact_inverse
from ldamp_tf.iterations.network import Network
from ldamp_tf.likelihoods.base import Findings, Likelihood
from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import TINY, contrast, energy, mean, per_image
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_response, split_level

USUAL_LEVELS = (0.1, 1.0)
MID_LEVEL = 0.5
MOST_MISFIT = 2.0
NEGATIVE = 0.25


class Readings(NamedTuple):
    """In units of their `peak`, so that no square overflows. `noise` is a variance, if known."""

    y: tf.Tensor
    peak: tf.Tensor
    is_light: tf.Tensor  # False for images that may well be negative, such as chroma.
    noise: tf.Tensor | None


class Attempt(NamedTuple):
    image: tf.Tensor
    valid: tf.Tensor
    deviation: tf.Tensor
    findings: Findings  # Those that it ran with.
    next_findings: Findings
    is_pending: tf.Tensor
    lacks_level: tf.Tensor  # No reading that was kept shows the mean brightness.
    noisiness: tf.Tensor  # The last layer's σ, over the image's standard deviation.
    is_simple: tf.Tensor  # Whether a second opinion may do better.
    freedom: tf.Tensor  # A sparse picture's free values for each reading; infinite for others.


@dataclasses.dataclass(frozen=True)
class Solver:
    """A network for a grey operator, which `colours` channels share, and its likelihood."""

    network: Network
    operator: Operator
    likelihood: Likelihood
    colours: int = 1
    consults: bool = False  # Whether simple scenes get a second opinion.
    tick: Callable[[], None] = lambda: None

    @classmethod
    def of(cls, network: Network, operator: Operator, likelihood: Likelihood) -> Solver:
        """It does the operator's set-up."""
        grey = likelihood.prepare(network.prepare(operator.grey))
        return cls(network, grey, likelihood, operator.layout.channels // grey.layout.channels)

    @property
    def is_scale_free(self) -> bool:
        return all(layer.denoiser.is_scale_free for layer in self.network.iterations)

    @property
    def most_reviews(self) -> int:
        return self.likelihood.most_reviews

    def readings(
        self, y: tf.Tensor, is_light: tf.Tensor, noise_sigma: tf.Tensor | None
    ) -> Readings:
        peak = tf.stop_gradient(tf.reduce_max(tf.where(tf.math.is_finite(y), tf.abs(y), 0), 1))
        y = y / tf.where(peak > 0, peak, 1)[:, None]
        told, parts = None, 2 if self.operator.is_complex else 1
        if noise_sigma is not None:
            told = tf.square(tf.math.divide_no_nan(noise_sigma, peak)) / parts
        return Readings(y, peak, is_light, self.likelihood.variance(y, peak, told))

    def first(self, readings: Readings) -> Attempt:
        return self._attempt(readings, self.likelihood.first_findings(readings.y), True)

    def again(self, readings: Readings, findings: Findings) -> Attempt:
        return self._attempt(readings, findings, False)

    def reconsidered(self, readings: Readings, old: Attempt) -> tuple[Attempt, tf.Tensor]:
        """A second opinion on one simple scene, and whether it is the better."""
        if not self.network.iterations[-1].has_white_noise:
            return self._sparsest(readings, old)
        solver = copy.replace(
            self, network=second_opinion.with_committee(self.network), consults=False
        )
        new = solver._attempt(readings, old.findings, False, reviews=False)
        return new, new.valid & second_opinion.is_better(new.noisiness, old.noisiness)

    def _sparsest(self, readings: Readings, old: Attempt) -> tuple[Attempt, tf.Tensor]:
        y, operator = self.likelihood.whitened(readings.y, self.operator, old.findings)
        sign = self.polarity_of(old.image / per_image(readings.peak))
        scale, y = per_image(sign * readings.peak), sign[:, None] * y
        image, freedom, is_better = sparse_scenes.sparsest(old.image / scale, y, operator)
        return old._replace(image=scale * image, freedom=freedom), is_better

    def _attempt(
        self, readings: Readings, findings: Findings, first: bool, reviews: bool = True
    ) -> Attempt:
        likelihood, network = self.likelihood, self.network
        is_usable = likelihood.is_usable(readings.y)
        raw = tf.where(is_usable[:, None], readings.y, 0)
        y, operator = likelihood.whitened(raw, self.operator, None if first else findings)
        unit = tf.stop_gradient(self._unit(y, operator, readings.peak))
        y = tf.math.divide_no_nan(y, unit[:, None])
        noise = None if readings.noise is None else tf.math.divide_no_nan(readings.noise, unit**2)

        state = network.unroll(y, operator, noise=noise, tick=self.tick)
        image = network.finish(state, y, operator)
        variance = network.iterations[0].expected_error(state, operator)
        if network.iterations[0].needs_factor and operator.degree == 1:
            exact, is_exact = exact_inverse(image, y, operator, readings.is_light)
            is_exact = per_image(is_exact if noise is None else is_exact & (noise == 0))
            image, variance = tf.where(is_exact, exact, image), tf.where(is_exact, TINY, variance)
        is_light = readings.is_light & self.is_light
        image, lacks_level = black_level.lifted(image, y, operator, is_light)
        # A run that explains y worse than a black image does has diverged.
        fits = energy(residual(y, operator, state.image)) <= MOST_MISFIT * energy(y)
        valid = is_usable & tf.math.is_finite(mean(image)) & (fits | (unit == 0))

        root = 1 / operator.degree
        estimate = tf.stop_gradient(
            tf.where(per_image(valid), per_image(unit**root) * state.image, 0)
        )
        revised, is_pending = findings, valid & False
        if reviews:
            revised, is_pending = likelihood.review(raw, self.operator, estimate, findings, first)
        is_simple = valid & self.consults
        if self.consults and network.iterations[-1].has_white_noise:
            is_simple &= second_opinion.is_wanted(image, variance)
        elif self.consults:
            is_simple &= is_light & ~lacks_level & sparse_scenes.is_wanted(image, y, operator)
        scale = per_image((unit * readings.peak) ** root)
        deviation = tf.stop_gradient(tf.abs(scale) * tf.sqrt(variance + TINY))
        return Attempt(
            scale * image,
            valid,
            deviation,
            findings,
            revised,
            is_pending & is_usable,
            lacks_level,
            state.sigma * tf.math.rsqrt(contrast(image) + TINY),
            is_simple,
            tf.fill(tf.shape(valid), np.inf),
        )

    @property
    def is_light(self) -> bool:
        """Whether the scene cannot be negative."""
        return self.likelihood.knows_polarity and not self.operator.layout.is_complex

    def polarity(self, level: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
        """−1 for an image whose mean `level` is plainly negative beside its root mean square."""
        return tf.where(self.is_light & (level < -NEGATIVE * size), -1.0, 1.0)

    def polarity_of(self, image: tf.Tensor) -> tf.Tensor:
        """Its size is taken from the mean magnitude: a few bright points would rule a square."""
        return self.polarity(mean(image), np.sqrt(np.pi / 2) * mean(tf.abs(image)))

    def _unit(self, y: tf.Tensor, operator: Operator, peak: tf.Tensor) -> tf.Tensor:
        """What counts as white: twice the image's root mean square, as the readings show it."""
        if operator.degree == 2:
            return tf.reduce_sum(tf.nn.relu(y), 1) / operator.energy / MID_LEVEL**2
        level, rest = split_level(y, flat_response(operator), operator)
        size = tf.sqrt(mean(level**2) + energy(rest) / operator.energy)
        sign = self.polarity(mean(level), size)
        if self.is_scale_free:
            return sign * size / MID_LEVEL
        # The paper's denoisers take an image in [0, 1] as it is.
        is_usual = (peak * size > USUAL_LEVELS[0]) & (peak * size < USUAL_LEVELS[1])
        return sign * tf.where(is_usual, tf.math.reciprocal_no_nan(peak), size / MID_LEVEL)
