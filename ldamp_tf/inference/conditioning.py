"""An operator as the methods need it. A = A′ · gain, and a recovery divides by the gain again."""

import numpy as np
import tensorflow as tf

from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator, stored

SAFE_SIZES = (1e-4, 1e5)  # Beyond them, float32 loses the fourth powers that solvers form.
SCALED_ARRAYS = ("matrix", "phases", "maps")


def conditioned(operator: Operator) -> Operator:
    grey = operator.grey
    size = float(tf.reduce_max(tf.abs(grey.measure(signs([1, *grey.image_shape], 0)))))
    size **= 1 / grey.degree
    if SAFE_SIZES[0] < size < SAFE_SIZES[1] or not size or not grey.kind:
        return operator
    return _divided(operator, np.array(size, np.float32))


def _divided(operator: Operator, gain: np.ndarray) -> Operator:
    arrays = operator.grey.stored_arrays()
    arrays |= {name: arrays[name] / gain.ravel() for name in arrays.keys() & SCALED_ARRAYS}
    whole = stored.rebuild(operator, arrays)
    prefix = "" if whole.grey is whole else "0."
    return whole.with_arrays({**whole.arrays, f"{prefix}gain": gain})
