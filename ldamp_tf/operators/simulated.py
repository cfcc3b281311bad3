"""Random instruments of each kind, and their readings."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.linalg.noise import with_noise
from ldamp_tf.operators.base import Operator
from ldamp_tf.operators.registry import SIMULATED
from ldamp_tf.operators.stacks import Colour, PerChannel


def random_operator(
    kind: str, shape: Sequence[int], rate: float, seed: int | tf.Tensor = 0
) -> Operator:
    """`rate` is m/n, a complex measurement counting once. A shape [H,W,3] makes it colour."""
    limits.check_rate(rate)
    limits.check_image(shape[:2], "shape")
    if kind not in SIMULATED:
        raise InputError(f"`operator` is {kind!r}; expected one of {', '.join(SIMULATED)}")
    cls = SIMULATED[kind]

    def draw(channel: int) -> Operator:
        return cls.random(tuple(shape[:2]), rate, tf.stack([tf.cast(seed, tf.int64), channel]))

    if tuple(shape[2:]) != (3,):
        return draw(1)
    return PerChannel([*map(draw, range(3))]) if hasattr(cls, "stackable") else Colour(draw(1))


def simulate(
    operator: Operator, image: np.ndarray, snr_db: float | None = None, seed: int = 0
) -> np.ndarray:
    """The y of one image, in the form that `recover` takes."""
    if image.shape not in (operator.layout.shape, (*operator.layout.shape, 1)):
        raise InputError(
            f"the image is {image.shape}, but the operator takes {operator.layout.shape}"
        )
    rows = operator.measure(operator.layout.to_planes(image)).numpy()
    y = (rows.view(np.complex64) if operator.is_complex else rows).reshape(operator.y_shape)
    if operator.detector:
        return operator.detector.simulate(y, snr_db, seed)
    return with_noise(y, snr_db, seed)
