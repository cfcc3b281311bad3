"""From y as users hold it to the real rows that operators work on."""

from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError, check_finite
from ldamp_tf.core.limits import MOST_MISSING
from ldamp_tf.operators.base import Operator


def as_rows(y: Any, operator: Operator) -> tuple[np.ndarray, bool]:
    """Checks y, and returns it as real rows [B, equations] and whether it was a batch."""
    if not isinstance(operator, Operator):
        raise InputError(
            f"operator is a {type(operator).__name__}; wrap an array in "
            "ldamp_tf.operators.Matrix, or a LinearOperator in ldamp_tf.operators.Custom"
        )
    y = np.asarray(y)
    is_batch = y.shape[1:] == operator.y_shape
    if not y.size or not (is_batch or y.shape == operator.y_shape):
        raise InputError(
            f"y has shape {y.shape}, but the operator gives {operator.y_shape}; "
            "they must agree, after a leading axis of frames if there is one"
        )
    if y.dtype.kind not in "buifc" or (np.iscomplexobj(y) and not operator.is_complex):
        raise InputError(f"y holds {y.dtype}, but the operator gives real numbers")
    if operator.is_complex and not np.iscomplexobj(y):
        raise InputError("y is real, but the operator gives complex numbers; keep their phase")
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(y, np.complex64 if operator.is_complex else np.float32)
    is_missing = np.isnan(rows).reshape(-1, operator.samples)
    if is_missing.any():
        if (share := is_missing.mean(1).max()) > MOST_MISSING:
            raise InputError(f"{share:.0%} of y is NaN; at most a fifth may be missing")
        rows = np.where(np.isnan(rows), rows * np.nan, rows)  # Both parts of a complex reading.
    check_finite(np.where(np.isnan(rows), 0, rows) if is_missing.any() else rows, "y")
    return rows.view(np.float32).reshape(-1, operator.equations), is_batch
