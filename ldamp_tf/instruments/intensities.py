"""Cameras behind phase masks, or behind a medium whose complex matrix was measured."""

from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments import matrices
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.layouts import arrange
from ldamp_tf.operators import Intensities, MaskedFields, Operator

MOST_NEGATIVE = 0.5  # Of the mean reading. Noise leaves a few readings below zero, but not far.
CENTRING_LEAD = 6.0  # In standard errors.


def interpret(instrument: Description, y: np.ndarray | None) -> tuple[Any, Operator]:
    if instrument.is_colour or instrument.block:
        raise InputError("`intensity` takes whole grey images; give each colour as a frame")
    if instrument.phases is not None:
        operator = Intensities(MaskedFields(_masks(instrument)))
    elif np.iscomplexobj(instrument.matrix):
        operator = Intensities(matrices.interpret(instrument, None)[1])
    else:
        raise InputError("`intensity` needs `phases`, or a complex `matrix`")
    if y is None:
        return None, operator
    if np.iscomplexobj(y) or np.nanmean(np.minimum(y, 0)) < -MOST_NEGATIVE * np.nanmean(y):
        raise InputError("y is complex or often negative, but `intensity` expects |A x|²")
    if instrument.phases is None:
        is_picture = y.ndim > 1 and np.prod(y.shape[-2:]) == operator.samples
        y = y.reshape(*y.shape[:-2], -1) if is_picture else y
        return arrange(y, operator.y_shape, False), operator
    if y.ndim == 3 and y.shape != operator.y_shape and y.shape[:2] == operator.y_shape[1:]:
        y = np.moveaxis(y, -1, 0)
    return _from_corner(arrange(y, operator.y_shape, False), operator, instrument), operator


def _masks(instrument: Description) -> np.ndarray:
    """As [K,H,W]. Real values are factors if there are only two or three, and else angles."""
    masks = instrument.phases
    if masks.ndim not in (2, 3):
        raise InputError(f"`phases` has shape {masks.shape}; expected [masks, H, W]")
    masks = masks.reshape(-1, *masks.shape) if masks.ndim == 2 else masks
    masks = np.moveaxis(masks, -1, 0) if masks.shape[-1] < min(masks.shape[:2]) else masks
    if instrument.shape and masks.shape[1:] != instrument.plane:
        raise InputError(f"`phases` are {masks.shape[1:]}, but `shape` is {instrument.plane}")
    if np.iscomplexobj(masks) or np.isin(np.abs(masks), (0, np.abs(masks).max())).all():
        return masks
    if np.abs(masks).max() > 2.001 * np.pi:
        raise InputError("`phases` is real and exceeds 2π; give complex factors, or radians")
    note("`phases` is real, and is read as angles in radians")
    return np.exp(1j * masks)


def _from_corner(y: np.ndarray, operator: Intensities, instrument: Description) -> np.ndarray:
    """With the zero frequency in the corner. Any scene's speckle resembles that of an even one."""
    shifted = np.fft.ifftshift(y, (-2, -1))
    if instrument.centered is not None:
        return shifted if instrument.centered else y
    even = np.sqrt(operator.measure(np.ones([1, *operator.image_shape], np.float32))[0])
    roots = (np.sqrt(np.fmax(own, 0)).reshape(-1, len(even)).mean(0) for own in (y, shifted))
    as_given, as_centred = (np.corrcoef(even, own)[0, 1] for own in roots)
    if not (as_centred - as_given) * np.sqrt(len(even)) > CENTRING_LEAD:
        return y
    note("y has its zero frequency in the centre, and is read so; see `centered`")
    return shifted
