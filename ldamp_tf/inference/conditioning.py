"""An operator as the methods need it. A = A′ · gain, and a recovery divides by the gain again."""

import numpy as np
import tensorflow as tf
from scipy import ndimage

from ldamp_tf.linalg.probes import signs
from ldamp_tf.operators import Operator, stored

SAFE_SIZES = (1e-4, 1e5)  # Beyond them, float32 loses the fourth powers that solvers form.
SCALED_ARRAYS = ("matrix", "phases", "maps", "psf")
MOST_ROWS = 256
SMOOTHING = 2.0  # Pixels.
LEAST_UNEVENNESS = 0.15


def conditioned(operator: Operator) -> Operator:
    grey = operator.grey
    size = float(tf.reduce_max(tf.abs(grey.measure(signs([1, *grey.image_shape], 0)))))
    size **= 1 / grey.degree
    is_safe = SAFE_SIZES[0] < size < SAFE_SIZES[1] or not size or not grey.kind
    scale = np.float32(1 if is_safe else size)
    light = _illumination(grey, scale) if grey.is_flattened and grey.layout.channels == 1 else None
    if light is None:
        return operator if is_safe else _divided(operator, np.array(scale))
    return _divided(operator, scale * light)


def _illumination(operator: Operator, scale: np.float32) -> np.ndarray | None:
    """The lengths of a matrix's columns [H,W,1], where they vary widely and smoothly."""
    matrix = operator.arrays["matrix"][:: operator.equations // MOST_ROWS + 1].numpy() / scale
    lengths = np.sqrt(np.einsum("ij,ij->j", matrix, matrix)).reshape(operator.image_shape)
    if lengths.min() <= 0:
        return None
    logs = np.log(lengths)
    smooth = ndimage.gaussian_filter(logs, (SMOOTHING, SMOOTHING, 0), mode="nearest")
    if np.std(smooth) < max(LEAST_UNEVENNESS, np.std(logs - smooth)):
        return None
    return np.exp(smooth - smooth.max())


def _divided(operator: Operator, gain: np.ndarray) -> Operator:
    arrays = operator.grey.stored_arrays()
    arrays |= {name: arrays[name] / gain.ravel() for name in arrays.keys() & SCALED_ARRAYS}
    whole = stored.rebuild(operator, arrays)
    prefix = "" if whole.grey is whole else "0."
    return whole.with_arrays({**whole.arrays, f"{prefix}gain": gain})
