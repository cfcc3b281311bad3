"""Mixing the coils into fewer ones whose noise is white. Samples are [coils, m]."""

from typing import NamedTuple

import numpy as np

from ldamp_tf.core.errors import InputError

MOST_COILS = 12
OUTER, INNER = (0.9, 1.0), (0.6, 0.8)  # Rings of k-space, as quantiles of the samples' radii.
SIGNAL_DECAY = 3  # An image's power falls as about this power of the frequency.
SHRINKAGE = 3.0
LOUD = 3.0  # The signal alone may make a coil's outer ring this much stronger than the usual.
LEAST_POWER = 0.01  # Of the median. A dead coil must not be amplified without end.


class Mixing(NamedTuple):
    forward: np.ndarray  # [virtual coils, coils]
    backward: np.ndarray

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        return np.tensordot(self.forward, planes, 1)


def whitening(noise: np.ndarray) -> Mixing:
    """Leaves noise of this covariance white, at its typical level."""
    powers, axes = np.linalg.eigh(noise)
    typical = np.median(powers)
    powers = np.maximum(powers / typical, LEAST_POWER) if typical > 0 else np.ones_like(powers)
    return Mixing(*(((axes * powers**p) @ axes.conj().T).astype(np.complex64) for p in (-0.5, 0.5)))


def compressed(mixing: Mixing, samples: np.ndarray) -> Mixing:
    """Keeps the strongest principal components of many coils."""
    if len(samples) <= MOST_COILS:
        return mixing
    components = np.linalg.eigh(covariance(mixing(samples)))[1][:, -MOST_COILS:].astype("c8")
    return Mixing(components.conj().T @ mixing.forward, mixing.backward @ components)


def measured_noise(scan: np.ndarray, coils: int) -> np.ndarray:
    """The covariance of a noise scan, whichever of its axes runs over the coils."""
    scan = np.squeeze(scan)
    if scan.shape == (coils, coils) and np.allclose(scan, scan.conj().T):
        return scan
    if coils not in scan.shape or scan.size < 4 * coils**2:
        raise InputError(
            f"`noise_scan` has shape {scan.shape}; expected {4 * coils} or more samples of each "
            f"of {coils} coils, or their covariance"
        )
    return covariance(np.moveaxis(scan, scan.shape.index(coils), 0).reshape(coils, -1))


def loudness(samples: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """1 for each usual coil, and the relative noise power of one that is clearly noisier."""
    powers = np.diag(covariance(samples[:, _ring(radii, OUTER)])).real
    usual = np.median(powers[powers > 0]) if powers.any() else 1
    return np.where(powers > LOUD * usual, powers / usual, 1)


def estimated_noise(samples: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The outer ring's covariance, drawn towards white as far as it is signal and not noise."""
    gains = np.sqrt(loudness(samples, radii))[:, None]
    rings = [_ring(radii, ends) for ends in (OUTER, INNER)]
    outer, inner = (covariance(samples[:, ring] / gains) for ring in rings)
    power = np.trace(outer).real
    decay = (radii[rings[0]].mean() / (radii[rings[1]].mean() + 1e-30)) ** SIGNAL_DECAY
    signal = np.clip((np.trace(inner).real / (power + 1e-300) - 1) / max(decay - 1, 0.1), 0, 1)
    shrinkage = SHRINKAGE * signal**2 + len(samples) / rings[0].sum()
    return gains * (outer + shrinkage * power / len(samples) * np.eye(len(samples))) * gains.T


def noise_variance(samples: np.ndarray, radii: np.ndarray) -> float:
    """Of whitened coils: that of the weaker half of their mixtures in the outer ring."""
    return float(np.quantile(np.linalg.eigvalsh(covariance(samples[:, _ring(radii, OUTER)])), 0.25))


def covariance(samples: np.ndarray) -> np.ndarray:
    rows = samples.astype(np.complex128)
    return rows @ rows.conj().T / rows.shape[1]


def _ring(radii: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    low, high = np.quantile(radii, ends, method="nearest")
    return (radii >= low) & (radii <= high)
