"""Annealed ADMM on the normal equations, for k-space from coils or along a trajectory."""

import dataclasses
from typing import Any, NamedTuple, override

import keras
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.iterations.base import Constants, Iteration
from ldamp_tf.linalg.batches import TINY, as_float, energy, mean, per_image
from ldamp_tf.linalg.conjugate_gradient import conjugate_gradient
from ldamp_tf.operators.coils import Coils, from_sets, to_sets


@dataclasses.dataclass(frozen=True)
class SenseConstants(Constants):
    """Levels of σ are in units of the image's standard deviation, and ridges in those of AᵀA."""

    averaging: float = 3.0
    first_sigma: float = 0.5
    last_sigma: float = 0.05
    noise_floor: float = 1.3  # σ² stays at least this many times the noise's variance.
    relaxation: float = 1.6
    noise_weight: float = 1.0
    first_ridge: float = 1e-2
    least_ridge: float = 1e-4
    least_density: float = 0.3  # Frequencies between samples must not be boosted without end.
    least_weight: float = 0.02
    solver_steps: int = 3
    outer_steps: int = 5  # In the first fit, and in the last.


class Equations(NamedTuple):
    """‖y − Ax‖² around a first fit x₀, which keeps float32 from losing the misfit in ‖y‖²."""

    response: tf.Tensor
    density: tf.Tensor
    level: tf.Tensor  # What AᵀA would be, were all frequencies sampled once.
    origin: tf.Tensor
    slope: tf.Tensor  # Aᵀ(y − A x₀).
    misfit: tf.Tensor

    def slope_at(self, images: tf.Tensor, operator: Coils) -> tf.Tensor:
        return self.slope - operator.normal(images - self.origin, self.response)

    def misfit_at(self, images: tf.Tensor, slope: tf.Tensor) -> tf.Tensor:
        return self.misfit - tf.reduce_sum((images - self.origin) * (self.slope + slope), [1, 2, 3])


class SenseState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    fitted: tf.Tensor
    slope: tf.Tensor  # Aᵀ(y − A · fitted).
    dual: tf.Tensor
    scheduled: tf.Tensor  # σ of the next layer, were there no noise.
    cooling: tf.Tensor
    noise: tf.Tensor
    most_noise: tf.Tensor
    noise_is_known: tf.Tensor
    average: tf.Tensor
    equations: Equations


@keras.saving.register_keras_serializable("ldamp_tf")
class SENSE(Iteration):
    """SENSE (Pruessmann et al. 2001) under a denoiser, by ADMM that is over-relaxed by ρ:

    x = D_σ(z + u);   h = z + ρ (x − z);   (AᵀA + w / σ²) z' = Aᵀy + w / σ² (h − u);
    u' = u + z' − h.

    Conjugate gradient starts from h, so what one layer's few steps leave, the next one solves.
    σ falls geometrically but stays above the noise w, which is read off the misfits of x and z.
    """

    defaults = SenseConstants()
    default_depth = 10
    has_white_noise = False

    @override
    def start(self, y: tf.Tensor, operator: Any, depth: int, noise: tf.Tensor | None) -> SenseState:
        if not operator.has_coils:
            raise InputError("`method=sense` takes k-space from coils or a trajectory; try auto")
        own, response, slope = self.constants, operator.response(), operator.back_project(y)
        level = operator.typical_sensitivity
        equations = Equations(response, operator.density(response), level, 0 * slope, slope, 0)
        fitted = self._solve(slope, own.first_ridge * level, own.outer_steps, equations, operator)[
            0
        ]
        left = y - operator.measure(fitted)
        slope = operator.back_project(left)
        contrast = tf.sqrt(tf.reduce_sum(tf.nn.moments(fitted, [1, 2])[1], 1) + TINY)
        first, most_noise = tf.stop_gradient(own.first_sigma * contrast), operator.most_noise(y)
        return SenseState(
            image=fitted,
            noisy=fitted,
            sigma=first,
            variance=0 * fitted,
            fitted=fitted,
            slope=slope,
            dual=0 * fitted,
            scheduled=first,
            cooling=tf.constant((own.last_sigma / own.first_sigma) ** (1 / max(depth - 1, 1))),
            noise=most_noise if noise is None else noise,
            most_noise=most_noise,
            noise_is_known=tf.constant(noise is not None),
            average=fitted,
            equations=equations._replace(origin=fitted, slope=slope, misfit=energy(left)),
        )

    @override
    def call(
        self,
        state: SenseState,
        y: tf.Tensor,
        *,
        operator: Any,
        layer: tf.Tensor,
        training: bool = False,
    ) -> SenseState:
        own, equations = self.constants, state.equations
        sigma = tf.sqrt(state.scheduled**2 + own.noise_floor * state.noise / equations.level)
        dual = per_image(sigma / state.sigma) ** 2 * state.dual
        noisy = state.fitted + dual
        image, variance = self.denoise(noisy, sigma, layer, training)

        image_slope = equations.slope_at(image, operator)
        relaxed = state.fitted + own.relaxation * (image - state.fitted)
        slope = state.slope + own.relaxation * (image_slope - state.slope)
        ridge = own.noise_weight * state.noise / sigma**2 + own.least_ridge * equations.level
        target = slope - per_image(ridge) * dual
        move, left = self._solve(target, ridge, own.solver_steps, equations, operator)
        fitted, dual = relaxed + move, dual + move
        slope = left + per_image(ridge) * dual

        # The denoiser's misfit holds its own error too, and the fit has taken up part of the noise.
        count = as_float(operator.equations)
        above = tf.minimum(equations.misfit_at(image, image_slope) / count, state.most_noise)
        found = tf.maximum(tf.nn.relu(above), equations.misfit_at(fitted, slope) / count)
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=sigma,
            variance=variance,
            fitted=fitted,
            slope=slope,
            dual=dual,
            scheduled=state.scheduled * state.cooling,
            noise=tf.where(state.noise_is_known, state.noise, tf.stop_gradient(found)),
            average=self.averaged(state.average, image, layer),
        )

    @override
    def finish(self, state: SenseState, y: tf.Tensor, operator: Any) -> tf.Tensor:
        """Fits y once more, moving the pixels that the denoiser doubts most."""
        own, equations, error = self.constants, state.equations, mean(state.variance) + TINY
        weights = tf.sqrt(state.variance / per_image(error) + own.least_weight)
        ridge = own.noise_weight * state.noise / error + own.least_ridge * equations.level
        target = weights * equations.slope_at(state.average, operator)
        move = self._solve(target, ridge, own.outer_steps, equations, operator, weights)[0]
        return operator.completed(state.average + weights * move, y)

    def _solve(
        self,
        target: tf.Tensor,
        ridge: tf.Tensor,
        steps: int,
        equations: Equations,
        operator: Coils,
        weights: tf.Tensor | float = 1.0,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """(W AᵀA W + ridge)⁻¹ target, and its residual."""
        floor = ridge + self.constants.least_density * equations.level
        gains = tf.complex(1 / (equations.density + tf.reshape(floor, [-1, 1, 1])), 0.0)

        def multiply(images: tf.Tensor) -> tf.Tensor:
            product = weights * operator.normal(weights * images, equations.response)
            return product + per_image(ridge) * images

        def precondition(images: tf.Tensor) -> tf.Tensor:
            return from_sets(
                [tf.signal.ifft2d(gains * tf.signal.fft2d(x)) for x in to_sets(images)]
            )

        return conjugate_gradient(multiply, target, steps, 1e-4, precondition)
