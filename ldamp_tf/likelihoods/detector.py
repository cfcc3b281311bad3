"""A real detector: it has a background, drops or clips readings, and counts photons."""

import copy
import dataclasses
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.core.limits import MOST_MISSING
from ldamp_tf.core.remarks import Remark
from ldamp_tf.likelihoods import background, outliers
from ldamp_tf.likelihoods.base import Likelihood
from ldamp_tf.linalg import photographs
from ldamp_tf.linalg.batches import as_float, energy, mean
from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator, Selection
from ldamp_tf.operators.levels import flat_fit, flat_response, split_level

NOISES = ("auto", "gaussian", "poisson")
FORCED_DEGREES = {"auto": 0, "none": 0, "offset": 1, "drift": 4}
# The variance of a ±1 reading's noise, over that of each reading that it was made from.
NOISE_GAINS = {"signed": 1, "binary": 4, "differential": 2}
PROBES = 8
TRENDS = 2 * background.DEGREES  # Enough for both parts of complex readings.
UNEVEN = 3.0
EVEN_SIZES = 1.6  # Their root mean square: near 1 for random patterns, and over 2 for coarse ones.
# The first sign of a fault must be so many times stronger than those that follow it.
COARSE_MARGIN = 1.5  # In coarse patterns, one edge of a scene can pass for a slight fault.
CORNER_MARGIN = 4.0  # For a trend that is a pixel at the corner, where a denoiser is least sure.


class Faults(NamedTuple):
    kept: tf.Tensor  # [B, m], 0 or 1.
    tried: tf.Tensor  # [B, m]. No reading is set aside twice.
    trends: tf.Tensor  # [B, K], 0 or 1.
    excess: tf.Tensor  # [B, m]: see `Selection`.


