"""A camera's frames [B,H,W,C], whose noise has a variance of a · light + b."""

import dataclasses
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.likelihoods import outliers
from ldamp_tf.likelihoods.base import Likelihood
from ldamp_tf.likelihoods.detector import Detector
from ldamp_tf.linalg import photographs
from ldamp_tf.linalg.batches import as_float, mean, per_image
from ldamp_tf.operators import Convolution, Operator

FITS = 30
LEAST_NOISE = 1e-8  # Of the frame's mean square.
LEAST_SHARE = 0.05  # Of the mean variance, in the darkest pixel.
MOST_SLOPE = 3.0  # Above 1, a dark level hides part of the light's range.
HOT = 8.0  # In standard deviations.
SLOPES = {"gaussian": 0.0, "poisson": 1.0}


class Noise(NamedTuple):
    """Each is [B,1,1,C]. A pixel that has twice the mean `light` has 1 + `slope` times `level`."""

    level: tf.Tensor
    slope: tf.Tensor
    light: tf.Tensor

    def variance(self, frames: tf.Tensor) -> tf.Tensor:
        shares = 1 + self.slope * (tf.math.divide_no_nan(frames, self.light) - 1)
        return self.level * tf.maximum(shares, LEAST_SHARE)


@dataclasses.dataclass(frozen=True)
class Sensor(Likelihood, name="sensor"):
    """It only marks the missing, saturated and hot pixels. `Deconvolution` learns all the rest."""

    noise: str = "auto"
    background: str = "auto"

    def __post_init__(self) -> None:
        if Detector(self.noise, self.background).background == "drift":
            raise InputError("a photograph has no order in time; drop `background=drift`")

    def is_usable(self, y: tf.Tensor) -> tf.Tensor:
        return Detector().is_usable(y)

    def whitened(
        self, y: tf.Tensor, operator: Convolution, _: object
    ) -> tuple[tf.Tensor, Operator]:
        is_read = tf.math.is_finite(y) & (outliers.clipped(y) <= 0)
        frames, kept = map(operator.as_frames, (tf.where(is_read, y, 0), as_float(is_read)))
        kept *= as_float(~_is_hot(_filled(frames, kept)))
        own = {"kept": tf.reshape(kept, tf.shape(y))}
        own["has_offset"] = as_float(self.background != "none")
        if self.noise in SLOPES:
            own["slope"] = tf.constant(SLOPES[self.noise])
        filled = tf.reshape(_filled(frames, kept), tf.shape(y))
        return filled, operator.with_arrays(operator.arrays | own)


def estimated(frames: tf.Tensor, response: tf.Tensor) -> tuple[Noise, tf.Tensor]:
    """The noise, and the scene's variance [B,1,1,C], for a blur of this power `response` [C,H,W].

    The periodogram is fitted as variance · response · a photograph's spectrum + level.
    """
    height, width = frames.shape[1:3]
    taper = np.outer(*(np.hanning(side + 2)[1:-1] for side in (height, width)))[..., None]
    window = (taper / np.sqrt(np.mean(taper**2))).astype(np.float32)
    light = _average(window**2 * frames)
    planes = tf.cast(tf.transpose(window * (frames - light), [0, 3, 1, 2]), tf.complex64)
    seen = tf.transpose(tf.abs(tf.signal.fft2d(planes)) ** 2 / (height * width), [0, 2, 3, 1])
    shape = tf.transpose(response * photographs.power(height, width), [1, 2, 0])
    floor = LEAST_NOISE * per_image(mean(frames**2)) + 1e-20

    def refit(contrast: tf.Tensor, level: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        expected = contrast * shape + level
        factors = (
            _average(part * (seen / expected)) / _average(part)
            for part in (shape / expected, level / expected)
        )
        return contrast * next(factors) + floor, tf.maximum(level * next(factors), floor)

    first = _average(seen) / _average(shape) + floor, 0.01 * _average(seen) + floor
    contrast, level = tf.while_loop(lambda *_: True, refit, first, maximum_iterations=FITS)

    gains = tf.transpose(level / (contrast * shape + level), [0, 3, 1, 2])
    grain = photographs.filtered(window * (frames - light), gains) ** 2
    shares = tf.math.divide_no_nan(_nearby(frames, 5), light) - 1
    growth = tf.math.divide_no_nan(_average(grain * shares), _average(grain))
    slope = tf.clip_by_value(growth / (_average((window * shares) ** 2) + 1e-6), 0, MOST_SLOPE)
    return tf.nest.map_structure(tf.stop_gradient, (Noise(level, slope, light), contrast))


def _average(frames: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(frames, [-3, -2], keepdims=True)


def _nearby(frames: tf.Tensor, side: int) -> tf.Tensor:
    return tf.nn.avg_pool2d(tf.nn.avg_pool2d(frames, (side, 1), 1, "SAME"), (1, side), 1, "SAME")


def _filled(frames: tf.Tensor, kept: tf.Tensor) -> tf.Tensor:
    """With the mean of the nearest pixels that are `kept` in the place of each other one."""
    guess = _average(kept * frames) / (_average(kept) + 1e-9)
    for side in (15, 3):
        guess = (_nearby(kept * frames, side) + 1e-4 * guess) / (_nearby(kept, side) + 1e-4)
    return tf.where(kept > 0, frames, guess)


def _is_hot(frames: tf.Tensor) -> tf.Tensor:
    """Far above its brightest neighbour, for the grain of the frame and for the light near it."""
    height, width = frames.shape[1:3]
    padded = tf.pad(frames, [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
    shifts = [(i, j) for i in range(3) for j in range(3) if (i, j) != (1, 1)]
    near = tf.stack([padded[:, i : i + height, j : j + width] for i, j in shifts])
    top, spread = tf.reduce_max(near, 0), tf.math.reduce_std(near, 0)
    return frames - top > HOT * (spread + tf.sqrt(_average(spread**2)))


Convolution.detector = Sensor()
