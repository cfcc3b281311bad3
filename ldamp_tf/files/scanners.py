"""MRI scans, from the formats that say what their axes mean. They are read a slice at a time."""

from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, check_finite, reading
from ldamp_tf.files import arrays, bart, raw_data
from ldamp_tf.files.scan import Scan

FASTMRI_MARKS = {"ismrmrd_header", "mask", "reconstruction_rss", "reconstruction_esc"}
BART_AXES = {3: "coil", 5: "echo", 10: "frame", 13: "slice"}


def open_kspace(spec: PathLike, has_trajectory: bool, axes: tuple[str, ...]) -> Scan | None:
    """None for plain arrays, unless `axes` names them and they can be read in parts."""
    path, name = arrays.split_name(spec)
    if name is None and (scan := _open_scan(path, has_trajectory)):
        return scan
    if not axes or path.suffix.lower() != ".npy":
        return None
    with reading(path, ".npy file"):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    return Scan(values, axes) if values.ndim == len(axes) and values.dtype.kind == "c" else None


def read_bart(spec: PathLike, what: str) -> np.ndarray | None:
    """A mask with its axes in BART's places, or a trajectory as [..., spokes, samples, 3]."""
    if not bart.is_bart(Path(spec)):
        return None
    values = bart.mapped(Path(spec))
    limits.check_array(values.shape, values.dtype, spec)
    check_finite(values, spec)
    if what == "mask":
        return values[..., None, None] != 0
    values = np.squeeze(values)
    return np.array(values.transpose(*range(3, values.ndim), *range(values.ndim)[2::-1]))


def _open_scan(path: Path, has_trajectory: bool) -> Scan | None:
    if bart.is_bart(path):
        return _bart_scan(path, has_trajectory)
    if path.suffix.lower() not in (".h5", ".hdf5", ".mrd"):
        return None
    with reading(path, "scan"):
        file = h5py.File(path, "r")  # It stays open for as long as the scan is in use.
        if isinstance(file.get("kspace", getlink=True), h5py.HardLink):
            is_fastmri = FASTMRI_MARKS & {*file} or "acquisition" in file.attrs
            return _fastmri_scan(file) if is_fastmri else None
        for name in file:
            is_own = isinstance(file.get(name, getlink=True), h5py.HardLink)
            if is_own and isinstance(file[name], h5py.Group) and {"xml", "data"} <= {*file[name]}:
                return raw_data.read_scan(file[name])
    return None


def _bart_scan(path: Path, has_trajectory: bool) -> Scan | None:
    values = bart.mapped(path)
    used = [place for place, size in enumerate(values.shape) if size > 1]
    spatial = [place for place in used if place < 3]
    if has_trajectory:
        names = {1: "sample", 2: "spoke"} if 0 not in used else {0: "sample", 1: "spoke"}
    elif len(spatial) < 2:
        return None
    else:  # BART's readout comes first.
        names = dict(zip(spatial, "xyz" if len(spatial) == 3 else "yx", strict=True))
    axes = [(BART_AXES | names).get(place, f"dimension {place}") for place in used]
    places = dict(zip(axes, used, strict=True))
    return Scan(np.squeeze(values), tuple(axes), is_centred=True, bart_places=places)


def _fastmri_scan(file: h5py.File) -> Scan | None:
    kspace = file["kspace"]
    if kspace.external or kspace.is_virtual:
        raise InputError(f"{file.filename}:kspace points into other files; copy it in")
    mask = np.asarray(file["mask"]) if "mask" in file else None
    if kspace.ndim not in (3, 4) or kspace.dtype.kind != "c":
        return None
    if {*file} == {"kspace", "mask"} and not file.attrs and file["mask"].ndim != 1:
        return None
    crop, voxel = {}, {}
    if "ismrmrd_header" in file:
        header = ElementTree.fromstring(np.asarray(file["ismrmrd_header"][()]).item())
        for ours, theirs in {"y": "x", "x": "y", "slice": "z"}.items():  # Its readout runs down.
            count, extent = (
                header.findtext(f".//{{*}}reconSpace/{{*}}{name}/{{*}}{theirs}")
                for name in ("matrixSize", "fieldOfView_mm")
            )
            if count and ours != "slice":
                crop[ours] = int(count)
            if count and extent:
                voxel[ours] = float(extent) / int(count)
    for name in {"reconstruction_rss", "reconstruction_esc"} & {*file}:
        crop = dict(zip("yx", file[name].shape[-2:], strict=True))
    axes = ("slice", "coil", "y", "x") if kspace.ndim == 4 else ("slice", "y", "x")
    return Scan(kspace, axes, is_centred=True, mask=mask, crop=crop, voxel=voxel)
