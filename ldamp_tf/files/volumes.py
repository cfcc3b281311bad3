"""Writing results in the formats of MRI, with their axes and voxel sizes where those are known."""

import math
from pathlib import Path

import numpy as np

from ldamp_tf.core.atomic import replacing
from ldamp_tf.core.display import visible
from ldamp_tf.files import bart
from ldamp_tf.files.scan import SPATIAL_AXES, Geometry

SUFFIXES = (".nii", ".nii.gz", ".cfl", ".mat", ".h5")
BART_PLACES = {"colour": 3, "echo": 5, "contrast": 5, "frame": 10, "phase": 10, "slice": 13}


def plain_geometry(image: np.ndarray, colour: bool) -> Geometry:
    axes = ("frame", "y", "x", *["colour"] * colour)
    return Geometry((*(f"axis {n}" for n in range(image.ndim)), *axes)[-image.ndim :], {}, {})


def write_volume(path: Path, image: np.ndarray, geometry: Geometry) -> None:
    if path.suffix.lower() == ".cfl":
        bart.write(path, _in_bart_places(image, geometry))
        return
    writers = {".mat": _write_matlab, ".h5": _write_hdf5}
    with replacing(path) as scratch:
        writers.get(path.suffix.lower(), _write_nifti)(scratch, image, geometry)


def _write_nifti(path: Path, image: np.ndarray, geometry: Geometry) -> None:
    """The magnitude, as x, y, z or slices, and then the rest."""
    import nibabel

    axes = geometry.axes
    order = [axis for axis in ("x", "y", "z", "slice") if axis in axes]
    rest = [axis for axis in reversed(axes) if axis not in order]
    voxels = visible(image).transpose([axes.index(axis) for axis in (*order, *rest)])
    if len(order) == 2:
        voxels, order = voxels[:, :, None], [*order, "slice"]
    sizes = [geometry.voxel.get(axis) or 1.0 for axis in order[:3]]
    volume = nibabel.Nifti1Image(voxels, np.diag([*sizes, 1]))
    volume.header.set_xyzt_units("mm" if geometry.voxel else "unknown")
    nibabel.save(volume, path)


def _write_matlab(path: Path, image: np.ndarray, geometry: Geometry) -> None:
    import scipy.io

    scipy.io.savemat(path, {"image": image, **_description(geometry)}, appendmat=False)


def _write_hdf5(path: Path, image: np.ndarray, geometry: Geometry) -> None:
    import h5py

    # Through Python's own file, a full disk is an OSError like any other.
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.create_dataset("image", data=image).attrs.update(_description(geometry))


def _description(geometry: Geometry) -> dict[str, object]:
    sizes = [geometry.voxel.get(axis, math.nan) for axis in geometry.axes]
    return {"axes": ",".join(geometry.axes)} | ({"voxel_mm": sizes} if geometry.voxel else {})


def _in_bart_places(image: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Where the input had them, or where BART would."""
    spatial = [axis for axis in geometry.axes if axis in SPATIAL_AXES]
    usual = BART_PLACES | {axis: place for place, axis in enumerate(spatial)}
    places: list[int] = []
    for axis in geometry.axes:
        wanted = geometry.bart_places.get(axis, usual.get(axis, BART_PLACES["frame"]))
        places.append(next(free for free in (wanted, 11, 12, 14, 15) if free not in places))
    padded = image.reshape(*image.shape, *[1] * (max(places) + 1 - image.ndim))
    return np.moveaxis(padded, range(image.ndim), places)
