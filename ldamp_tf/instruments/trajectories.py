"""One image's samples along a trajectory, [coils, m], to y and its operator."""

import numpy as np

from ldamp_tf.core.errors import InputError, note
from ldamp_tf.files.scan import Scan
from ldamp_tf.instruments import cartesian, coil_arrays
from ldamp_tf.instruments.description import Description
from ldamp_tf.operators import NonCartesian, Operator

LEAST_REACH = 0.1  # Of the image's side. A trajectory that ends sooner is in other units.


def checked(trajectory: np.ndarray) -> np.ndarray:
    """Real [..., 2]. BART's has a third direction, which must be zero."""
    if trajectory.ndim < 2 or trajectory.shape[-1] not in (2, 3) or np.imag(trajectory).any():
        raise InputError(
            f"`trajectory` holds {trajectory.dtype} of shape {trajectory.shape}; "
            "expected real [spokes, samples, 2]"
        )
    if trajectory[..., 2:].any():
        raise InputError("`trajectory` leaves the plane; only 2-D trajectories are recovered")
    return trajectory.real[..., :2].astype(np.float32)


def image_shape(instrument: Description, scan: Scan | None, path: np.ndarray) -> tuple[int, int]:
    reach = float(np.abs(path).max())
    if instrument.shape:
        shape = instrument.plane
    elif scan and scan.crop:
        shape = scan.crop["y"], scan.crop["x"]
    else:
        shape = (2 * int(np.ceil(reach - 1e-3)),) * 2
        note(f"the trajectory suggests an image of {shape[0]}x{shape[1]}; see `shape`")
    if reach < LEAST_REACH * min(shape) or (reach < 3.2 and not instrument.shape):
        raise InputError(
            f"`trajectory` reaches {reach:.3g}; expected cycles per field of view, "
            "which reach half of the image's side"
        )
    return shape


def problem(
    values: np.ndarray,
    path: np.ndarray,
    shape: tuple[int, int],
    maps: np.ndarray | None,
    noise: np.ndarray | None,
) -> tuple[np.ndarray, Operator]:
    inside = (np.abs(path) <= np.array(shape) / 2 + 1).all(1)
    if not inside.all():
        note(f"{np.mean(~inside):.0%} of the samples are too fine for `shape`, and are left out")
    kept = inside & np.isfinite(values).all(0)
    samples = coil_arrays.Samples(values[:, kept].astype(np.complex64), path[kept])
    if maps is not None:
        calibrated = coil_arrays.with_given_maps(samples, shape, maps, noise)
    elif len(values) > 1:
        calibrated = coil_arrays.with_estimated_maps(
            samples,
            shape,
            lambda mix: cartesian.filled(mix(samples.values), path[kept], shape),
            noise,
        )
    else:
        return samples.values, NonCartesian(samples.positions, shape)
    y, maps, unmixing = calibrated
    return y, NonCartesian(samples.positions, shape, maps, unmixing)
