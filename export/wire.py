"""How measurements and operators travel: as real float32 and int32, which REST can carry."""

from typing import Any

import numpy as np

from ldamp_tf.operators import Operator, stored
from ldamp_tf.operators.measured import as_rows

ALIAS_PREFIX = "operator_"


def measurements(y: Any, operator: Operator) -> tuple[np.ndarray, bool]:
    """y as [batch, m] or [batch, m, 2], and whether it was a batch."""
    rows, is_batch = as_rows(y, operator)
    return rows.reshape(len(rows), operator.samples, *[2] * operator.is_complex), is_batch


def operator_inputs(operator: Operator) -> dict[str, np.ndarray]:
    """The inputs beside y of a model that takes any size."""
    grey = operator.grey
    arrays = {"shape": np.array(grey.image_shape[:2]), **grey.stored_arrays()}
    return {name: encode(array) for name, array in arrays.items() if array.ndim}


def encode(array: np.ndarray) -> np.ndarray:
    if np.iscomplexobj(array):
        return np.stack([array.real, array.imag], -1, dtype=np.float32)
    return array.astype(np.int32 if array.dtype.kind in "iu" else np.float32)


def alias(operator: Operator) -> str:
    """A second name for the signature, by which a client tells that it holds the same operator."""
    return ALIAS_PREFIX + stored.digest(operator)
