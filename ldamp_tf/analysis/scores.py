"""PSNR and SSIM, of an estimate clipped to the truth's range."""

import numpy as np
from skimage import metrics

from ldamp_tf.core.display import visible, white_level
from ldamp_tf.core.errors import note


def psnr(estimate: np.ndarray, truth: np.ndarray, white: float = 1.0) -> float:
    error = np.mean(np.square(_clipped(estimate, white) - truth / white), dtype=np.float64)
    return float(-10 * np.log10(max(error, 1e-20)))


def ssim(estimate: np.ndarray, truth: np.ndarray, white: float = 1.0) -> float:
    return float(
        metrics.structural_similarity(
            _clipped(estimate, white),
            truth / white,
            data_range=1.0,
            win_size=min(7, (min(truth.shape[:2]) - 1) | 1),
            channel_axis=-1 if truth.ndim == 3 else None,
            use_sample_covariance=min(truth.shape[:2]) > 2,
        )
    )


def score(estimate: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    white = 1.0 if truth.max() <= 1 else white_level(truth)
    return psnr(estimate, truth, white), ssim(estimate, truth, white)


def against(estimate: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """PSNR and SSIM against a truth that may be in other units, or grey beside colour."""
    estimate = visible(estimate)
    truth = np.broadcast_to(truth.T, estimate.T.shape).T
    gain = np.vdot(estimate.astype(float), truth) / (np.vdot(estimate.astype(float), estimate) or 1)
    if not 0.5 < gain < 2:
        note(f"the reference is in other units, so the result is scored times {gain:.5g}")
        estimate = estimate * gain
    return score(estimate, truth)


def _clipped(estimate: np.ndarray, white: float) -> np.ndarray:
    return np.clip(visible(estimate) / white, 0, 1)
