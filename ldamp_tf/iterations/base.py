"""What every iteration is, and the steps that several share."""

from typing import Any, ClassVar

import keras
import tensorflow as tf

from ldamp_tf.core.nesting import Nesting
from ldamp_tf.denoisers import Denoiser, Posterior
from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator

State = Any  # A NamedTuple of tensors, with at least the fields `image`, `noisy` and `sigma`.

PROBE_STEP = 1e-3
AVERAGING = 4.0
TINY = 1e-12  # A variance of nothing, where the network has scaled the image to about one.


class Iteration(Nesting, keras.layers.Layer):
    """One layer of a recovery algorithm: (state, y, operator) → state.

    In a state, `noisy` is what the denoiser was given, `sigma` its noise level [B] and `image`
    the estimate, whose expected squared error is `variance`, where there is one.
    `layer` counts from 0.
    """

    parts = ("denoiser",)
    default_depth: ClassVar[int] = 10
    patient_depth: ClassVar[int] = 16  # Whoever waits for an ensemble wants the last 0.1 dB too.
    has_white_noise: ClassVar[bool] = True  # In what the denoiser is given.
    needs_factor: ClassVar[bool] = False  # Whether it takes least-squares steps.

    def __init__(self, denoiser: Denoiser, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.denoiser = denoiser
        self.built = True

    @property
    def probes(self) -> bool:
        return not self.denoiser.predicts_variance

    def start(self, y: tf.Tensor, operator: Operator, depth: int, noise: tf.Tensor | None) -> State:
        """The state before the first of `depth` layers. `noise` is y's variance [B], if known."""
        raise NotImplementedError

    def call(
        self,
        state: State,
        y: tf.Tensor,
        *,
        operator: Operator,
        layer: tf.Tensor,
        training: bool = False,
    ) -> State:
        raise NotImplementedError

    def finish(self, state: State, y: tf.Tensor, operator: Operator) -> tf.Tensor:
        """The answer, after the last layer."""
        return state.image

    def denoise(
        self, noisy: tf.Tensor, sigma: tf.Tensor, layer: tf.Tensor, training: bool
    ) -> Posterior:
        """The estimate and its variance, with the image mirrored differently in each layer.

        Mirroring is free, and keeps the denoiser from making the same mistakes each time.
        """
        if not self.denoiser.predicts_variance:
            image = self.denoiser(noisy, sigma, training=training)
            divergence = self.probe(noisy, sigma, image, layer, training)
            return Posterior(image, each(mean(sigma**2) * divergence) * tf.ones_like(image))
        if len(sigma.shape) == 4:
            sigma = _mirror(sigma, layer)
        posterior = self.denoiser.posterior(_mirror(noisy, layer), sigma, training)
        return Posterior(*(_mirror(part, layer) for part in posterior))

    def probe(
        self, noisy: tf.Tensor, sigma: tf.Tensor, image: tf.Tensor, layer: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """div D / n ≈ ⟨b, D(r + εb) − D(r)⟩ / nε for random signs b (Ramani et al. 2008)."""
        direction = signs(tf.shape(noisy)[1:], layer)
        step = PROBE_STEP * tf.reduce_max(tf.abs(noisy), [1, 2, 3]) + TINY
        probed = self.denoiser(noisy + each(step) * direction, sigma, training=training)
        return tf.stop_gradient(mean(direction * (probed - image)) / step)


def each(values: tf.Tensor) -> tf.Tensor:
    """One number for each example, shaped to multiply images."""
    return tf.reshape(values, [-1, 1, 1, 1])


def mean(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, list(range(1, len(values.shape))))


def energy(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(values), list(range(1, len(values.shape))))


def real(size: int | tf.Tensor) -> tf.Tensor:
    return tf.cast(size, tf.float32)


def blank(y: tf.Tensor, operator: Operator) -> tf.Tensor:
    return tf.zeros([tf.shape(y)[0], *operator.image_shape])


def flat_fit(y: tf.Tensor, operator: Operator) -> tf.Tensor:
    """The even grey that explains y best, and black where the operator is blind to grey."""
    return each(grey_level(y, white_response(operator), operator)) + blank(y, operator)


def white_response(operator: Operator) -> tf.Tensor:
    return operator.measure(tf.ones([1, *operator.image_shape]))


def grey_level(y: tf.Tensor, response: tf.Tensor, operator: Operator) -> tf.Tensor:
    return tf.reduce_sum(y * response, 1) / (energy(response) + 1e-4 * operator.energy)


def split_grey(y: tf.Tensor, white: tf.Tensor, operator: Operator) -> tuple[tf.Tensor, tf.Tensor]:
    """The grey that explains y best, [B,1,1,1], and the rest of y. `white` is the response to 1."""
    level = grey_level(y, white, operator)
    return each(level), y - level[:, None] * white


def averaged(
    average: tf.Tensor, image: tf.Tensor, layer: tf.Tensor, lean: float = AVERAGING
) -> tf.Tensor:
    """A running mean that leans to the late layers. Their mistakes differ, and partly cancel."""
    return average + tf.minimum(lean / real(layer + 1), 1) * (image - average)


def _mirror(images: tf.Tensor, layer: tf.Tensor) -> tf.Tensor:
    for axis in (1, 2):
        order = tf.range(tf.shape(images)[axis])
        flipped = tf.gather(images, tf.where(layer // axis % 2 == 1, order[::-1], order), axis=axis)
        images = tf.ensure_shape(flipped, images.shape)
    return images
