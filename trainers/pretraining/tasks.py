"""The two tasks, as Keras models from the places of patches to a loss for each."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from ldamp_tf.denoisers.base import Denoiser, Tensor
from trainers.data.uneven_noise import block_factors
from trainers.image.denoiser_losses import log_error, variance_loss
from trainers.pretraining import gains, unrolled
from trainers.pretraining.pool import SIDE, Pool
from trainers.pretraining.unrolled import mean

FAMILIES = ("photo", "cells", "head", "phantom", "dead_leaves", "text", "chart", "points")


class Task(keras.Model):
    side: ClassVar[int]
    shares: ClassVar[Mapping[str, float]]  # Of each family of images, in percent.

    def __init__(self, denoiser: Denoiser, pool: Pool) -> None:
        super().__init__()
        self.denoiser, self.seeds = denoiser, keras.random.SeedGenerator(0)
        self.pixels = self.constant(pool.pixels)
        self.built = True

    def compute_loss(self, x: Tensor, y: None, y_pred: Tensor, *_: Any, **__: Any) -> Tensor:
        return ops.mean(y_pred)

    def constant(self, values: np.ndarray) -> keras.Variable:
        fixed = {"trainable": False, "autocast": False}
        return self.add_weight(values.shape, lambda *_, **__: values, "float16", **fixed)

    def patches(self, cuts: Tensor) -> Tensor:
        start, down, across = (cuts[:, column, None, None] for column in range(3))
        steps = ops.arange(self.side, dtype="int32")
        places = start + down * steps[:, None] + across * steps
        return ops.cast(ops.take(self.pixels, places), "float32")[..., None]

    def normal(self, shape: tuple[int, ...]) -> Tensor:
        return keras.random.normal(shape, seed=self.seeds)


class WhiteNoise(Task):
    """Denoising at a known σ, which is log-normal around the levels that recoveries end at."""

    side = 96
    shares: ClassVar = dict(zip(FAMILIES, (87, 2, 1, 1, 6, 1, 1, 1), strict=True))
    USUAL_SIGMA, SPREAD = 0.075, 1.1
    LEAST_SIGMA = 2 / 255  # Far below it the gates saturate, and the gradients explode.
    FLOOR = 0.03  # In σ². Blank patches would rule a logarithmic loss.

    def call(self, cuts: Tensor) -> Tensor:
        clean, count = self.patches(cuts), cuts.shape[0]
        level = self.USUAL_SIGMA * ops.exp(self.SPREAD * self.normal((count, 1, 1, 1)))
        level = ops.maximum(level, self.LEAST_SIGMA)
        sigma = level * block_factors(clean, self.normal(clean.shape))
        image, variance = self.denoiser.posterior(clean + sigma * self.normal(clean.shape), sigma)
        loss = log_error(image / level, clean / level, self.FLOOR)
        return loss + variance_loss(variance / level**2, ops.square((image - clean) / level))


class ThroughADMM(Task):
    """Whole recoveries, from k-space, blurs and Hadamard patterns, with and without noise."""

    side = SIDE
    shares: ClassVar = dict(zip(FAMILIES, (46, 4, 26, 10, 5, 3, 4, 2), strict=True))
    INSTRUMENTS = 1024  # Of each kind.
    HADAMARD_SHARE, BLUR_SHARE = 0.25, 0.15  # The second is a share of the rest.
    NOISY_SHARE, TOLD_SHARE, SIGNED_SHARE = 0.4, 0.35, 0.1
    NOISE_LEVELS = (0.01, 1.0)  # In units of the image's standard deviation.
    FLOOR = 2e-5
    EARLY_WEIGHT, NOISE_WEIGHT = 0.1, 0.01

    def __init__(self, denoiser: Denoiser, pool: Pool) -> None:
        super().__init__(denoiser, pool)
        rng, kinds = np.random.default_rng(0), (gains.kspace_mask, gains.blur, gains.hadamard_order)
        drawn = [draw(rng) for draw in kinds for _ in range(self.INSTRUMENTS)]
        self.gains = self.constant(np.array(drawn, np.float16)[..., None])

    def call(self, cuts: Tensor) -> Tensor:
        clean, count = self.patches(cuts), cuts.shape[0]
        choice, blurred, noisy, level, telling, sign, turn = ops.unstack(
            keras.random.uniform((7, count, 1, 1, 1), seed=self.seeds)
        )
        fourier = int(count * (1 - self.HADAMARD_SHARE))
        is_fourier = ops.reshape(ops.arange(count) < fourier, choice.shape)
        is_blur = is_fourier & (blurred < self.BLUR_SHARE)
        is_kspace = is_fourier & ~is_blur
        kinds = ops.where(is_fourier, ops.cast(is_blur, "int32"), 2)
        places = (self.INSTRUMENTS * kinds + ops.cast(self.INSTRUMENTS * choice, "int32"))[
            :, 0, 0, 0
        ]
        own_gains = ops.cast(ops.take(self.gains, places, 0), "float32")
        operator = unrolled.Diagonal(own_gains, fourier, is_kspace)

        # One part of a complex image, whose phase turns slowly.
        signed = sign < self.SIGNED_SHARE
        phase = ops.image.resize(self.normal((count, 3, 3, 1)), (SIDE, SIDE)) + 7 * turn
        clean *= ops.where(signed, ops.cos(phase), 1)
        low, high = self.NOISE_LEVELS
        contrast = ops.sqrt(mean(ops.square(clean - mean(clean))))
        sigma = contrast * low * (high / low) ** level * ops.where(is_blur, 0.2, 1)
        sigma = ops.where((noisy < self.NOISY_SHARE) | is_blur, sigma, 0)
        y = operator.measure(clean) + sigma * self.normal(clean.shape)
        told = ops.where((telling < self.TOLD_SHARE) | is_blur, sigma**2, -1)

        run = unrolled.admm(self.denoiser, y, operator, told, self.normal(clean.shape), signed)
        floor = 0.1 * ops.stop_gradient(mean(ops.square(run.answer - clean))) + 1e-7
        surprise = ops.square(ops.log((run.noise + floor) / (sigma**2 + floor)))[:, 0, 0, 0]
        loss = log_error(run.answer, clean, self.FLOOR) + self.NOISE_WEIGHT * surprise
        early = self.EARLY_WEIGHT * log_error(run.images, clean, self.FLOOR)
        return loss + ops.mean(early + variance_loss(run.variances, (run.images - clean) ** 2), 0)