@dataclasses.dataclass(frozen=True)
class Detector(Likelihood, name="detector"):
    """y = A x + a slow background + noise, but for a few readings. NaN marks a missing one.

    `readings` is their kind in the user's file, before they were turned into those of ±1 patterns.
    """

    noise: str = "auto"
    background: str = "auto"
    readings: str = "signed"

    most_reviews = 5

    def __post_init__(self) -> None:
        choices = {"noise": NOISES, "background": FORCED_DEGREES, "readings": NOISE_GAINS}
        for name, known in choices.items():
            if (given := getattr(self, name)) not in known:
                raise InputError(f"`{name}` is {given!r}; expected {', '.join(known)}")

    @property
    def knows_polarity(self) -> bool:
        return self.background != "none"

    def prepare(self, operator: Operator) -> Operator:
        white = signs([PROBES, *operator.image_shape], 1)
        of_scenes = operator.measure(photographs.scenes(white))
        sizes, pulls = (
            tf.sqrt(tf.reduce_mean(y**2, 0, True))
            for y in (of_scenes, operator.measure(outliers.pull(white)))
        )
        # So few probes give rough sizes, and one that came out too small would raise alarms.
        typical = tf.exp(tf.reduce_mean(tf.math.log(sizes + 1e-3 * tf.reduce_mean(sizes) + 1e-30)))
        sizes, flat = tf.maximum(sizes / typical, 1), flat_response(operator)
        found = background.scores(of_scenes, sizes**-2, self._trends(operator), flat)
        own = {
            "sizes": sizes,
            "pulls": tf.maximum(pulls / (tf.reduce_mean(pulls) + 1e-30), 0.1),
            "flat": flat,
            "tellable": as_float(background.tellable(found)),
        }
        return operator.with_arrays(operator.arrays | own)

    def is_usable(self, y: tf.Tensor) -> tf.Tensor:
        is_missing = as_float(tf.math.is_nan(y))
        return ~tf.reduce_any(tf.math.is_inf(y), 1) & (mean(is_missing) <= MOST_MISSING)

    def variance(self, y: tf.Tensor, peak: tf.Tensor, told: tf.Tensor | None) -> tf.Tensor | None:
        gain = NOISE_GAINS[self.readings]
        if told is not None or self.noise != "poisson":
            return None if told is None else gain * told
        # A ±1 reading is a difference of counts. The all-on one, the peak, holds all the light.
        y = _finite(y)
        is_count = tf.reduce_min(y, 1) > -0.01
        return tf.math.divide_no_nan(tf.where(is_count, mean(y), max(gain / 2, 1.0)), peak)

    def first_findings(self, y: tf.Tensor) -> Faults:
        nothing = tf.zeros_like(y)
        return Faults(1 + nothing, nothing, tf.zeros([tf.shape(y)[0], TRENDS]), nothing)

    def whitened(
        self, y: tf.Tensor, operator: Operator, findings: Faults | None
    ) -> tuple[tf.Tensor, Operator]:
        if findings is None:
            return _finite(y), operator
        selection = self._selection(operator, findings)
        return selection.select(_finite(y)), selection

    def review(
        self, y: tf.Tensor, operator: Operator, estimate: tf.Tensor, findings: Faults, first: bool
    ) -> tuple[Faults, tf.Tensor]:
        is_missing, rails = tf.math.is_nan(y), outliers.clipped(y)
        y, predicted, found = _finite(y), operator.measure(estimate), findings
        found = found._replace(kept=found.kept * as_float(~is_missing))
        if operator.is_film:  # The frames' own levels would pass for drift, or for spikes.
            return found, _differ(found, findings)
        found = found._replace(trends=self._shown(y, predicted, operator, found))
        if self.noise != "gaussian":
            # After news of that kind, the estimate is too far off to accuse any reading.
            is_calm = ~_differ(found, findings)[:, None]
            sifted = self._sifted(y, predicted, rails, operator, estimate, found, is_calm)
            found = sifted._replace(excess=self._uneven(y, predicted, sifted))
        return found, _differ(found, findings)

    def cleaned(self, y: np.ndarray, operator: Operator, findings: Faults) -> np.ndarray:
        if findings.kept.all() and not findings.trends.any():
            return y
        selection = self._selection(operator, Faults(*map(tf.constant, findings)))
        level = operator.measure(flat_fit(selection.select(y), selection))
        return (level + selection.select(y - level)).numpy()

    def summary(
        self, operator: Operator, findings: Faults, like: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        parts = 1 + operator.is_complex
        signs = {
            Remark.OFFSET: findings.trends[:, :parts],
            Remark.DRIFT: findings.trends[:, parts:],
            Remark.UNEVEN_NOISE: findings.excess,
        }
        kept = tf.reduce_min(tf.reshape(findings.kept, [-1, operator.samples, parts]), 2)
        return kept == 0, sum(tf.where(mean(sign) > 0, int(of), 0) for of, sign in signs.items())

    def _selection(self, operator: Operator, found: Faults) -> Selection:
        shapes = self._trends(operator)
        return Selection(
            operator, found.kept, shapes, found.trends[:, : shapes.shape[0]], found.excess
        )

    def _trends(self, operator: Operator) -> tf.Tensor:
        is_short = self.background in ("none", "offset")
        return background.trends(operator, 1 if is_short else background.DEGREES)

    def _shown(
        self, y: tf.Tensor, predicted: tf.Tensor, operator: Operator, found: Faults
    ) -> tf.Tensor:
        arrays, shapes = operator.arrays, self._trends(operator)
        is_tellable, count = arrays["tellable"] > 0, shapes.shape[0]
        forced = FORCED_DEGREES[self.background] * (1 + operator.is_complex)
        shown = (is_tellable & (tf.range(count) < forced)) | (found.trends[:, :count] > 0)
        # In a scanner's k-space, an offset is the true pixel at the origin.
        if self.background in ("auto", "drift") and not operator.layout.is_complex:
            margins = _trend_margins(operator, count)
            for values in (y, y - predicted):
                weights = found.kept / arrays["sizes"] ** 2
                scores = background.scores(values, weights, shapes, arrays["flat"])
                is_plain = shown | background.shown(scores / margins, is_tellable)
                shown |= tf.reduce_any(is_plain, 1, True) & background.shown(scores, is_tellable)
        return tf.pad(as_float(shown), [[0, 0], [0, TRENDS - count]])

    def _sifted(
        self,
        y: tf.Tensor,
        predicted: tf.Tensor,
        rails: tf.Tensor,
        operator: Operator,
        estimate: tf.Tensor,
        found: Faults,
        is_calm: tf.Tensor,
    ) -> Faults:
        kept, tried, active, excess = found
        arrays, selection = operator.arrays, self._selection(operator, found)
        misfit, flat = selection.detrend(y - predicted), selection.detrend(arrays["flat"] + 0 * y)

        def without_level(values: tf.Tensor) -> tf.Tensor:
            return (
                values - flat * mean(split_level(kept * values, kept * flat, operator)[0])[:, None]
            )

        rest = without_level(selection.detrend(y))
        sizes = arrays["sizes"] * tf.sqrt(1 + excess)
        pulls = tf.sign(rest) * operator.measure(outliers.pull(estimate)) / arrays["pulls"]
        signs_of_fault = (without_level(misfit) / sizes, rest / sizes, pulls)
        (off, is_off), (large, _), (lone, _) = (
            outliers.excess(values, kept) for values in signs_of_fault
        )
        # Where readings differ widely in size, each shows its own part of the denoiser's error.
        is_off &= (off > outliers.GROSS) | (_margin(operator) == 1)
        lone *= as_float(pulls > 0)
        is_plain = tf.reduce_any((tried > 0) | (large > 1) | (lone > _margin(operator)), 1, True)
        suspicion = tf.reduce_max([off, large, lone * as_float(is_plain)], 0)
        holds_level = arrays["flat"] ** 2 > energy(arrays["flat"]) / 2  # Nothing could replace it.
        is_open = (tried == 0) & (kept > 0) & ~holds_level
        suspicion *= as_float(is_open & is_calm)
        is_bad = outliers.convicted(suspicion, kept * rest, kept * misfit, estimate, operator)
        is_bad |= is_open & ((rails != 0) | (is_calm & is_off))
        # A clipped reading is a bound, which binds where the estimate falls short of it.
        is_good = tf.where(rails == 0, outliers.is_explained(rest, misfit), rails * misfit > 0)
        kept = tf.where(is_bad, 0.0, tf.where((tried > 0) & is_good, 1.0, kept))
        return Faults(kept, tf.maximum(tried, as_float(is_bad)), active, excess)

    def _uneven(self, y: tf.Tensor, predicted: tf.Tensor, found: Faults) -> tf.Tensor:
        """Where counts differ widely, the brighter readings are the noisier."""
        shares = tf.math.divide_no_nan(predicted, mean(predicted)[:, None])
        is_bright = as_float(shares > UNEVEN) * found.kept
        is_uneven = (mean(is_bright) > 0.01) & (tf.reduce_min(y, 1) > -0.05)
        if self.noise == "auto":
            misfits = found.kept * (y - predicted) ** 2
            is_uneven &= mean(is_bright * misfits) > UNEVEN * mean(is_bright) * mean(misfits)
        is_new = is_uneven & (mean(found.excess) == 0)
        return tf.where(is_new[:, None], tf.nn.relu(shares - 1), found.excess)


def _margin(operator: Operator) -> tf.Tensor:
    return tf.where(
        tf.reduce_mean(operator.arrays["sizes"] ** 2) < EVEN_SIZES**2, 1.0, COARSE_MARGIN
    )


def _trend_margins(operator: Operator, count: int) -> tf.Tensor:
    """In k-space all trends are corner pixels. So is the offset, under most of Hadamard's rows."""
    margin = _margin(operator)
    is_mostly_seen = (margin > 1) & (2 * operator.equations > operator.pixels)
    is_corner = (tf.range(count) == 0) & is_mostly_seen | operator.is_kspace
    return tf.where(is_corner, CORNER_MARGIN, margin)


def _differ(one: Faults, other: Faults) -> tf.Tensor:
    return tf.reduce_any([tf.reduce_any(a != b, 1) for a, b in zip(one, other, strict=True)], 0)


def _finite(y: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.math.is_nan(y), 0.0, y)


def with_settings(
    operator: Operator, known: Likelihood | None, noise: str, background: str
) -> Operator:
    """The operator with the likelihood `known`, and with those settings that are not auto."""
    given = {"noise": noise, "background": background}
    given = {name: value for name, value in given.items() if value != "auto"}
    if given and hasattr(own := known or Detector(), "background"):
        known = copy.replace(own, **given)
    return operator if known is operator.detector else operator.replace(detector=known)
