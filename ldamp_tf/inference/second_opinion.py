"""Which scenes are recovered again, by a committee of priors and until that has converged.

Photographs gain little from it, and are spared its cost.
"""

import tensorflow as tf

from ldamp_tf.denoisers import Committee
from ldamp_tf.iterations.network import Converging, Network
from ldamp_tf.linalg.batches import as_float, contrast, mean, per_image

MOST_LAYERS = 100
FLAT_STEP = 0.25  # Of the mean step between neighbours.
NARROW = 0.4  # Of the image's standard deviation.
BARELY_BEGUN = 0.35  # The error's variance over the image's.
SPIKY = 15.0  # In kurtosis, of which noise has 3.
EXACT = 1e-9
SAMPLED = 1024
LEAST_GAIN, MOST_NOISINESS = 0.9, 2.0


def suits(network: Network) -> bool:
    """The committee needs a denoiser that works at any level of noise."""
    last = network.iterations[-1]
    return last.denoiser.predicts_variance and last.denoiser.is_scale_free and not last.is_verbatim


def with_committee(network: Network) -> Network:
    last = network.iterations[-1]
    # A mean over layers would lag behind an error that falls geometrically.
    return Converging(
        [type(last)(Committee(last.denoiser), {"averaging": MOST_LAYERS})], MOST_LAYERS
    )


def is_wanted(image: tf.Tensor, variance: tf.Tensor) -> tf.Tensor:
    """[B]: the image is mostly flat, mostly one grey level, spiky, or barely found yet."""
    spread, error = contrast(image), mean(variance)
    steps = sum(map(tf.abs, tf.image.image_gradients(image)))
    is_flat = mean(as_float(steps < FLAT_STEP * per_image(mean(steps)))) > 0.5
    pixels = tf.reshape(image, [tf.shape(image)[0], -1])
    sample = pixels[:, :: tf.shape(pixels)[1] // SAMPLED // 2 * 2 + 1]
    ranked = tf.sort(tf.ensure_shape(sample, [None, None]))
    half = (tf.shape(ranked)[1] + 1) // 2
    is_narrow = tf.reduce_min(ranked[:, -half:] - ranked[:, :half], 1) ** 2 < NARROW**2 * spread
    is_spiky = mean((image - per_image(mean(image))) ** 4) > SPIKY * spread**2
    return (is_flat | is_narrow | is_spiky | (error > BARELY_BEGUN * spread)) & (error > EXACT)


def is_better(noisiness: tf.Tensor, before: tf.Tensor) -> tf.Tensor:
    """A small gain could be chance, as it is on readings that no picture explains."""
    return noisiness < tf.minimum(LEAST_GAIN * before, MOST_NOISINESS)
