"""Generalised VAMP, for readings of intensity."""

import dataclasses
from typing import NamedTuple

import keras
import tensorflow as tf

from ldamp_tf.iterations.base import Constants, Iteration
from ldamp_tf.likelihoods import intensity
from ldamp_tf.likelihoods.intensity import Belief, Noise
from ldamp_tf.likelihoods.white_noise import residual
from ldamp_tf.linalg.batches import TINY, as_float, mean, per_image
from ldamp_tf.operators import Intensities, Operator
from ldamp_tf.operators.levels import blank


@dataclasses.dataclass(frozen=True)
class GVAMPConstants(Constants):
    least_fit: float = 0.05  # Of the share of the light that the first image explains.
    most_fit: float = 0.8
    first_noise: float = 0.1  # Too high, since noise that is assumed only slows the first layers.
    least_noise: float = 1e-7  # Both are relative to the mean intensity.
    damping: float = 0.7
    most_slope: float = 0.95
    # Below this share of the noise, a belief would hardly move and rounding would set the step.
    least_doubt: float = 0.02
    # The denoiser cannot see that a run has stalled, but the readings show it. The error is then
    # reported as so many times the image's energy.
    most_unexplained: float = 0.75
    lost_error: float = 2.0


class GVAMPState(NamedTuple):
    image: tf.Tensor
    noisy: tf.Tensor
    sigma: tf.Tensor
    variance: tf.Tensor
    guess: tf.Tensor  # The estimate, less what it owes to the noise in `noisy`.
    guess_error: tf.Tensor
    field: Belief
    noise: Noise
    least_noise: Noise
    average: tf.Tensor


