"""Solving with AAᵀ + ridge, matrix-free."""

import tensorflow as tf

from ldamp_tf.linalg.spectra import Gram, Spectrum

EDGE_MARGIN = 1.03  # Lanczos finds the largest eigenvalue from below.
# Chebyshev's error falls as 2 exp(−2 steps / √κ), so steps = 1.15 √κ leaves a fifth at worst.
STEPS_PER_ROOT = 1.15
LEAST_STEPS = 3  # Then a flat spectrum is solved to float32's precision.


def chebyshev(
    gram: Gram,
    spectrum: Spectrum,
    y: tf.Tensor,
    ridge: tf.Tensor,
    most_steps: int,
    may_overshoot: bool = True,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Chebyshev iteration for (AAᵀ + ridge) u = y, and its polynomial on the spectrum.

    Unlike conjugate gradient it applies a known polynomial, which VAMP can allow for exactly;
    so a few steps are enough, and no row waits for another. Its error has either sign, and
    over-relaxed ADMM diverges on an overshoot; without `may_overshoot`, it only falls short.
    """
    eigenvalues = spectrum.eigenvalues
    if eigenvalues.shape == [1]:
        return y / (eigenvalues + ridge), 1 / (eigenvalues + ridge)
    top = EDGE_MARGIN * tf.reduce_max(eigenvalues)
    bottom = tf.reduce_min(tf.where(spectrum.counts > 1e-3, eigenvalues, top))
    wanted = STEPS_PER_ROOT * tf.sqrt(top / (bottom + 1e-6 * top))
    steps = tf.clip_by_value(tf.math.ceil(wanted), LEAST_STEPS, most_steps)
    high = top + ridge
    low = tf.maximum(bottom + ridge, high * tf.square(STEPS_PER_ROOT / steps))
    centre, radius = (high + low) / 2, (high - low) / 2

    # The spectrum rides along as further equations, of a diagonal matrix.
    sizes = [-1, eigenvalues.shape[0] or tf.size(eigenvalues)]
    target = tf.concat([y, tf.ones_like(y[:, :1] * eigenvalues)], 1)

    def step(
        done: tf.Tensor, solution: tf.Tensor, change: tf.Tensor, ratio: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        dual, gains = tf.split(solution, sizes, 1)
        product = tf.ensure_shape(tf.concat([gram(dual), eigenvalues * gains], 1), solution.shape)
        size = 1 / (2 * centre - ratio * radius)
        change = size * ratio * radius * change + 2 * size * (target - product - ridge * solution)
        return done + 1, solution + change, change, size * radius

    first = (1.0, target / centre, target / centre, radius / centre)
    last = tf.while_loop(lambda done, *_: done < steps, step, first, maximum_iterations=most_steps)
    solution = last[1]
    if not may_overshoot:
        solution /= 1 + 1 / tf.cosh(tf.minimum(steps * tf.acosh(centre / radius), 30))
    dual, gains = tf.split(solution, sizes, 1)
    return tf.ensure_shape(dual, y.shape), gains
