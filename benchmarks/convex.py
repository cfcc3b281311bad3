"""L1 and total variation with their best λ, as the peers on simple scenes."""

import functools

import numpy as np
import tensorflow as tf

from ldamp_tf.analysis.scores import psnr
from ldamp_tf.denoisers.simple import divergence, gradient

STEPS, STEP = 1200, 0.03
WEIGHTS = np.geomspace(0.1, 3, 4, dtype=np.float32)  # λ, in units of the noise in Aᵀy.


@functools.cache
def solver(operator, prior):
    """Chambolle and Pock's iteration for ‖y − Ax‖² / 2 + λ ‖Kx‖₁, with an exact step for y."""
    forward, backward = (gradient, divergence) if prior == "TV" else (tf.identity, tf.negative)
    dual_step = 1 / (STEP * (8 if prior == "TV" else 1))
    operator = operator.factored

    @tf.function(input_signature=[tf.TensorSpec([None, n]) for n in (operator.equations, 1)])
    def solve(y, lam):
        x = 0 * operator.back_project(y)
        dual, ahead, ridge = forward(x), x, lam / STEP + operator.least_ridge
        for _ in tf.range(STEPS):
            dual += dual_step * forward(ahead)
            dual /= tf.maximum(tf.sqrt(tf.reduce_sum(dual**2, -1, True)), 1)
            moved = x + STEP * backward(dual)
            moved += operator.least_squares(y - operator.measure(moved), ridge)
            x, ahead = moved, 2 * moved - x
        return x[..., 0]

    return solve


def best_psnr(y, operator, truth, prior):
    """λ is chosen by the true image."""
    row = np.ravel(y).astype(np.complex64 if operator.is_complex else np.float32).view(np.float32)
    noise = np.std(row - operator.measure(np.float32(truth)[None, ..., None])[0])
    lams = WEIGHTS * noise * np.sqrt(operator.energy / operator.pixels)
    lams = lams[:1] if noise < 1e-5 * np.std(row) else lams
    found = solver(operator, prior)(np.tile(row, (len(lams), 1)), lams[:, None]).numpy()
    return max(psnr(image, truth) for image in found)
