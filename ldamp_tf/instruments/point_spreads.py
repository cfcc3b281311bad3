"""Cameras that a point spread function describes: blurred ones, and lensless ones."""

from typing import Any

import numpy as np
from scipy import ndimage

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError, note
from ldamp_tf.instruments.description import Description
from ldamp_tf.operators import Convolution, Operator
from ldamp_tf.operators.convolution import EDGES

LEAST_FRAME = 24  # Pixels. A smaller PSF has no room for a dark corner.
CORNER = 16  # A corner is this share of each side, or `LEAST_CORNER` pixels.
LEAST_CORNER = 4
MOST_DARK = 0.5  # Of the peak.
LEAST_SPILL = 0.1  # Of a pixel's light, from beyond the edge.
EDGE_LEAD, SEAMLESS = 0.75, 1.5  # Both are ratios of squared errors.
FAINT, SIGNIFICANCE = 1e-4, 3.0  # Light ends below this share of the peak, or in the noise.


def interpret(instrument: Description, y: np.ndarray | None) -> tuple[Any, Operator]:
    psf = _without_alpha(np.atleast_2d(instrument.psf))
    if psf.ndim == 3 and psf.shape[0] == 3 != psf.shape[2]:
        psf = np.moveaxis(psf, 0, -1)
    if np.iscomplexobj(psf) or psf.shape[2:] not in ((), (1,), (3,)):
        raise InputError(f"`psf` is {psf.dtype} {psf.shape}; expected a grey or colour picture")
    psf = _cleaned(np.atleast_3d(psf).astype(float))
    if y is None:
        if instrument.shape is None:
            raise InputError("`psf` needs the photograph's size, as `shape`, such as 300x400")
        return None, Convolution(
            psf, (*instrument.plane, max(psf.shape[2], *instrument.shape[2:], 1))
        )
    y = _without_alpha(y)
    is_colour = y.ndim > 2 and y.shape[-1] == 3
    sensor = y.shape[-2 - is_colour :][:2]
    if np.iscomplexobj(y) or not 2 <= y.ndim - is_colour <= 3 or min(sensor) < 2:
        raise InputError(f"y is {y.dtype} {y.shape}; `psf` expects a picture, or a stack of them")
    if instrument.is_colour and not is_colour:
        raise InputError(f"`shape` is in colour, but y has shape {y.shape}")
    shape = (*(instrument.plane if instrument.shape else sensor), 3 if is_colour else 1)
    limits.check_recoverable(int(np.prod(shape)))
    operator = Convolution(psf if is_colour else psf.mean(2), shape, sensor)
    frames = np.moveaxis(y.reshape(-1, *sensor, shape[2]), 0, -1).astype(float)
    if shape[:2] != sensor or (edges := _edges(frames, psf.mean(2), operator)) == "open":
        return y, operator
    note(f"the photograph's edges look {edges}, and are taken so")
    return y, Convolution(operator.arrays["psf"], shape, sensor, edges)


def _edges(frames: np.ndarray, psf: np.ndarray, operator: Convolution) -> str:
    """What lies beyond the sensor shows in its outermost pixels. `frames` is [H,W,...]."""
    both_ways = frames, frames.swapaxes(0, 1)
    if operator.is_lensless:
        seams, steps = (
            np.array([np.nanmean((own[0] - own[row]) ** 2) for own in both_ways]) for row in (-1, 1)
        )
        return "wrapped" if (seams < SEAMLESS * steps).all() else "open"
    errors = np.zeros(len(EDGES))
    for rows, profile in zip(both_ways, (psf.sum(1), psf.sum(0)), strict=True):
        centre = len(profile) // 2
        for own, tail in (rows, profile[centre + 1 :]), (rows[::-1], profile[:centre][::-1]):
            depth = np.sum(tail.sum() - np.cumsum(tail) > LEAST_SPILL) + 1
            inside, beyond = own[depth], (own[depth], 0, own[-1 - depth])
            errors += [
                np.nansum((inside + tail.sum() * (far - inside) - own[0]) ** 2) for far in beyond
            ]
    return EDGES[errors.argmin()] if errors.min() < EDGE_LEAD * errors[0] else "open"


def _without_alpha(picture: np.ndarray) -> np.ndarray:
    return picture[..., :3] if picture.ndim == 3 and picture.shape[2] == 4 else picture


def _cleaned(psf: np.ndarray) -> np.ndarray:
    """[h,w,C] without its dark level and its empty border. Each colour adds up to one."""
    dark, grain = np.transpose([_dark_level(plane) for plane in np.moveaxis(psf, -1, 0)])
    if dark.any():
        note(f"the PSF has a dark level of {dark.mean():.4g}, which is taken off")
    psf = psf - dark
    if not (psf.sum((0, 1)) > 0).all():
        raise InputError("`psf` holds no light; expected the picture of one bright point")
    smooth = ndimage.uniform_filter(psf, (3, 3, 1), mode="constant")
    is_lit = (smooth > np.maximum(FAINT * smooth.max((0, 1)), SIGNIFICANCE * grain)).any(2)
    if is_lit.any():
        centre = np.array(is_lit.shape) // 2
        reach = np.abs(np.argwhere(is_lit) - centre).max(0)
        psf = psf[*map(slice, np.maximum(centre - reach, 0), centre + reach + 1, strict=True)]
    return psf / psf.sum((0, 1))


def _dark_level(psf: np.ndarray) -> tuple[float, float]:
    """The mean and the deviation of the darkest corner, if that is even but for its noise."""
    if min(psf.shape) < LEAST_FRAME:
        return 0.0, 0.0
    height, width = np.maximum(np.array(psf.shape) // CORNER, LEAST_CORNER)
    corners = [psf[::down, ::across][:height, :width] for down in (1, -1) for across in (1, -1)]
    corner = min(corners, key=np.mean)
    is_even = np.std(np.diff(corner, 2)) >= corner.std() / 2
    # A PSF that fills its frame has light in the corners, which is much more uneven than noise.
    is_dark = corner.mean() < MOST_DARK * psf.max() and corner.std() < 0.02 * psf.max()
    return (float(corner.mean()), float(corner.std())) if is_even and is_dark else (0.0, 0.0)
