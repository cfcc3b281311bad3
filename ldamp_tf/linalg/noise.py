"""White Gaussian noise at a given signal-to-noise ratio."""

import math

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError


def scaled_to_snr(noise: tf.Tensor, rows: tf.Tensor, snr_db: tf.Tensor | float) -> tf.Tensor:
    """`noise` [B, m], with 10 log₁₀(‖row‖² / ‖noise‖²) = `snr_db` in each row."""
    ratios = tf.norm(rows, axis=1, keepdims=True) / tf.norm(noise, axis=1, keepdims=True)
    return noise * ratios * 10 ** (-snr_db / 20)


def with_noise(y: np.ndarray, snr_db: float | None, seed: int) -> np.ndarray:
    """For the real or complex readings of one image."""
    if snr_db is None:
        return y
    if not math.isfinite(snr_db):
        raise InputError(f"`snr_db` is {snr_db}; expected a finite number of decibels")
    real, imaginary = np.random.default_rng([seed, 1]).standard_normal((2, 1, y.size))
    draws = real + 1j * imaginary if np.iscomplexobj(y) else real
    noise = scaled_to_snr(draws, y.reshape(1, -1).astype(draws.dtype), snr_db)
    return (y + np.reshape(noise, y.shape)).astype(y.dtype)
