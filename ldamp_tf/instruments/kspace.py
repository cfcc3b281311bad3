"""k-space that one operator measures: one image, or frames that share a mask and maps."""

from typing import Any

import numpy as np

from ldamp_tf.core.errors import InputError
from ldamp_tf.files.scan import Scan
from ldamp_tf.instruments import axes, coil_arrays, trajectories, virtual_coils
from ldamp_tf.instruments.description import Description
from ldamp_tf.instruments.slices import Slices, slices_of
from ldamp_tf.operators import Fourier, MultiCoil, NonCartesian, Operator


class SeveralOperators(InputError):
    """The images of a scan differ in their masks or maps."""


def interpret(instrument: Description, kspace: np.ndarray | Scan | None) -> tuple[Any, Operator]:
    if kspace is None:
        return None, _operator(instrument)
    return one_problem(slices_of(instrument, kspace))


def one_problem(slices: Slices) -> tuple[np.ndarray, Operator]:
    rows, operators = [], []
    for index in slices.indices():
        if (problem := slices.problem(index)) is None:
            raise InputError(f"k-space is all zeros{f' at {index}' if index else ''}")
        rows.append(problem[0])
        operators.append(problem[1])
        if operators[-1] is not operators[0]:
            raise SeveralOperators(
                f"the images along {', '.join(slices.counts)} each have their own mask or maps; "
                "give one of them, or all to ldamp-recover or ldamp_tf.examine_scan"
            )
    return np.stack(rows) if slices.counts else rows[0], operators[0]


def _operator(instrument: Description) -> Operator:
    if instrument.trajectory is not None:
        path = trajectories.checked(instrument.trajectory).reshape(-1, 2)
        shape = trajectories.image_shape(instrument, None, path)
        return NonCartesian(path, shape, _maps(instrument, shape))
    if instrument.mask is None:
        raise InputError("name the instrument with `matrix`, `mask` or `hadamard`")
    mask = np.squeeze(instrument.mask) != 0
    if mask.ndim == 3:  # One copy for each coil.
        mask = mask.any(int(np.argmin(mask.shape)))
    if instrument.shape:
        named = axes.name_like(mask, dict(zip("yx", instrument.plane, strict=True)), "mask")
        mask = np.broadcast_to(named.take({}, ("y", "x")), instrument.plane)
    if mask.ndim != 2:
        raise InputError(f"`mask` has shape {mask.shape}; expected [H,W], or lines and `shape`")
    mask = np.fft.ifftshift(mask) if instrument.centered else mask
    if instrument.maps is None:
        return Fourier(mask, bool(instrument.real or instrument.is_colour))
    return MultiCoil(mask, _maps(instrument, mask.shape))


def _maps(instrument: Description, shape: tuple[int, ...]) -> np.ndarray | None:
    if instrument.maps is None:
        return None
    others = [*np.squeeze(instrument.maps).shape]
    for side in shape:
        others.remove(side) if side in others else None
    sizes = {"coil": max(others, default=1), "y": shape[0], "x": shape[1]}
    maps = axes.name_like(instrument.maps, sizes, "maps", {"y", "x"}).take({}, ("set", *sizes))
    scan = instrument.noise_scan
    noise = None if scan is None else virtual_coils.measured_noise(scan, sizes["coil"])
    return coil_arrays.whitened_maps(maps, noise)
