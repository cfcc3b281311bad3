"""Annealed ADMM, for operators whose errors are far from white: Fourier, coils, Hadamard."""

import os
from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations.base import TINY, Iteration, averaged, each, flat_fit, mean, real
from ldamp_tf.operators import Operator
from ldamp_tf.probes import signs

P = lambda k, d: float(os.environ.get(k, d))

LEAST_RIDGE = 1e-4
CELL = 8


class ADMMState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    fitted: tf.Tensor
    dual: tf.Tensor
    target: tf.Tensor  # σ of the next layer, were there no noise.
    cooling: tf.Tensor
    noise: tf.Tensor
    noise_is_known: tf.Tensor
    noise_gain: tf.Tensor
    average: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class ADMM(Iteration):
    """Plug-and-play ADMM (Venkatakrishnan et al. 2013), over-relaxed by ρ:

    x = D_σ(z + u);   h = z + ρ (x − z);   z' = argmin ‖y − Az‖² / w + ‖z − h + u‖² / σ²;
    u' = u + z' − h.

    σ falls geometrically, in proportion to the image's contrast, but stays above the noise w.
    """

    default_depth = 12
    needs_factor = True

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> ADMMState:
        zero = tf.zeros_like(y[:, 0])
        fitted = _fit(flat_fit(y, operator), y, operator, zero)
        contrast = tf.sqrt(tf.reduce_sum(tf.nn.moments(fitted, [1, 2])[1], 1) + TINY)
        first = tf.stop_gradient(P("S0", 0.7) * contrast)
        white = operator.least_squares(
            signs([1, operator.equations], 0), _ridge(operator, zero[:1])
        )
        return ADMMState(
            image=fitted,
            noisy=fitted,
            sigma=first,
            variance=0 * fitted,
            fitted=fitted,
            dual=0 * fitted,
            target=first,
            cooling=tf.constant((P("S1", 0.1) / P("S0", 0.7)) ** (1 / max(depth - 1, 1))),
            noise=zero if noise is None else noise,
            noise_is_known=tf.constant(noise is not None),
            noise_gain=_quiet_level(white) + 1e-30,
            average=fitted,
        )

    def call(
        self,
        state: ADMMState,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> ADMMState:
        floor = P("NF", 2) * state.noise / _typical_eigenvalue(operator)
        sigma = tf.sqrt(state.target**2 + floor)
        noisy = state.fitted + each(sigma / state.sigma) ** P("DU", 2) * state.dual
        dual = noisy - state.fitted
        image, variance = self.denoise(noisy, sigma, layer, training)
        misfit = _fit(image, y, operator, 0 * sigma) - image
        found = tf.stop_gradient(_quiet_level(misfit) / state.noise_gain) * P("NS", 1)
        noise = tf.where(state.noise_is_known, state.noise, found)
        relaxed = state.fitted + P("RE", 1.7) * (image - state.fitted)
        fitted = _fit(relaxed - dual, y, operator, P("NR", 1) * noise / sigma**2)
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=sigma,
            variance=variance,
            fitted=fitted,
            dual=dual + fitted - relaxed,
            target=state.target * state.cooling,
            noise=noise,
            average=averaged(state.average, image, layer),
        )

    def finish(self, state: ADMMState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        return _fit(
            state.average, y, operator, P("NZ", 1) * state.noise / (mean(state.variance) + TINY)
        )


def _typical_eigenvalue(operator: Operator) -> tf.Tensor:
    eigenvalues, counts = operator.spectrum
    return tf.reduce_sum(counts * eigenvalues**2) / tf.reduce_sum(counts * eigenvalues)


def _ridge(operator: Operator, wanted: tf.Tensor) -> tf.Tensor:
    return wanted[:, None] + LEAST_RIDGE * operator.energy / real(operator.equations)


def _fit(images: tf.Tensor, y: tf.Tensor, operator: Operator, ridge: tf.Tensor) -> tf.Tensor:
    return images + operator.least_squares(y - operator.measure(images), _ridge(operator, ridge))


def _quiet_level(images: tf.Tensor) -> tf.Tensor:
    """The energy of fine detail in the quietest parts, where only noise is left."""
    padded = tf.pad(images, [[0, 0], [0, 1], [0, 1], [0, 0]], "SYMMETRIC")
    detail = (padded[:, 1:, :-1] - images) ** 2 + (padded[:, :-1, 1:] - images) ** 2
    cells = tf.nn.avg_pool2d(detail, CELL, CELL, "SAME")
    ranked = tf.sort(tf.reshape(tf.reduce_mean(cells, -1), [tf.shape(images)[0], -1]))
    return ranked[:, tf.shape(ranked)[1] // 10]
