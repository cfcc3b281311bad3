"""Losses for training a denoiser on its own: with clean images, or by SURE without them."""

from collections.abc import Mapping

from keras import ops

from ldamp_tf.denoisers import Denoiser, Posterior
from ldamp_tf.denoisers.base import Tensor, box_blur
from trainers.data.uneven_noise import block_factors

Batch = Mapping[str, Tensor]

PIXELS = (-3, -2, -1)
ERROR_FLOOR = 1e-6  # 60 dB; without it, blank patches would rule a logarithmic loss.
VARIANCE_WEIGHT = 0.05
MOST_SURPRISE = 3.0  # Unbounded, a forecast far too low would drown all other gradients.
SURE_STEP = 0.3
SURE_VARIANCE_SHARE = 0.2  # SURE is MSE/σ², whose gradient is about this share of log MSE's.


def noise_levels(batch: Batch, low: float, high: float) -> Tensor:
    """σ for each example, log-uniform between the bounds, as [B,1,1,1]."""
    return ops.reshape(low * (high / low) ** batch["level"], [-1, 1, 1, 1])


def log_error(estimate: Tensor, clean: Tensor, floor: float = ERROR_FLOOR) -> Tensor:
    """log MSE, which is PSNR up to a factor and so weighs all noise levels alike."""
    return ops.log(ops.mean(ops.square(estimate - clean), PIXELS) + floor)


def variance_loss(variance: Tensor | None, squared_error: Tensor) -> Tensor:
    """Poisson deviance: least where the variance is the error's mean, and unbiased in the sum."""
    if variance is None:
        return ops.zeros([])
    squared_error = ops.stop_gradient(squared_error)
    forecast, error = (ops.mean(v, PIXELS, keepdims=True) for v in (variance, squared_error))
    unit = ops.stop_gradient(ops.maximum(forecast, error / MOST_SURPRISE)) + ERROR_FLOOR
    ratio = variance / unit + 1e-6
    return VARIANCE_WEIGHT * ops.mean(ratio - 1 - squared_error / unit * ops.log(ratio), PIXELS)


def posterior_loss(posterior: Posterior, clean: Tensor) -> Tensor:
    squared_error = ops.square(posterior.image - clean)
    return log_error(posterior.image, clean) + variance_loss(posterior.variance, squared_error)


def supervised(denoiser: Denoiser, batch: Batch, sigma: Tensor, training: bool) -> Tensor:
    if denoiser.follows_sharp_maps:
        sigma *= block_factors(batch["image"], batch["probe"] * batch["noise"])
    posterior = denoiser.posterior(batch["image"] + sigma * batch["noise"], sigma, training)
    if training:
        return posterior_loss(posterior, batch["image"])
    return log_error(posterior.image, batch["image"])


def sure(
    denoiser: Denoiser, batch: Batch, sigma: Tensor, training: bool, data_sigma: float
) -> Tensor:
    """MSE/σ², estimated as (‖D(r) − y‖² − n σ₀² + 2 σ₀² div D) / (n σ²) (Stein 1981).

    The images y hold white Gaussian noise of level σ₀, and r is y with more added to reach σ.
    The divergence is a central difference. Its step is long, which steadies the gradient, so it
    counts as a little more noise.
    """
    added = ops.sqrt(ops.maximum(sigma**2 - data_sigma**2, 0))
    noisy, step = batch["image"] + added * batch["noise"], SURE_STEP * sigma
    total = ops.sqrt(sigma**2 + step**2)
    sides = ops.concatenate([noisy + step * batch["probe"], noisy - step * batch["probe"]], 0)
    both = denoiser.posterior(sides, ops.concatenate([total, total], 0), training)
    ahead, behind = ops.split(both.image, 2)
    divergence = batch["probe"] * (ahead - behind) / (2 * step)
    misfit = (ops.square(ahead - batch["image"]) + ops.square(behind - batch["image"])) / 2
    loss = ops.mean((misfit + data_sigma**2 * (2 * divergence - 1)) / sigma**2, PIXELS)
    if training and both.variance is not None:
        # For an MMSE denoiser, the variance is σ² times the divergence.
        error = total**2 * ops.relu(box_blur(divergence, 5))
        loss += SURE_VARIANCE_SHARE * variance_loss(ops.split(both.variance, 2)[0], error)
    return loss
