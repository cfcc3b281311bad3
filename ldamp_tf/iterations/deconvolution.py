"""ADMM for a convolution that a sensor crops, in photon noise."""

import dataclasses
from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.denoisers import Denoiser
from ldamp_tf.iterations.base import Constants, Iteration
from ldamp_tf.likelihoods import sensor
from ldamp_tf.linalg import photographs
from ldamp_tf.linalg.batches import TINY, mean, per_image
from ldamp_tf.linalg.conjugate_gradient import conjugate_gradient
from ldamp_tf.operators import Convolution, Operator
from ldamp_tf.operators.convolution import centred


@dataclasses.dataclass(frozen=True)
class DeconvolutionConstants(Constants):
    """Levels of σ are in units of the error that Wiener's filter would leave."""

    averaging: float = 3.0
    first_sigma: float = 3.0
    last_sigma: float = 0.8
    prior_weight: float = 0.85
    relaxation: float = 1.5
    solver_steps: int = 24
    solver_tolerance: float = 0.005
    blur_root: float = 0.75  # Of the preconditioner. The wider the PSF, the more the crop matters.
    lensless_root: float = 0.5
    error_share: float = 0.5  # Of Wiener's squared error, what a recovery leaves.
    conflict_weight: float = 8.0  # Of the gap between x and z, which a wrong PSF keeps open.
    # No scene explains a frame whose misfit is above so many times its noise, plus this share
    # of its variance. The error is then reported as so many times the scene's energy.
    most_misfit: float = 6.0
    model_error: float = 2e-4
    lost_error: float = 10.0
    final_reach: float = 0.25  # Of the last σ.


