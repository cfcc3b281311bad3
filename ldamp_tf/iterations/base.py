"""What every iteration is, and the steps that several share."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import tensorflow as tf

from ldamp_tf.core.nesting import Nesting
from ldamp_tf.denoisers import Denoiser, Posterior
from ldamp_tf.linalg.batches import TINY, as_float, mean, per_image
from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator
from ldamp_tf.operators.levels import flat_fit as flat_fit  # The usual start.

State = Any  # A NamedTuple of tensors, with at least the fields `image`, `noisy` and `sigma`.


@dataclasses.dataclass(frozen=True)
class Constants:
    probe_step: float = 1e-3
    averaging: float = 4.0  # How far the mean of the layers' estimates leans to the late ones.


class Iteration(Nesting, keras.layers.Layer):
    """One layer of a recovery algorithm: (state, y, operator) → state.

    In a state, `noisy` is what the denoiser was given, `sigma` its noise level [B] and `image`
    the estimate, whose expected squared error is `variance`, where there is one.
    `layer` counts from 0. y and the operator come from the likelihood, so their noise is white.
    `constants` overrides fields of the class's `defaults`, and a saved model holds them all.
    """

    parts = ("denoiser",)
    defaults: ClassVar[Any] = Constants()
    default_depth: ClassVar[int] = 10
    patient_depth: ClassVar[int] = 16  # Whoever waits for an ensemble wants the last 0.1 dB too.
    has_white_noise: ClassVar[bool] = True  # In what the denoiser is given.
    is_verbatim: ClassVar[bool] = False  # Whether a recovery must add nothing to it.
    needs_factor: ClassVar[bool] = False  # Whether it takes least-squares steps.

    def __init__(
        self, denoiser: Denoiser, constants: Mapping[str, float] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.denoiser = denoiser
        self.constants = dataclasses.replace(self.defaults, **constants or {})
        self.built = True

    @property
    def probes(self) -> bool:
        return not self.denoiser.predicts_variance

    @classmethod
    def member_of(cls, denoiser: Denoiser) -> Denoiser:
        """The specialist that serves this method best."""
        return denoiser.specialist(cls.has_white_noise)

    @staticmethod
    def suits(operator: Operator) -> bool:
        """Whether it can run on this operator at all."""
        return operator.degree == 1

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

    def expected_error(self, state: State, operator: Operator) -> tf.Tensor:
        """Squared, in each pixel. With no variance in the state: δσ², as in state evolution."""
        overall = per_image(state.sigma**2) * as_float(operator.samples / operator.pixels)
        return getattr(state, "variance", overall + 0 * state.image)

    def denoise(
        self, noisy: tf.Tensor, sigma: tf.Tensor, layer: tf.Tensor, training: bool
    ) -> Posterior:
        """The estimate and its variance, with the image mirrored differently in each layer.

        Mirroring is free, and keeps the denoiser from making the same mistakes each time.
        """
        if not self.denoiser.predicts_variance:
            image = self.denoiser(noisy, sigma, training=training)
            divergence = self.probe(noisy, sigma, image, layer, training)
            return Posterior(image, per_image(mean(sigma**2) * divergence) * tf.ones_like(image))
        if len(sigma.shape) == 4:
            sigma = _mirror(sigma, layer)
        posterior = self.denoiser.posterior(_mirror(noisy, layer), sigma, training)
        return Posterior(*(_mirror(part, layer) for part in posterior))

    def probe(
        self, noisy: tf.Tensor, sigma: tf.Tensor, image: tf.Tensor, layer: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """div D / n ≈ ⟨b, D(r + εb) − D(r)⟩ / nε for random signs b (Ramani et al. 2008)."""
        direction = signs(tf.shape(noisy)[1:], layer)
        step = self.constants.probe_step * tf.reduce_max(tf.abs(noisy), [1, 2, 3]) + TINY
        probed = self.denoiser(noisy + per_image(step) * direction, sigma, training=training)
        return tf.stop_gradient(mean(direction * (probed - image)) / step)

    def averaged(self, average: tf.Tensor, image: tf.Tensor, layer: tf.Tensor) -> tf.Tensor:
        """A running mean of the layers' estimates. Their mistakes differ, and partly cancel."""
        weight = tf.minimum(self.constants.averaging / as_float(layer + 1), 1)
        return average + weight * (image - average)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "constants": dataclasses.asdict(self.constants)}


def _mirror(images: tf.Tensor, layer: tf.Tensor) -> tf.Tensor:
    for axis in (1, 2):
        order = tf.range(tf.shape(images)[axis])
        flipped = tf.gather(images, tf.where(layer // axis % 2 == 1, order[::-1], order), axis=axis)
        images = tf.ensure_shape(flipped, images.shape)
    return images
