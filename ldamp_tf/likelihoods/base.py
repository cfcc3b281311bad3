"""What every likelihood is, and the problem that it is part of."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from ldamp_tf.core.errors import InputError
from ldamp_tf.linalg.noise import with_noise
from ldamp_tf.operators import Operator

Findings = Any  # A nest of tensors with a row for each image: what a likelihood has learnt.

LIKELIHOODS: dict[str, type[Likelihood]] = {}


@dataclasses.dataclass(frozen=True)
class Likelihood:
    """Restates readings as a linear problem in white Gaussian noise, which any iteration solves.

    A recovery alternates the two, as EM does: `whitened`, the network, then `review`, until that
    finds nothing new. The fields of a subclass are its settings, which files and models store.
    """

    name: ClassVar[str]
    most_reviews: ClassVar[int] = 0

    def __init_subclass__(cls, name: str) -> None:
        cls.name = name
        LIKELIHOODS.setdefault(name, cls)

    def prepare(self, operator: Operator) -> Operator:
        """The operator with any further arrays that this needs, computed once."""
        return operator

    def is_usable(self, y: tf.Tensor) -> tf.Tensor:
        return tf.reduce_all(tf.math.is_finite(y), 1)

    @property
    def knows_polarity(self) -> bool:
        """Whether a negative picture means a detector whose signal falls with light."""
        return False

    def variance(self, y: tf.Tensor, peak: tf.Tensor, told: tf.Tensor | None) -> tf.Tensor | None:
        """Of the noise in y [B], if known. y and `told` are in units of the `peak`."""
        return told

    def first_findings(self, y: tf.Tensor) -> Findings:
        return ()

    def whitened(
        self, y: tf.Tensor, operator: Operator, findings: Findings | None
    ) -> tuple[tf.Tensor, Operator]:
        """`findings` is None in the first run."""
        return y, operator

    def review(
        self, y: tf.Tensor, operator: Operator, estimate: tf.Tensor, findings: Findings, first: bool
    ) -> tuple[Findings, tf.Tensor]:
        """What the denoiser's last `estimate` shows, and which rows must be run again for it."""
        return findings, tf.zeros_like(y[:, 0], tf.bool)

    def cleaned(self, y: np.ndarray, operator: Operator, findings: Findings) -> np.ndarray:
        """The readings without the faults that were found in them."""
        return y

    def summary(
        self, operator: Operator, findings: Findings, like: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The readings [B, m] that were set aside, and the sum [B] of `Remark`s. `like` is [B]."""
        return tf.zeros([tf.size(like), operator.samples], tf.bool), tf.zeros_like(like, tf.int32)

    def simulate(self, clean: np.ndarray, snr_db: float | None, seed: int) -> np.ndarray:
        return with_noise(clean, snr_db, seed)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **dataclasses.asdict(self)}

    @staticmethod
    def from_config(config: dict[str, Any]) -> Likelihood:
        settings = dict(config)
        if (name := settings.pop("name", None)) not in LIKELIHOODS:
            raise InputError(f"the likelihood is {name!r}; expected {', '.join(LIKELIHOODS)}")
        return LIKELIHOODS[name](**settings)


class Gaussian(Likelihood, name="gaussian"):
    """y = A x + white noise, and nothing else."""


class Problem(NamedTuple):
    """Readings, the instrument that took them, and its detector."""

    y: Any
    operator: Operator
    likelihood: Likelihood | None = None  # By default the operator's own, or a `Detector`.
