"""`ldamp_tf.iterations.ADMM` for diagonal instruments, one for each image of a batch.

The library's operators need TensorFlow. A test holds this to the library's answer.
Nothing here is updated in place, since PyTorch would lose its gradient.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from keras import ops

from ldamp_tf.core.annealing import Annealing
from ldamp_tf.denoisers.base import Denoiser, Tensor, box_blur
from trainers.pretraining.gains import COLUMNS, ROWS, WALSH

DEPTH = 12
TINY = 1e-12


class Diagonal(NamedTuple):
    """A x = Tᵀ(gains · T x). T is Fourier's in the first `fourier` images, and then Walsh's."""

    gains: Tensor
    fourier: int
    is_kspace: Tensor

    def filtered(self, images: Tensor, gains: Tensor) -> Tensor:
        first, rest = ops.split(images[..., 0], [self.fourier])
        first_gains, rest_gains = ops.split(gains[..., 0], [self.fourier])
        walsh = ops.convert_to_tensor(WALSH)  # It is its own inverse.
        rest = walsh @ (rest_gains * (walsh @ rest @ walsh)) @ walsh
        return ops.concatenate([_fourier_filtered(first, first_gains), rest])[..., None]

    def measure(self, images: Tensor) -> Tensor:
        return self.filtered(images, self.gains)

    def least_squares(self, y: Tensor, ridge: Tensor = 0.0) -> Tensor:
        return self.filtered(y, self.gains / (self.gains**2 + ridge + self.least_ridge))

    @property
    def least_ridge(self) -> Tensor:
        return 1e-4 * mean(self.gains**2) / mean(ops.sign(self.gains))


class Unrolled(NamedTuple):
    answer: Tensor
    images: Tensor  # This and the next have the layers first.
    variances: Tensor
    noise: Tensor


def admm(
    denoiser: Denoiser, y: Tensor, operator: Diagonal, told: Tensor, probe: Tensor, signed: Tensor
) -> Unrolled:
    """`told` is the noise's variance, or negative where unknown. `probe` is unit white noise."""
    own, powers = Annealing(), operator.gains**2
    flat, known = mean(y) + 0 * y, ops.maximum(told, 0)
    ridge = known * mean(powers) / (mean(ops.square(y - flat)) + TINY)
    smooth = _weighted_fit(flat, y, operator, _photographic, ridge)
    fitted = ops.where(operator.is_kspace, flat + operator.least_squares(y - flat, ridge), smooth)
    contrast = ops.sqrt(mean(ops.square(fitted - mean(fitted))) + TINY)
    counted = ops.cast(powers > 100 * operator.least_ridge, "float32")
    eigenvalue = ops.exp(mean(counted * ops.log(powers + TINY)) / mean(counted))
    white = _detail(operator.least_squares(probe))
    noise_gain = ops.maximum(_quiet(white), mean(white) / 4)

    def layer(state: tuple[Tensor, ...], index: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
        fitted, dual, last_sigma, noise, average, *_ = state
        cooled = own.first_sigma * (own.last_sigma / own.first_sigma) ** (index / (DEPTH - 1))
        sigma = ops.sqrt((cooled * contrast) ** 2 + own.noise_floor * noise / eigenvalue)

        def gain(noise: Tensor) -> Tensor:
            return 1 / (1 + own.noise_damping * noise / (eigenvalue * sigma**2))

        def mirrored(images: Tensor) -> Tensor:
            for axis in (1, 2):
                images = ops.where(index // axis % 2 == 1, ops.flip(images, axis), images)
            return images

        dual = dual * (sigma / last_sigma) ** 2
        boost = own.sharpening * gain(noise) * (dual - box_blur(dual, 3))
        noisy = fitted + dual + ops.where(operator.is_kspace, boost, 0)
        image, variance = map(mirrored, denoiser.posterior(mirrored(noisy), sigma))
        is_near = image > -own.black_margin * ops.sqrt(mean(variance))
        image = ops.where(is_near & ~signed, ops.relu(image), image)

        misfit = operator.least_squares(y - operator.measure(image))
        found = ops.minimum(2.5 * _quiet(_detail(misfit)), _quiet(_detail(image + misfit)))
        found = found / noise_gain
        found = found + ops.where(index > 1, own.noise_memory, 0) * (noise - found)
        noise = ops.where(told < 0, found, told)

        relaxed = image + (own.relaxation - 1) * gain(noise) * (image - fitted)
        start = relaxed - dual
        fitted = start + operator.least_squares(y - operator.measure(start), noise / sigma**2)
        average = average + ops.minimum(own.averaging / (index + 1), 1) * (image - average)
        return (fitted, dual + fitted - relaxed, sigma, noise, average), (image, variance)

    first = (fitted, 0 * fitted, contrast, known, fitted)
    state, (images, variances) = _scan(layer, first)
    *_, noise, average = state
    error = mean(variances[-1]) + TINY
    weights = variances[-1] / error + own.least_weight
    answer = _weighted_fit(average, y, operator, lambda move: weights * move, noise / error)
    return Unrolled(answer, images, variances, noise)


def mean(images: Tensor) -> Tensor:
    return ops.mean(images, (1, 2, 3), keepdims=True)


def _scan(layer: Callable[..., Tensor], state: tuple[Tensor, ...]) -> Tensor:
    """Keras's own scan, on TensorFlow, gathers only outputs that are shaped like the state."""

    def step(state: tuple[Tensor, ...], index: Tensor) -> Tensor:
        after, (image, variance) = layer(state, index)
        return after, (image, variance, *after[2:])

    state, outputs = ops.scan(step, state, ops.arange(DEPTH, dtype="float32"))
    return state, outputs[:2]


def _weighted_fit(
    images: Tensor,
    y: Tensor,
    operator: Diagonal,
    covariance: Callable[[Tensor], Tensor],
    ridge: Tensor,
) -> Tensor:
    residual = direction = operator.measure(operator.least_squares(y - operator.measure(images)))
    for _ in range(Annealing.solver_steps):
        move = covariance(operator.measure(direction))
        product = operator.measure(move) + (ridge + operator.least_ridge) * direction
        length = mean(residual**2) / (mean(direction * product) + 1e-16)
        left = residual - length * product
        direction = left + direction * mean(left**2) / (mean(residual**2) + 1e-16)
        images, residual = images + length * move, left
    return images + operator.least_squares(residual, ridge)


def _fourier_filtered(planes: Tensor, gains: Tensor) -> Tensor:
    real, imaginary = ops.fft2((planes, ops.zeros_like(planes)))
    return ops.ifft2((gains * real, gains * imaginary))[0]


def _photographic(images: Tensor) -> Tensor:
    power = (0.05**2 + sum(np.square(np.sin(np.pi * f) / np.pi) for f in (ROWS, COLUMNS))) ** -1.5
    gains = ops.convert_to_tensor(power / power.mean(), "float32")
    return _fourier_filtered(images[..., 0], gains)[..., None]


def _detail(images: Tensor) -> Tensor:
    below = ops.concatenate([images[:, 1:], images[:, -1:]], 1)
    beside = ops.concatenate([images[:, :, 1:], images[:, :, -1:]], 2)
    return ops.average_pool(ops.square(below - images) + ops.square(beside - images), 8, 8)


def _quiet(cells: Tensor) -> Tensor:
    ranked = ops.sort(ops.reshape(cells, [cells.shape[0], -1, 1, 1]), 1)
    return ranked[:, ranked.shape[1] // 20, None]