class DeconvolutionState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    average: tf.Tensor
    fitted: tf.Tensor  # This and its two neighbours cover the whole scene.
    dual: tf.Tensor
    scheduled: tf.Tensor
    cooling: tf.Tensor
    noise: sensor.Noise
    pixel_noise: tf.Tensor
    contrast: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class Deconvolution(Iteration):
    """Plug-and-play ADMM on all of the scene that lights the sensor, over-relaxed by ρ:

    x = max(D_σ(z + u), 0);   h = z + ρ (x − z);
    z' = argmin ‖y − Az − d‖²_W + λ ‖z − h + u‖² / σ²;   u' = u + z' − h.

    W holds the inverse of each pixel's variance, given the light that x sends there, and d is a
    lensless camera's dark level. The result is the part of x in view.
    """

    defaults = DeconvolutionConstants()
    default_depth = 12

    @classmethod
    def member_of(cls, denoiser: Denoiser) -> Denoiser:
        """The twin has learnt to put back what a blur takes away."""
        return denoiser.specialist(white_noise=False)

    @staticmethod
    def suits(operator: Operator) -> bool:
        return operator.is_convolution

    def start(
        self, y: tf.Tensor, operator: Convolution, depth: int, noise: tf.Tensor | None
    ) -> DeconvolutionState:
        own, frames = self.constants, operator.as_frames(y)
        found, contrast = sensor.estimated(frames, operator.arrays["response"])
        found = found._replace(slope=operator.arrays.get("slope", found.slope) + 0 * found.slope)
        if noise is not None:
            found = found._replace(level=tf.maximum(per_image(noise), 1e-3 * found.level))
        gain = tf.reduce_sum(operator.arrays["psf"], [0, 1])
        guess = _extended(found.light + 0 * frames if operator.is_lensless else frames, operator)
        spread = per_image(tf.sqrt(mean(contrast)))
        guess, pixel_noise = guess / gain, found.variance(frames)
        fitted = self._fit(guess, guess, spread / 2, frames, pixel_noise, operator)
        image = centred(fitted, operator.image_shape[:2])
        return DeconvolutionState(
            image=image,
            noisy=image,
            sigma=mean(spread),
            variance=0 * image,
            fitted=fitted,
            dual=0 * fitted,
            scheduled=tf.constant(own.first_sigma),
            cooling=tf.constant((own.last_sigma / own.first_sigma) ** (1 / max(depth - 1, 1))),
            noise=found,
            pixel_noise=pixel_noise,
            contrast=contrast,
            average=fitted,
        )

    def call(
        self,
        state: DeconvolutionState,
        y: tf.Tensor,
        *,
        operator: Convolution,
        layer: tf.Tensor,
        training: bool = False,
    ) -> DeconvolutionState:
        own, frames, noise = self.constants, operator.as_frames(y), state.noise
        error = _wiener_error(state.contrast, noise.level, operator)
        sigma = state.scheduled * tf.sqrt(error)
        dual = per_image(sigma / state.sigma) ** 2 * state.dual
        scene, variance = self.denoise(state.fitted + dual, sigma, layer, training)
        scene = tf.nn.relu(scene)

        relaxed = state.fitted + own.relaxation * (scene - state.fitted)
        light = operator.filtered(scene, operator.transfer, operator.sensor)
        light += tf.reduce_mean(frames - light, [1, 2], keepdims=True)
        spread = noise.variance(tf.stop_gradient(light))
        fitted = self._fit(state.fitted, relaxed - dual, per_image(sigma), frames, spread, operator)
        # The denoiser cannot see what the blur took away, nor that no scene fits the readings.
        error = own.error_share * error + own.conflict_weight * mean((fitted - scene) ** 2)
        is_lost = self._misfit(fitted, frames, spread, operator) > 1
        error += tf.where(is_lost, own.lost_error * mean(scene**2), 0)
        image, noisy, variance = (
            centred(part, operator.image_shape[:2])
            for part in (scene, state.fitted + dual, variance)
        )
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=sigma,
            variance=variance * per_image(error / (mean(variance) + TINY)),
            fitted=fitted,
            dual=dual + fitted - relaxed,
            scheduled=state.scheduled * state.cooling,
            pixel_noise=spread,
            average=self.averaged(state.average, scene, layer),
        )

    def finish(self, state: DeconvolutionState, y: tf.Tensor, operator: Convolution) -> tf.Tensor:
        """Fits y once more, so the result may dip below zero."""
        sigma, frames = self.constants.final_reach * per_image(state.sigma), operator.as_frames(y)
        scene = self._fit(state.average, state.average, sigma, frames, state.pixel_noise, operator)
        return centred(scene, operator.image_shape[:2])

    def _misfit(
        self, scene: tf.Tensor, frames: tf.Tensor, variance: tf.Tensor, operator: Convolution
    ) -> tf.Tensor:
        """[B], in units of the most that a right PSF leaves."""
        own, kept = self.constants, _kept(operator)
        misfit = frames - operator.filtered(scene, operator.transfer, operator.sensor)
        spread = tf.math.reduce_variance(frames, [1, 2], keepdims=True)
        most = own.most_misfit * variance + own.model_error * spread
        return mean(kept * _less_offset(misfit, kept / most, operator) ** 2 / most)

    def _fit(
        self,
        first: tf.Tensor,
        prior: tf.Tensor,
        sigma: tf.Tensor,
        frames: tf.Tensor,
        variance: tf.Tensor,
        operator: Convolution,
    ) -> tf.Tensor:
        """The step in z, by conjugate gradient from `first`.

        The preconditioner is a root of the circulant inverse. The whole inverse would magnify
        what the crop does at the edges.
        """
        own, transfer = self.constants, operator.transfer
        weights = _kept(operator) * sigma**2 / (own.prior_weight * variance)
        usual = tf.reduce_mean(weights, [1, 2], keepdims=True)

        def seen(scene: tf.Tensor) -> tf.Tensor:
            return operator.filtered(scene, transfer, operator.sensor)

        def pull(misfit: tf.Tensor) -> tf.Tensor:
            misfit = weights * _less_offset(misfit, weights, operator)
            return operator.filtered(misfit, tf.math.conj(transfer), operator.scene)

        root = own.lensless_root if operator.is_lensless else own.blur_root
        gains = (tf.transpose(usual, [0, 3, 1, 2]) * tf.abs(transfer) ** 2 + 1) ** -root
        step, _ = conjugate_gradient(
            lambda scene: pull(seen(scene)) + scene,
            pull(frames - seen(first)) + prior - first,
            own.solver_steps,
            0 if operator.is_lensless else own.solver_tolerance,
            lambda scene: operator.filtered(scene, gains, operator.scene),
        )
        return first + step


def _extended(frames: tf.Tensor, operator: Convolution) -> tf.Tensor:
    """To the whole scene, by repeating the edges."""
    for axis, (seen, side) in enumerate(zip(operator.sensor, operator.scene, strict=True), 1):
        places = tf.clip_by_value(tf.range(side) - side // 2 + seen // 2, 0, seen - 1)
        frames = tf.gather(frames, places, axis=axis)
    return frames


def _kept(operator: Convolution) -> tf.Tensor:
    return operator.as_frames(operator.arrays.get("kept", tf.ones(operator.equations)))


def _less_offset(misfit: tf.Tensor, weights: tf.Tensor, operator: Convolution) -> tf.Tensor:
    """Behind a lens, a dark level is no different from the scene's own, and stays in the image."""
    if not operator.is_lensless or "wrapped" in operator.arrays:
        return misfit
    total, weight = (tf.reduce_sum(part, [1, 2], True) for part in (weights * misfit, weights))
    return misfit - operator.arrays.get("has_offset", 1.0) * tf.math.divide_no_nan(total, weight)


def _wiener_error(contrast: tf.Tensor, level: tf.Tensor, operator: Convolution) -> tf.Tensor:
    """The mean square [B], on a photograph of that variance."""
    power = contrast * photographs.power(*operator.sensor)[..., None]
    response = tf.transpose(operator.arrays["response"], [1, 2, 0])
    return mean(power / (1 + power * response / level)) + TINY