@keras.saving.register_keras_serializable("ldamp_tf")
class GVAMP(Iteration):
    """Generalised VAMP (Schniter, Rangan and Fletcher 2016) for y = |A x|² + noise, and x ≥ 0:

    ỹ = ext E[z | y, p];   r = ext LMMSE_x(g, ỹ);   g' = ext D_σ(r);   p' = ext LMMSE_z(g', ỹ).

    ext takes out of an estimate what it owes to its own input, which leaves an independent error.
    The levels of shot noise and of readout noise are learnt on the way.
    """

    defaults = GVAMPConstants()
    default_depth = 16
    patient_depth = 24
    needs_factor = True

    @staticmethod
    def suits(operator: Operator) -> bool:
        return isinstance(operator, Intensities)

    def start(
        self, y: tf.Tensor, operator: Intensities, depth: int, noise: tf.Tensor | None
    ) -> GVAMPState:
        own, field = self.constants, operator.field
        light = mean(tf.nn.relu(y))[:, None] + TINY
        outline = operator.arrays.get("outline", 1.0) + blank(y, operator)
        # The covariance of two speckle patterns tells how much of one field the other holds.
        speckle = operator.measure(outline)
        brightness = mean(speckle)[:, None] + 1e-30
        speckle = speckle / brightness - 1
        fit = mean((y / light - 1) * speckle) / (mean(speckle**2) + TINY)
        fit = tf.clip_by_value(fit, own.least_fit, own.most_fit)[:, None]
        guess = per_image(tf.sqrt(fit * light / brightness)) * outline
        error = (1 - fit) * light * as_float(operator.samples) / field.energy
        least = Noise(own.least_noise * light, (own.least_noise * light) ** 2)
        if noise is not None:
            least = least._replace(readout=least.readout + noise[:, None])
        first = own.first_noise * light
        return GVAMPState(
            image=guess,
            noisy=guess,
            sigma=tf.sqrt(error[:, 0]),
            variance=0 * guess,
            guess=guess,
            guess_error=error,
            field=Belief(field.measure(guess), (1 - fit) * light / 2),
            noise=Noise(first, 0.1 * first**2 + least.readout),
            least_noise=least,
            average=guess,
        )

    def call(
        self,
        state: GVAMPState,
        y: tf.Tensor,
        *,
        operator: Intensities,
        layer: tf.Tensor,
        training: bool = False,
    ) -> GVAMPState:
        own, field = self.constants, operator.field
        is_read = operator.arrays.get("is_read", tf.math.is_finite(y))
        found, noise = intensity.posterior(y, is_read, state.field, state.noise)
        noise = tf.nest.map_structure(tf.maximum, noise, state.least_noise)
        linear = self._as_linear(found, state.field)

        step, settled = _fit(state.guess, state.guess_error, linear, field)
        share = settled / tf.cast(field.pixels, tf.float64)
        noisy = state.guess + step / per_image(as_float(share))
        power = state.guess_error * as_float(tf.maximum(1 / share - 1, 1e-9)) + TINY
        image, variance = self.denoise(noisy, tf.sqrt(power[:, 0]), layer, training)
        slope = mean(tf.where(image > 0, variance, 0))[:, None] / power
        slope = tf.stop_gradient(tf.clip_by_value(slope, 1e-4, own.most_slope))
        image = tf.nn.relu(image)
        guess = (image - per_image(slope) * noisy) / per_image(1 - slope)
        error = power * slope / (1 - slope)

        step, settled = _fit(guess, error, linear, field)
        share = tf.minimum(as_float(settled) / as_float(field.equations), 0.999)
        belief = _extrinsic(field.measure(guess + step), linear, share)

        def damped(old: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
            return old + tf.where(layer > 0, own.damping, 1.0) * (new - old)

        def damped_variance(old: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
            return damped(tf.sqrt(old), tf.sqrt(new)) ** 2

        is_lost = intensity.unexplained(y, operator, image) > own.most_unexplained
        doubt = damped_variance(state.field.variance, belief.variance)
        return state._replace(
            image=image,
            noisy=noisy,
            sigma=tf.sqrt(power[:, 0]),
            variance=variance + per_image(tf.where(is_lost, own.lost_error * mean(image**2), 0)),
            guess=damped(state.guess, guess),
            guess_error=damped_variance(state.guess_error, error),
            field=Belief(
                damped(state.field.mean, belief.mean),
                tf.maximum(doubt, own.least_doubt * noise.shot),
            ),
            noise=noise,
            average=self.averaged(state.average, image, layer),
        )

    def finish(self, state: GVAMPState, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        return state.average

    def _as_linear(self, found: Belief, prior: Belief) -> Belief:
        """Readings of z in white noise that would have led from the `prior` to what was `found`.

        If the prior is right, the variance falls by the square of the move. Where it was too sure
        of itself, the move is the safer measure, of the step's length and of its noise.
        """
        move = mean((found.mean - prior.mean) ** 2)[:, None] / prior.variance
        least = tf.clip_by_value(move / 2, self.constants.least_doubt / 20, 0.5)
        linear = _extrinsic(
            found.mean, prior, tf.minimum(found.variance / prior.variance, 1 - least)
        )
        seen = mean((linear.mean - prior.mean) ** 2)[:, None] - prior.variance
        return linear._replace(variance=tf.maximum(linear.variance, seen))


def _extrinsic(estimate: tf.Tensor, given: Belief, slope: tf.Tensor) -> Belief:
    """What `estimate` adds to the belief that it was `given`, and follows with this mean slope."""
    slope = tf.stop_gradient(slope)
    return Belief(
        given.mean + (estimate - given.mean) / (1 - slope), given.variance * slope / (1 - slope)
    )


def _fit(
    guess: tf.Tensor, error: tf.Tensor, linear: Belief, field: Operator
) -> tuple[tf.Tensor, tf.Tensor]:
    """The least-squares step from `guess`, and how many degrees of freedom it settles, [B,1]."""
    ridge = linear.variance / error
    eigenvalues, counts = (tf.cast(part, tf.float64) for part in field.spectrum)
    settled = tf.reduce_sum(counts * eigenvalues / (eigenvalues + tf.cast(ridge, tf.float64)), 1)
    return field.least_squares(residual(linear.mean, field, guess), ridge), settled[:, None]
