"""Uneven noise levels, like those that a block camera's recovery hands to the denoiser."""

from keras import ops

from ldamp_tf.denoisers.base import Tensor

UNEVEN_SHARE = 0.25
LEAST_SIDE, USUAL_SIDE = 16, 33
DETAIL_FLOOR = 0.01
JITTER = 0.25


def block_factors(images: Tensor, noise: Tensor) -> Tensor:
    """A factor on σ for each pixel: mostly all one, or else higher in the busier blocks.

    `noise` is unit Gaussian, of the images' shape, and decides all that is random.
    """
    uniform = (1 + ops.erf(noise[:, 0, 0, :] / 2**0.5)) / 2
    chance, size, slope, *shifts = (ops.mod(uniform * 16**digit, 1) for digit in range(5))
    side = ops.cast(ops.where(size < 0.25, LEAST_SIDE, USUAL_SIDE), "float32")
    rows, columns = (
        ops.one_hot(
            ops.cast(ops.arange(length, dtype="float32") / side + shift, "int32"),
            length // LEAST_SIDE + 2,
        )
        for length, shift in zip(images.shape[1:3], shifts, strict=True)
    )

    def sums(values: Tensor) -> Tensor:
        return ops.einsum("bhi,bhw,bwj->bij", rows, values[..., 0], columns)

    squares = sum(ops.square(images - ops.roll(images, 1, axis)) for axis in (1, 2))
    counts = sums(ops.ones_like(images)) + 1e-6
    detail = ops.sqrt(sums(squares) / counts) + DETAIL_FLOOR
    jitter = JITTER * sums(noise) / ops.sqrt(counts)
    logs = (0.2 + 0.9 * slope[..., None]) * ops.log(detail) + jitter
    logs = ops.einsum("bhi,bij,bwj->bhw", rows, logs, columns)
    logs -= ops.mean(logs, (1, 2), keepdims=True)
    return ops.exp(ops.where(chance[..., None] < UNEVEN_SHARE, logs, 0))[..., None]
