"""Operators from the arrays that files and requests hold."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ldamp_tf.operators import checks
from ldamp_tf.operators.base import Operator, Size
from ldamp_tf.operators.blocks import Blocks
from ldamp_tf.operators.colour import per_channel
from ldamp_tf.operators.diffraction import CodedDiffraction
from ldamp_tf.operators.fourier import Fourier, MultiCoil
from ldamp_tf.operators.hadamard import Hadamard
from ldamp_tf.operators.matrix import Matrix

STACKABLE = ("matrix", "positions", "phases", "samples")  # One for each channel of colour.


def build(kind: str, shape: Sequence[Size], arrays: Mapping[str, Any]) -> Operator:
    """The inverse of `Operator.stored_arrays`. Only a matrix heeds the channels of `shape`."""
    own = {name: arrays[name] for name in STACKABLE if name in arrays}
    if any(len(array.shape) == 3 for array in own.values()):
        three = [tf.equal(tf.shape(array)[:1], 3) for array in own.values()]
        checks.require(tf.reduce_all(three), "an operator's arrays may be stacked only three deep")
        return per_channel(
            [build(kind, shape[:2], {k: v[i] for k, v in own.items()}) for i in range(3)]
        )
    operator: Operator
    match kind:
        case "matrix":
            operator = Matrix(arrays["matrix"], shape)
        case "cdp":
            operator = CodedDiffraction(arrays["phases"], arrays["samples"])
        case "fourier":
            operator = Fourier(arrays["mask"], bool(np.all(arrays.get("real", False))))
        case "multicoil":
            operator = MultiCoil(arrays["mask"], arrays["maps"])
        case "block":
            operator = Blocks(arrays["matrix"], shape[:2], arrays.get("positions"))
        case _:
            operator = Hadamard(arrays["patterns"], shape[:2], arrays.get("permutation"))
    given, found = tf.stack(shape[:2]), tf.stack(operator.image_shape[:2])
    checks.require(
        tf.reduce_all(given == found), "shape is {}, but the operator's is {}", given, found
    )
    return operator


def digest(operator: Operator) -> str:
    """A short name that is the same for the same operator, wherever it was loaded."""
    grey = operator.grey
    state = hashlib.sha256(f"{grey.kind} {operator.image_shape}".encode())
    for _, array in sorted(grey.stored_arrays().items()):
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()[:16]
