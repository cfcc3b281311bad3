"""The arrays inside NumPy's, MATLAB's and HDF5 files, each known by its header at first."""

import contextlib
import functools
import posixpath
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
import scipy.io
import scipy.sparse

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError
from ldamp_tf.files.tables import Table

MATLAB_NUMBERS = {"double", "single", "logical", "sparse"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


class Entry(NamedTuple):
    """An array that is known from its header, and not yet read."""

    shape: tuple[int, ...]
    dtype: Any
    load: Callable[[], np.ndarray]
    table: Table | None = None


def load(entry: Entry, what: object) -> np.ndarray:
    limits.check_array(entry.shape, entry.dtype, what)
    return entry.load()


def npy_entry(file: IO[bytes], what: object) -> Entry:
    formats = np.lib.format
    version = formats.read_magic(file)
    reader = formats.read_array_header_1_0 if version == (1, 0) else formats.read_array_header_2_0
    shape, _, dtype = reader(file)

    def read() -> np.ndarray:
        if dtype.hasobject:
            raise InputError(
                f"{what} holds pickled objects, which are never read; save plain arrays"
            )
        file.seek(0)
        return formats.read_array(file, allow_pickle=False)

    return Entry(shape, dtype, read)


def npz_entries(archive: zipfile.ZipFile, path: Path) -> dict[str, Entry]:
    entries = {
        member.removesuffix(".npy"): npy_entry(archive.open(member), f"{path}:{member[:-4]}")
        for member in archive.namelist()
        if member.endswith(".npy")
    }
    if not {"format", "data", "shape"} <= entries.keys():
        return entries
    for entry in entries.values():
        limits.check_array(entry.shape, entry.dtype, path)
    shape = tuple(entries["shape"].load())
    return {"": Entry(shape, entries["data"].dtype, lambda: _dense(scipy.sparse.load_npz(path)))}


def matlab_entries(path: Path) -> dict[str, Entry]:
    def read(name: str) -> np.ndarray:
        return _dense(scipy.io.loadmat(path, variable_names=[name])[name])

    def fields(prefix: str, struct: np.ndarray) -> Iterator[tuple[str, Entry]]:
        for field in struct.dtype.names or ():
            value = struct.flat[0][field]
            if value.dtype.names and value.size == 1:
                yield from fields(f"{prefix}/{field}", value)
            elif value.dtype.kind in "buifc":
                yield (
                    f"{prefix}/{field}",
                    Entry(value.shape, value.dtype, functools.partial(_dense, value)),
                )

    entries = {}
    for name, shape, kind in _matlab_variables(path):
        if kind in MATLAB_NUMBERS:
            entries[name] = Entry(
                shape, "f4" if kind == "single" else "f8", functools.partial(read, name)
            )
        elif kind == "struct" and shape == (1, 1):
            entries.update(fields(name, read(name)))
    return entries


def _matlab_variables(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    with contextlib.suppress(TypeError):
        return scipy.io.whosmat(path)
    # SciPy cannot list a file that holds a MATLAB object, but it can split it into its variables.
    variables = []
    with path.open("rb") as file:
        for _, variable in scipy.io.matlab.varmats_from_mat(file):
            with contextlib.suppress(TypeError):
                variables += scipy.io.whosmat(variable)
    return [variable for variable in variables if not variable[0].startswith("__")]


def hdf5_entries(root: h5py.File) -> dict[str, Entry]:
    entries = {}

    def visit(name: str, node: h5py.Dataset | h5py.Group) -> None:
        matlab_class = np.bytes_(node.attrs.get("MATLAB_class", "")).decode()
        if name.startswith("#") or "MATLAB_sparse" in node.parent.attrs:
            return
        if node.attrs.get("MATLAB_empty"):  # Its data are its sizes.
            entries[name] = Entry((0, 0), "f8", lambda: np.zeros((0, 0)))
        elif "MATLAB_sparse" in node.attrs:
            shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            entries[name] = Entry(shape, "f8", lambda: _hdf5_sparse(node, shape))
        elif isinstance(node, h5py.Dataset) and matlab_class in {"", *MATLAB_NUMBERS}:
            # MATLAB writes its column-major arrays with the axes reversed.
            order = -1 if matlab_class or root.filename.lower().endswith(".mat") else 1
            if node.dtype.kind in "buifcV" and node.shape is not None:
                axes = range(node.ndim)[::order]
                entries[name] = Entry(
                    node.shape[::order], node.dtype, lambda: _hdf5_values(node).transpose(axes)
                )

    def follow(name: str, link: object) -> None:
        # By name alone, since opening a link could lead into another file.
        if isinstance(link, h5py.SoftLink):
            target = posixpath.normpath(posixpath.join("/", name, "..", link.path)).strip("/")
            for key in [key for key in entries if f"{key}/".startswith(f"{target}/")]:
                entries[name + key.removeprefix(target)] = entries[key]

    root.visititems(visit)
    for _ in range(2):  # A link may name a link.
        root.visititems_links(follow)
    return entries


def _hdf5_values(dataset: h5py.Dataset) -> np.ndarray:
    if dataset.external or dataset.is_virtual:
        raise InputError(
            f"{dataset.file.filename}:{dataset.name} points into other files; copy it in"
        )
    limits.check_array(dataset.shape, dataset.dtype, dataset.file.filename)
    values = np.asarray(dataset[()])
    if values.dtype.names == ("real", "imag"):
        return values["real"] + 1j * values["imag"]
    return values


def _hdf5_sparse(group: h5py.Group, shape: tuple[int, int]) -> np.ndarray:
    parts = tuple(_hdf5_values(group[name]) for name in ("data", "ir", "jc"))
    return _dense(scipy.sparse.csc_array(parts, shape=shape))


def _dense(array: Any) -> np.ndarray:
    if not scipy.sparse.issparse(array):
        return array
    if hasattr(array, "check_format"):
        array.check_format(full_check=True)  # Bad indices would otherwise write out of bounds.
    return array.toarray()
