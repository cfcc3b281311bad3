"""Random instruments of each kind, and measurement noise."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.operators.base import Operator
from ldamp_tf.operators.blocks import Blocks
from ldamp_tf.operators.colour import Colour, per_channel
from ldamp_tf.operators.diffraction import CodedDiffraction
from ldamp_tf.operators.fourier import Fourier, paired_draws, radii
from ldamp_tf.operators.hadamard import Hadamard, coarse_to_fine
from ldamp_tf.operators.matrix import Matrix

BLOCK = 33
Shape = tuple[int, int]


def random_operator(
    kind: str, shape: Sequence[int], rate: float, seed: int | tf.Tensor = 0
) -> Operator:
    """`rate` is m/n, a complex measurement counting once. A shape [H,W,3] makes it colour."""
    limits.check_rate(rate)
    limits.check_image(shape[:2], "shape")
    if kind not in KINDS:
        raise InputError(f"operator is {kind!r}; expected one of {', '.join(KINDS)}")

    def draw(channel: int) -> Operator:
        return KINDS[kind]((shape[0], shape[1]), rate, tf.stack([tf.cast(seed, tf.int64), channel]))

    if tuple(shape[2:]) != (3,):
        return draw(1)
    return (
        Colour(draw(1)) if kind in ("fourier", "hadamard") else per_channel([*map(draw, range(3))])
    )


def simulate(
    operator: Operator, image: np.ndarray, snr_db: float | None = None, seed: int = 0
) -> np.ndarray:
    """The y of one image, in the form that `recover` takes."""
    planes = np.stack([image.real, image.imag], -1) if operator.image_shape[2] == 2 else image
    if (*planes.shape, 1)[:3] != operator.image_shape:
        raise InputError(
            f"the image is {image.shape}, but the operator takes {operator.image_shape}"
        )
    rows = operator.measure(planes.astype(np.float32).reshape(1, *operator.image_shape)).numpy()
    y = (rows.view(np.complex64) if operator.is_complex else rows).reshape(operator.y_shape)
    return y if snr_db is None else _add_noise(y, snr_db, seed)


def _add_noise(y: np.ndarray, snr_db: float, seed: int) -> np.ndarray:
    """Adds white Gaussian noise, so that 10 log₁₀(‖y‖² / ‖noise‖²) is `snr_db`."""
    if not math.isfinite(snr_db):
        raise InputError(f"snr_db is {snr_db}; expected a finite number of decibels")
    real, imaginary = np.random.default_rng([seed, 1]).standard_normal((2, *y.shape))
    noise = real + 1j * imaginary if np.iscomplexobj(y) else real
    size = np.linalg.norm(y) / np.linalg.norm(noise) * 10 ** (-snr_db / 20)
    return (y + size * noise).astype(y.dtype)


def _count(shape: Shape, rate: float) -> int:
    return max(1, round(rate * math.prod(shape)))


def _gaussian(shape: Shape, rate: float, key: tf.Tensor) -> Operator:
    limits.check_gaussian(shape, rate)
    rows = _count(shape, rate)
    return Matrix(tf.random.stateless_normal([rows, math.prod(shape)], key, 0, rows**-0.5), shape)


def _coded_diffraction(shape: Shape, rate: float, key: tf.Tensor) -> Operator:
    turns, draws = tf.unstack(tf.random.stateless_uniform([2, *shape], key))
    samples = tf.sort(tf.argsort(tf.reshape(draws, [-1]))[: _count(shape, rate)])
    return CodedDiffraction(tf.exp(tf.complex(0.0, 2 * np.pi * turns)), samples)


def _fourier(shape: Shape, rate: float, key: tf.Tensor) -> Operator:
    """Denser towards low frequencies, and conjugate-symmetric so that the data are Hermitian."""
    return lowest_frequencies(paired_draws(shape, key) * radii(shape) ** 3, _count(shape, rate))


def lowest_frequencies(ranks: tf.Tensor, count: int | tf.Tensor) -> Fourier:
    """Samples a real image at the `count` frequencies of lowest rank, and any that tie."""
    last = tf.sort(tf.reshape(ranks, [-1]))[count - 1]
    return Fourier(tf.cast(ranks <= last, tf.float32), real=True)


def _blocks(shape: Shape, rate: float, key: tf.Tensor) -> Operator:
    draws = tf.random.stateless_normal([BLOCK**2, _count((BLOCK, BLOCK), rate)], key)
    return Blocks(tf.transpose(tf.linalg.qr(draws).q), shape)


def _hadamard(shape: Shape, rate: float, key: tf.Tensor) -> Operator:
    return Hadamard(coarse_to_fine(shape)[: _count(shape, rate)], shape)


KINDS: dict[str, Callable[[Shape, float, tf.Tensor], Operator]] = {
    "cdp": _coded_diffraction,
    "gaussian": _gaussian,
    "fourier": _fourier,
    "block": _blocks,
    "hadamard": _hadamard,
}
