"""One number for each block and channel of a block camera, and the images that go with those."""

from collections.abc import Callable

import tensorflow as tf

from ldamp_tf.denoisers.base import box_blur
from ldamp_tf.iterations.base import each, mean, real
from ldamp_tf.iterations.linear import least_ridge
from ldamp_tf.operators import Blocks, Operator, PerChannel


def cameras(operator: Operator) -> list[Operator]:
    return operator.channels if isinstance(operator, PerChannel) else [operator]


def is_tiled(operator: Operator) -> bool:
    return isinstance(cameras(operator)[0], Blocks)


def _by_channel(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    """Lifts a function of a grey camera and its tensors to all channels, which lie last."""

    def lifted(operator: Operator, *tensors: tf.Tensor) -> tf.Tensor:
        own = cameras(operator)
        parts = (tf.split(tensor, len(own), -1) for tensor in tensors)
        return tf.concat(list(map(function, own, *parts, strict=True)), -1)

    return lifted


@_by_channel
def block_means(camera: Blocks, images: tf.Tensor) -> tf.Tensor:
    """[B,H,W,C] → [B, blocks, C]."""
    return camera.sums(images) / _sizes(camera)


@_by_channel
def spread(camera: Blocks, values: tf.Tensor) -> tf.Tensor:
    """[B, blocks, C] → [B,H,W,C], and zero where no block lies."""
    return camera.spread(values)


@_by_channel
def covered(camera: Blocks) -> tf.Tensor:
    return spread(camera, tf.ones([1, camera.y_shape[0], 1]))


@_by_channel
def greys(camera: Blocks, y: tf.Tensor, white_response: tf.Tensor) -> tf.Tensor:
    """The image of even blocks that explains y best."""
    response = tf.reshape(white_response, camera.y_shape)
    floor = 1e-4 * camera.energy / real(camera.y_shape[0])
    fits = tf.reduce_sum(tf.reshape(y, [-1, *camera.y_shape]) * response, -1, keepdims=True)
    return spread(camera, fits / (tf.reduce_sum(response**2, -1, keepdims=True) + floor))


@_by_channel
def measured_share(camera: Blocks) -> tf.Tensor:
    """δ for each block; those on the image's edge have fewer pixels to share the readings."""
    eigenvalues = tf.reshape(camera.spectrum.eigenvalues, [4, -1])
    ranks = tf.reduce_sum(eigenvalues / (eigenvalues + least_ridge(camera)), 1, keepdims=True)
    share = tf.matmul(camera.arrays["edges"], ranks, transpose_a=True) / _sizes(camera)
    return tf.clip_by_value(share, 1e-4, 1)


@_by_channel
def noise_gain(camera: Blocks) -> tf.Tensor:
    """How much of the measurements' noise variance reaches each measured direction of the image."""
    eigenvalues = tf.reshape(camera.spectrum.eigenvalues, [4, -1])[:1]
    kept = real(eigenvalues > 0)
    return tf.reduce_sum(kept / (eigenvalues + least_ridge(camera)), 1) / tf.reduce_sum(kept)


@_by_channel
def fill_gaps(camera: Blocks, images: tf.Tensor) -> tf.Tensor:
    """Paints missing blocks with the grey of what was measured nearby."""
    seen = covered(camera)

    def filled() -> tf.Tensor:
        overall = each(mean(images * seen) / mean(seen))
        weight, total = (
            box_blur(box_blur(part, camera.side), camera.side)
            for part in (seen, seen * (images - overall))
        )
        return seen * images + (1 - seen) * (overall + total / (weight + 1e-3))

    return tf.ensure_shape(tf.cond(tf.reduce_all(seen > 0), lambda: images, filled), images.shape)


def _sizes(camera: Blocks) -> tf.Tensor:
    return camera.sums(tf.ones([1, *camera.image_shape]))
