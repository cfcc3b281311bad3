"""Priors with no weights, for scenes that are simpler than any photograph. Images are [B,H,W,1]."""

import numpy as np
from keras import ops

from ldamp_tf.denoisers.base import Posterior, Tensor

LEVELS, CANDIDATES, EM_STEPS = 5, 48, 8
MOST_SAMPLED = 16384
APART = 3.0  # In σ. Levels start at least so far from each other.
STRENGTH, EDGE = 1.3, 0.7  # In σ.
DUAL_STEPS = 20


def few_levels(noisy: Tensor, sigma: Tensor) -> Posterior:
    """Each pixel has one of a few grey levels, or any other. EM learns both from the image."""
    _, height, width, _ = ops.shape(noisy)
    count = height * width
    values = ops.reshape(noisy, [-1, count, 1])
    noise = ops.reshape(ops.square(sigma) + 0 * noisy, [-1, count, 1])
    sample, sample_noise = _sampled(values), _sampled(noise)
    is_broad = np.arange(LEVELS + 1, dtype=np.float32) // LEVELS

    def memberships(values: Tensor, noise: Tensor, prior: tuple[Tensor, ...]) -> Tensor:
        shares, means, spreads = prior
        misfit = ops.square(values - means) / (noise + spreads) + ops.log(noise + spreads)
        return ops.softmax(ops.log(shares) - misfit / 2, -1)

    def improved(_: Tensor, prior: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        members = memberships(sample, sample_noise, prior) + 1e-12
        shares = ops.mean(members, 1, keepdims=True)
        means = prior[1] + ops.mean(members * (sample - prior[1]), 1, keepdims=True) / shares
        excess = ops.mean(members * (ops.square(sample - means) - sample_noise), 1, keepdims=True)
        return shares, means, is_broad * ops.relu(excess) / shares

    means = ops.concatenate([*_peaks(sample, sample_noise), ops.mean(sample, 1, keepdims=True)], 2)
    first = 1 + 0 * means, means, is_broad * ops.var(sample, 1, keepdims=True)
    prior = ops.fori_loop(0, EM_STEPS, improved, first)
    members, gains = memberships(values, noise, prior), prior[2] / (prior[2] + noise)
    moves = (1 - gains) * (prior[1] - values)
    move = ops.sum(members * moves, -1, keepdims=True)
    variance = ops.sum(members * (gains * noise + ops.square(moves - move)), -1)
    variance += noise[..., 0] * LEVELS / ops.cast(count, "float32")  # The levels are estimates too.
    return Posterior(*(ops.reshape(part, ops.shape(noisy)) for part in (values + move, variance)))


def distance_from_levels(images: Tensor, width: float) -> Tensor:
    """[B]: in root mean square, from the nearest of the few most crowded bands of that width."""
    values = _sampled(ops.reshape(images, [ops.shape(images)[0], -1, 1]))
    levels = ops.concatenate(_peaks(values, ops.full_like(values, width**2)), 2)
    return ops.sqrt(ops.mean(ops.min(ops.square(values - levels), 2), 1))


def _sampled(values: Tensor) -> Tensor:
    count = ops.shape(values)[1]
    places = ops.arange(0, count, count // MOST_SAMPLED // 2 * 2 + 1, dtype="int32")
    return ops.stop_gradient(ops.take(values, places, 1))


def _peaks(values: Tensor, noise: Tensor) -> list[Tensor]:
    """The most crowded values [B,1,1], each apart from those before it."""
    shares = np.linspace(0.002, 0.998, CANDIDATES, dtype=np.float32)
    places = ops.cast(shares * ops.cast(ops.shape(values)[1], "float32"), "int32")
    candidates = ops.transpose(ops.take(ops.sort(values, 1), places, 1), (0, 2, 1))
    crowds = ops.mean(ops.exp(-ops.square(values - candidates) / noise), 1, keepdims=True)
    reach, peaks = APART**2 * ops.mean(noise, 1, keepdims=True), []
    for _ in range(LEVELS):
        peaks += [ops.take_along_axis(candidates, ops.argmax(crowds, 2, keepdims=True), 2)]
        crowds = ops.where(ops.square(candidates - peaks[-1]) < reach, crowds / 1e3, crowds)
    return peaks


def total_variation(noisy: Tensor, sigma: Tensor) -> Tensor:
    """argmin ‖x − r‖² / 2 + Σ λ |∇x|, and again with λ lowered at the edges that this shows."""
    image, dual = noisy, 0 * gradient(noisy)
    for is_guided in (0, 1):
        limit = STRENGTH * sigma / (1 + is_guided * ops.square(gradient(image) / (EDGE * sigma)))
        dual = _dual(noisy, dual, limit * (1 if is_guided else 0.5))
        image = noisy + divergence(dual)
    return image


def _dual(noisy: Tensor, first: Tensor, limit: Tensor) -> Tensor:
    """Fast gradient projection (Beck and Teboulle 2009)."""

    def step(done: Tensor, before: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        dual, ahead = before
        after = ops.clip(ahead + gradient(noisy + divergence(ahead)) / 8, -limit, limit)
        count = ops.cast(done, "float32")
        return after, after + count / (count + 3) * (after - dual)

    return ops.fori_loop(0, DUAL_STEPS, step, (first, first))[0]


def gradient(images: Tensor) -> Tensor:
    """[B,H,W,2], and zero across the last row and column."""
    below = ops.concatenate([images[:, 1:], images[:, -1:]], 1)
    beside = ops.concatenate([images[:, :, 1:], images[:, :, -1:]], 2)
    return ops.concatenate([below, beside], -1) - images


def divergence(field: Tensor) -> Tensor:
    down, across = ops.split(field, 2, -1)
    return down - ops.roll(down, 1, 1) + across - ops.roll(across, 1, 2)
