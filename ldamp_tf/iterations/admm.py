"""Annealed ADMM, for operators whose errors are far from white: Fourier, coils, Hadamard."""

import functools
from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.core.annealing import Annealing
from ldamp_tf.denoisers.base import box_blur
from ldamp_tf.iterations import linear
from ldamp_tf.iterations.base import Iteration
from ldamp_tf.likelihoods.white_noise import Gauge, from_weak_directions, residual
from ldamp_tf.linalg import photographs
from ldamp_tf.linalg.batches import TINY, as_float, energy, mean, per_image
from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_fit


class ADMMState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    fitted: tf.Tensor
    dual: tf.Tensor
    scheduled: tf.Tensor  # σ of the next layer, were there no noise.
    cooling: tf.Tensor
    noise: tf.Tensor
    noise_is_known: tf.Tensor
    visible_noise: tf.Tensor  # What the readings show without any prior; there is no less.
    gauge: Gauge
    average: tf.Tensor

    @property
    def certain_noise(self) -> tf.Tensor:
        certainty = tf.where(self.noise_is_known, 1.0, self.gauge.certainty(self.noise))
        return tf.maximum(certainty * self.noise, self.visible_noise)


@keras.saving.register_keras_serializable("ldamp_tf")
class ADMM(Iteration):
    """Plug-and-play ADMM (Venkatakrishnan et al. 2013), over-relaxed by ρ:

    x = D_σ(z + u);   h = z + ρ (x − z);   z' = argmin ‖y − Az‖² / w + ‖z − h + u‖² / σ²;
    u' = u + z' − h.

    z starts as the smoothest image that fits. σ falls geometrically but stays above the noise w,
    which is read off the misfit of x in the image's quietest parts.
    """

    defaults = Annealing()
    default_depth = 12
    has_white_noise = False
    needs_factor = True

    def start(
        self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None
    ) -> ADMMState:
        own, flat = self.constants, flat_fit(y, operator)
        left, zero = residual(y, operator, flat), tf.zeros_like(y[:, 0])
        known, visible = zero if noise is None else noise, zero
        if operator.is_kspace:  # Smoothness says nothing of unsampled frequencies.
            ridge = known * operator.energy / (energy(left) + TINY)
            fitted = plain = linear.fit(flat, y, operator, ridge)
        else:
            dual, gains = operator.invert_gram(left, operator.least_ridge + zero[:, None])
            plain = flat + operator.back_project(dual)
            if noise is None:
                known = visible = from_weak_directions(dual, gains, operator)
            ridge = known * operator.energy / (energy(left) + TINY)
            power = photographs.power(*operator.image_shape[:2])
            smooth = functools.partial(photographs.filtered, gains=power)
            fitted = linear.fit_with_prior(flat, y, operator, smooth, own.solver_steps, ridge)
        white = operator.least_squares(signs([1, operator.equations], 0), operator.least_ridge)
        gauge = Gauge.of(plain, white)
        if not operator.is_kspace:  # There, aliasing is as even as noise.
            gauge = gauge.on_dark_field(plain)
        if self.denoiser.judges_noise:
            gauge = gauge._replace(texture=0 * gauge.texture)
        contrast = tf.sqrt(tf.reduce_sum(tf.nn.moments(fitted, [1, 2])[1], 1) + TINY)
        first = tf.stop_gradient(own.first_sigma * contrast)
        last = own.last_sigma * min(max(depth / self.default_depth, 1), 3) ** own.depth_exponent
        return ADMMState(
            image=fitted,
            noisy=fitted,
            sigma=first,
            variance=0 * fitted,
            fitted=fitted,
            dual=0 * fitted,
            scheduled=first,
            cooling=tf.constant((last / own.first_sigma) ** (1 / max(depth - 1, 1))),
            noise=known,
            noise_is_known=tf.constant(noise is not None),
            visible_noise=visible,
            gauge=gauge,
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
        own, eigenvalue = self.constants, _typical_eigenvalue(operator)
        sigma = tf.sqrt(state.scheduled**2 + own.noise_floor * state.noise / eigenvalue)

        def clean_share(state: ADMMState) -> tf.Tensor:
            return per_image(
                1 / (1 + own.noise_damping * state.certain_noise / (eigenvalue * sigma**2))
            )

        dual = per_image(sigma / state.sigma) ** 2 * state.dual
        noisy = state.fitted + dual
        if operator.is_kspace:  # Elsewhere, a blur moves u where no fit can check it.
            noisy += own.sharpening * clean_share(state) * (dual - box_blur(dual, 3))
        image, variance = self.denoise(noisy, sigma, layer, training)
        if not operator.layout.is_complex:
            is_near = image > -own.black_margin * per_image(tf.sqrt(mean(variance)))
            image = tf.where(is_near, tf.nn.relu(image), image)

        found = state.gauge.from_image(image, linear.correction(image, y, operator))
        found += (
            own.noise_memory
            * as_float(layer > 1)
            * state.gauge.certainty(state.noise)
            * (state.noise - found)
        )
        found = tf.maximum(found, state.visible_noise)
        state = state._replace(noise=tf.where(state.noise_is_known, state.noise, found))

        relaxed = image + (own.relaxation - 1) * clean_share(state) * (image - state.fitted)
        fitted = linear.fit(relaxed - dual, y, operator, state.certain_noise / sigma**2)
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=sigma,
            variance=variance,
            fitted=fitted,
            dual=dual + fitted - relaxed,
            scheduled=state.scheduled * state.cooling,
            average=self.averaged(state.average, image, layer),
        )

    def expected_error(self, state: ADMMState, operator: Operator) -> tf.Tensor:
        """The denoiser sees neither the detail that was never measured, nor what a fit restores."""
        clean = tf.minimum((state.scheduled / state.cooling / state.sigma) ** 2, 1)
        rate = tf.clip_by_value(operator.resolved_share, 0.01, 1)
        own = self.constants
        gain = own.error_gain * rate**own.rate_exponent * clean**own.clean_exponent
        return state.variance * per_image(gain)

    def finish(self, state: ADMMState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        """Fits y once more, moving the pixels that the denoiser doubts most."""
        error = mean(state.variance) + TINY
        weights, ridge = (
            state.variance / per_image(error) + self.constants.least_weight,
            state.certain_noise / error,
        )
        return linear.fit_with_prior(
            state.average,
            y,
            operator,
            lambda move: weights * move,
            self.constants.solver_steps,
            ridge,
        )


def _typical_eigenvalue(operator: Operator) -> tf.Tensor:
    """The geometric mean outside the null space, which one huge eigenvalue does not sway."""
    eigenvalues, counts = operator.spectrum
    unit = operator.energy / as_float(operator.equations)
    counts *= tf.cast(eigenvalues > 0.01 * unit, counts.dtype)
    return tf.exp(tf.reduce_sum(tf.math.xlogy(counts, eigenvalues)) / tf.reduce_sum(counts))
