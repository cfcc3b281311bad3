"""State evolution: a network's error in each layer, predicted with no instrument at all."""

from typing import NamedTuple

import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.inference import methods
from ldamp_tf.inference.models import Model
from ldamp_tf.iterations import AMP, LDAMP, LDIT, VAMP, Iteration, sketch
from ldamp_tf.iterations.network import Network
from ldamp_tf.operators import Operator
from ldamp_tf.operators.measured import as_rows

EQUATIONS_PER_SAMPLE = {"gaussian": 1, "cdp": 2}
LEAST_PIXELS = 2**16  # Noise is drawn again until the mean is over this many pixels.
BISECTIONS = 8
LOWEST_RATE = 0.005


class Trace(NamedTuple):
    """What a real run did: each layer's MSE, and its effective noise in units of its own σ."""

    errors: np.ndarray
    effective_noise: np.ndarray


def predict(
    network: Network,
    image: np.ndarray,
    rate: float,
    kind: str = "gaussian",
    snr_db: float | None = None,
    seed: int = 0,
) -> np.ndarray:
    """The MSE θ after each layer, for a grey image in [0, 1] (Metzler et al. 2017, equation 6):

    σ² = θ / δ + σ_ε²;   θ' = E ‖D_σ(x + σ ε) − x‖² / n.

    The paper counts a complex reading once, so on coded diffraction its methods tell the denoiser
    √2 σ. That is modelled. Their doubled Onsager term and the orthogonal rows are not, which
    leaves the prediction within about 1 dB up to rate 0.25, and cautious at higher rates.
    VAMP has σ² = e (1/δ − 1) + σ_ε², with 1/e = 1/θ − 1/σ² from the layer before,
    or at first the error of its sketch.
    """
    limits.check_rate(rate)
    first = network.iterations[0]
    if kind not in EQUATIONS_PER_SAMPLE or not isinstance(first, LDAMP | LDIT | AMP | VAMP):
        raise InputError(
            "state evolution needs white effective noise: operator gaussian or cdp, "
            "and method auto, ldamp, ldit, amp or vamp"
        )
    delta = rate * EQUATIONS_PER_SAMPLE[kind]
    power = float(np.mean(np.square(image)))
    noise = 0.0 if snr_db is None else power / delta * 10 ** (-snr_db / 10)
    error = power if isinstance(first, LDAMP | LDIT) else float(np.var(image))
    clean = np.repeat(
        image.astype(np.float32)[None, ..., None], -(-LEAST_PIXELS // image.size), axis=0
    )
    rng, errors = np.random.default_rng(seed), []
    if isinstance(first, VAMP):
        error = _sketch_error(clean, delta, noise, rng)
    for layer in range(network.depth):
        variance = error * (max(1 / delta - 1, 0) if isinstance(first, VAMP) else 1 / delta) + noise
        sigma = float(np.sqrt(variance + 1e-12))
        noisy = clean + sigma * rng.standard_normal(clean.shape, np.float32)
        told = np.array([sigma * _overstatement(first, kind)], np.float32)
        error = float(np.mean(np.square(network.layer(layer).denoiser(noisy, told) - clean)))
        errors.append(error)
        if isinstance(first, VAMP):
            error /= max(1 - error / sigma**2, 0.05)
    return np.array(errors)


def _overstatement(iteration: Iteration, kind: str) -> float:
    """The σ that a method tells the denoiser, over the true one."""
    if not iteration.is_verbatim:
        return 1.0
    return EQUATIONS_PER_SAMPLE[kind] ** 0.5 * (2 if isinstance(iteration, LDIT) else 1)


def _sketch_error(clean: np.ndarray, delta: float, noise: float, rng: np.random.Generator) -> float:
    left = clean - clean.mean()
    for side in sketch.SIDES:
        sigma = float(np.sqrt(np.mean(left**2) / delta + noise))
        move = sketch.neighbours(left + sigma * rng.standard_normal(left.shape, np.float32), side)
        left -= np.vdot(left, move) / (np.vdot(move, move) + 1e-30) * move.numpy()
    return float(np.mean(left**2))


def measure(network: Network, operator: Operator, y: np.ndarray, image: np.ndarray) -> Trace:
    rows, _ = as_rows(y, operator)
    operator, state = network.prepare(operator), None
    errors, effective_noise = [], []
    for layer in range(network.depth):
        state = network.unroll(rows, operator, range(layer, layer + 1), state)
        errors.append(np.mean(np.square(state.image[0, ..., 0] - image)))
        effective_noise.append((state.noisy[0, ..., 0] - image) / state.sigma[0])
    return Trace(np.array(errors), np.array(effective_noise))


def network_for(model: Model, kind: str, method: str = "auto", depth: int | None = None) -> Network:
    """The network that `recover` would run on a simulated operator of this kind."""
    return methods.build_network(model, "amp" if kind == "gaussian" else "vamp", method, depth)


def rate_needed(
    network: Network,
    images: list[np.ndarray],
    psnr: float,
    kind: str = "gaussian",
    snr_db: float | None = None,
) -> float | None:
    """The rate at which the predicted mean PSNR reaches `psnr`, to 2%; None if none does."""

    def reaches(rate: float) -> bool:
        errors = [predict(network, image, rate, kind, snr_db)[-1] for image in images]
        return bool(np.mean(-10 * np.log10(errors)) >= psnr)

    low, high = LOWEST_RATE, 1.0
    if not reaches(high):
        return None
    for _ in range(BISECTIONS):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return high
