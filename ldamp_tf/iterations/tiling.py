"""One number for each block and channel of a block camera, and the images that go with those."""

from collections.abc import Callable

import tensorflow as tf

from ldamp_tf.denoisers.base import box_blur
from ldamp_tf.linalg.batches import as_float, mean, per_image
from ldamp_tf.operators import Blocks, Operator


def _by_channel(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    """Lifts a function of a grey camera and its tensors to all channels, which lie last."""

    def lifted(operator: Operator, *tensors: tf.Tensor) -> tf.Tensor:
        own = operator.cameras
        parts = (tf.split(tensor, len(own), -1) for tensor in tensors)
        return tf.concat(list(map(function, own, *parts, strict=True)), -1)

    return lifted


@_by_channel
def block_means(camera: Blocks, images: tf.Tensor) -> tf.Tensor:
    """[B,H,W,C] → [B, blocks, C]."""
    return camera.sums(images) / camera.sizes


@_by_channel
def spread(camera: Blocks, values: tf.Tensor) -> tf.Tensor:
    """[B, blocks, C] → [B,H,W,C], and zero where no block lies."""
    return camera.spread(values)


@_by_channel
def covered(camera: Blocks) -> tf.Tensor:
    return spread(camera, tf.ones([1, camera.y_shape[0], 1]))


@_by_channel
def levels(camera: Blocks, y: tf.Tensor, flat_response: tf.Tensor) -> tf.Tensor:
    """The image of even blocks that explains y best."""
    response = tf.reshape(flat_response, [-1, *camera.y_shape])
    floor = 1e-4 * camera.energy / as_float(camera.y_shape[0])
    fits = tf.reduce_sum(tf.reshape(y, [-1, *camera.y_shape]) * response, -1, keepdims=True)
    return spread(camera, fits / (tf.reduce_sum(response**2, -1, keepdims=True) + floor))


@_by_channel
def measured_share(camera: Blocks) -> tf.Tensor:
    """δ for each block; those on the image's edge have fewer pixels to share the readings."""
    eigenvalues = tf.reshape(camera.spectrum.eigenvalues, [4, -1])
    ranks = tf.reduce_sum(eigenvalues / (eigenvalues + camera.least_ridge), 1, keepdims=True)
    share = tf.matmul(camera.arrays["edges"], ranks, transpose_a=True) / camera.sizes
    return tf.clip_by_value(share, 1e-4, 1)


@_by_channel
def noise_gain(camera: Blocks) -> tf.Tensor:
    """How much of the measurements' noise variance reaches each measured direction of the image."""
    eigenvalues = tf.reshape(camera.spectrum.eigenvalues, [4, -1])[:1]
    kept = as_float(eigenvalues > 0)
    return tf.reduce_sum(kept / (eigenvalues + camera.least_ridge), 1) / tf.reduce_sum(kept)


@_by_channel
def fill_gaps(camera: Blocks, images: tf.Tensor) -> tf.Tensor:
    """Paints missing blocks with the level of what was measured nearby."""
    seen = covered(camera)

    def filled() -> tf.Tensor:
        overall = per_image(mean(images * seen) / mean(seen))
        weight, total = (
            box_blur(box_blur(part, camera.side), camera.side)
            for part in (seen, seen * (images - overall))
        )
        return seen * images + (1 - seen) * (overall + total / (weight + 1e-3))

    return tf.ensure_shape(tf.cond(tf.reduce_all(seen > 0), lambda: images, filled), images.shape)
