"""Plain arrays from the files that labs have. Sizes are checked before anything is read."""

import contextlib
import functools
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
import scipy.io
import scipy.sparse

from ldamp_tf.core import limits
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, check_finite, reading
from ldamp_tf.files import pictures, text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
MATLAB_NUMBERS = {"double", "single", "logical", "sparse"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


class Entry(NamedTuple):
    """An array that is known from its header, and not yet read."""

    shape: tuple[int, ...]
    dtype: Any
    load: Callable[[], np.ndarray]


def split_name(spec: PathLike) -> tuple[Path, str | None]:
    """FILE or FILE:NAME."""
    file, colon, name = str(spec).rpartition(":")
    if Path(spec).exists() or not colon or not Path(file).suffix:
        return Path(spec), None
    return Path(file), name


def read_array(
    spec: PathLike,
    fits: Callable[[tuple[int, ...]], bool] = lambda shape: True,
    whole_numbers: bool = False,
) -> np.ndarray:
    """A finite array. Of several in a file, the one that is named, or whose shape alone `fits`."""
    path, name = split_name(spec)
    with open_arrays(path, whole_numbers) as entries:
        array = load(entries[_choose(path, name, entries, fits)], spec)
    if array.dtype.kind not in "buifc" or not array.size:
        raise InputError(f"{spec} holds {array.dtype} of shape {array.shape}; expected numbers")
    check_finite(array, spec)
    return array


def load(entry: Entry, what: object) -> np.ndarray:
    limits.check_array(entry.shape, entry.dtype, what)
    return entry.load()


@contextlib.contextmanager
def open_arrays(path: Path, whole_numbers: bool = False) -> Iterator[dict[str, Entry]]:
    suffix = path.suffix.lower()
    if suffix in (".cfl", ".hdr") or path.with_name(f"{path.name}.cfl").exists():
        stem = str(path.with_suffix("") if suffix in (".cfl", ".hdr") else path)
        with reading(f"{stem}.hdr", "BART header"):
            yield {"": _bart_entry(Path(f"{stem}.hdr"), Path(f"{stem}.cfl"))}
        return
    with reading(path, f"{suffix} file"):
        if suffix == ".npy":
            with path.open("rb") as file:
                yield {"": _npy_entry(file, path)}
        elif suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                yield _npz_entries(archive, path)
        elif suffix in (".h5", ".hdf5") or (suffix == ".mat" and h5py.is_hdf5(path)):
            with h5py.File(path, "r") as group:
                yield _hdf5_entries(group)
        elif suffix == ".mat":
            yield _matlab_entries(path)
        elif suffix in TEXT_SUFFIXES:
            table = text.read_table(path, whole_numbers)
            yield {"": Entry(table.shape, table.dtype, lambda: table)}
        elif suffix in pictures.PICTURE_SUFFIXES:
            picture = pictures.read_picture(path)
            yield {"": Entry(picture.shape, picture.dtype, lambda: picture)}
        else:
            raise InputError(f"{path}: expected .npy, .npz, .mat, .h5, .csv, .txt or .cfl")


def _choose(
    path: Path, name: str | None, entries: dict[str, Entry], fits: Callable[[tuple[int, ...]], bool]
) -> str:
    if name is not None and name.strip("/") in entries:
        return name.strip("/")
    arrays = [key for key, entry in entries.items() if math.prod(entry.shape) > 1] or [*entries]
    fitting = arrays if len(arrays) == 1 else [key for key in arrays if fits(entries[key].shape)]
    if name is None and len(fitting) == 1:
        return fitting[0]
    listed = ", ".join(f"{key} {entries[key].shape}".strip() for key in arrays[:12]) or "no arrays"
    problem = "holds" if name is None else f"has no array {name!r}; it holds"
    raise InputError(f"{path} {problem} {listed}; pick one as {path}:NAME")


def _npy_entry(file: IO[bytes], what: object) -> Entry:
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


def _npz_entries(archive: zipfile.ZipFile, path: Path) -> dict[str, Entry]:
    entries = {
        member.removesuffix(".npy"): _npy_entry(archive.open(member), f"{path}:{member[:-4]}")
        for member in archive.namelist()
        if member.endswith(".npy")
    }
    if not {"format", "data", "shape"} <= entries.keys():
        return entries
    for entry in entries.values():
        limits.check_array(entry.shape, entry.dtype, path)
    shape = tuple(entries["shape"].load())
    return {"": Entry(shape, entries["data"].dtype, lambda: _dense(scipy.sparse.load_npz(path)))}


def _matlab_entries(path: Path) -> dict[str, Entry]:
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
    for name, shape, kind in scipy.io.whosmat(path):
        if kind in MATLAB_NUMBERS:
            entries[name] = Entry(
                shape, "f4" if kind == "single" else "f8", functools.partial(read, name)
            )
        elif kind == "struct" and shape == (1, 1):
            entries.update(fields(name, read(name)))
    return entries


def _hdf5_entries(root: h5py.File) -> dict[str, Entry]:
    entries = {}

    def visit(name: str, node: h5py.Dataset | h5py.Group) -> None:
        matlab_class = np.bytes_(node.attrs.get("MATLAB_class", "")).decode()
        if name.startswith("#") or "MATLAB_sparse" in node.parent.attrs:
            return
        if "MATLAB_sparse" in node.attrs:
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

    root.visititems(visit)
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


def _bart_entry(header: Path, data: Path) -> Entry:
    lines = header.read_text(encoding="utf-8-sig").splitlines()
    sizes = next(line for line in lines if line.strip() and not line.startswith("#"))
    shape = tuple(size for size in map(int, sizes.split()) if size != 1)
    if data.stat().st_size != 8 * math.prod(shape):
        raise InputError(f"{data} has {data.stat().st_size} bytes, but {header} promises {shape}")

    def read() -> np.ndarray:
        values = np.fromfile(data, np.complex64).reshape(shape, order="F")
        return values if values.imag.any() else values.real  # The format has no real type.

    return Entry(shape, np.complex64, read)
