"""How arrays travel: as real float32 and int32, which REST can carry."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ldamp_tf.core.errors import InputError

if TYPE_CHECKING:
    from ldamp_tf.operators import Operator

type Arrays = Mapping[str, np.ndarray]

DEFAULT, DESCRIBE, ALIAS_PREFIX = "serving_default", "describe", "operator_"  # Of signatures.
# The outputs beside `image` and `valid`, in the order of the fields of `Evidence`.
EVIDENCE = ("uncertainty", "forecast", "unexplained", "doubt", "set_aside", "remarks")
MOST_IMAGES, MOST_VECTORS = 32, 4096  # In one batch of a server that batches.


def encode(array: np.ndarray) -> np.ndarray:
    if np.iscomplexobj(array):
        return np.stack([array.real, array.imag], -1, dtype=np.float32)
    return array.astype(np.int32 if array.dtype.kind in "iu" else np.float32)


def rows(y: np.ndarray, is_complex: bool) -> np.ndarray:
    """[batch, ...] as [batch, m], or [batch, m, 2] if the model takes complex numbers."""
    if y.dtype.kind not in ("buifc" if is_complex else "buif"):
        kind = "complex" if is_complex else "real"
        raise InputError(f"y holds {y.dtype}, but the model takes {kind} numbers")
    with np.errstate(over="ignore"):  # The server marks such a row as not valid.
        flat = y.reshape(len(y), np.prod(y.shape[1:], dtype=int))
        flat = np.where(np.isnan(flat), np.nan * flat, flat)  # A missing reading lacks both parts.
        return encode(flat.astype(np.complex64 if is_complex else np.float32))


def measurements(y: Any, operator: Operator) -> tuple[np.ndarray, bool]:
    """y as a request holds it, and whether it was a batch."""
    is_batch = np.ndim(y) > len(operator.y_shape)
    return rows(np.asarray(y if is_batch else [y]), operator.is_complex), is_batch
