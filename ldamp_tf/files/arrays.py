"""Plain arrays from the files that labs have. Sizes are checked before anything is read."""

import contextlib
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, check_finite, note, reading
from ldamp_tf.files import bart, cells, containers, pictures, tables
from ldamp_tf.files.containers import Entry, load

__all__ = ["check_finite", "load", "open_arrays", "read_array", "read_mask", "read_readings"]

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".lvm")
LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")

type Fits = Callable[[tuple[int, ...]], bool]


def split_name(spec: PathLike) -> tuple[Path, str | None]:
    """FILE or FILE:NAME."""
    file, colon, name = str(spec).rpartition(":")
    if Path(spec).exists() or not colon or not Path(file).suffix:
        return Path(spec), None
    return Path(file), name


def files_of(spec: PathLike) -> tuple[Path, ...]:
    path = split_name(spec)[0]
    return bart.files(path) if bart.is_bart(path) else (path,)


def read_array(
    spec: PathLike, fits: Fits = lambda shape: True, whole_numbers: bool = False
) -> np.ndarray:
    """A finite array. Of several in a file, the one that is named, or whose shape alone `fits`."""
    array, lines = _read(spec, fits, "indices" if whole_numbers else "entries", fits)
    if lines is not None and not np.isfinite(array).all():
        line = lines[np.isfinite(array).all(1).argmin()]
        raise InputError(f"{spec}, line {line}: a cell is empty, NaN or no number; fill it in")
    check_finite(array, spec)
    return array


def read_readings(spec: PathLike, is_y: Fits, has_count: Fits | None) -> np.ndarray:
    """A detector's readings, NaN where one is missing. `has_count` is None if none is known."""
    array, lines = _read(spec, is_y, "readings", has_count)
    check_readings(array, spec, lines)
    return array


def read_table(spec: PathLike) -> np.ndarray:
    """An array of two axes or more, of which any share may be NaN."""
    return _read(spec, _is_plane, "entries", _is_plane)[0]


def _is_plane(shape: tuple[int, ...]) -> bool:
    return sum(size > 1 for size in shape) > 1


def check_readings(array: np.ndarray, what: object, lines: np.ndarray | None = None) -> None:
    missing = np.isnan(array)
    if np.isinf(array).any():
        check_finite(np.where(missing, 0, array), what)
    if not missing.any():
        return
    first = [int(index) for index in np.unravel_index(missing.argmax(), array.shape)]
    place = f"at {first}" if lines is None else f"on line {lines[first[0]]}"
    found = (
        f"{what} lacks {missing.sum()} of {array.size} readings (empty or NaN), the first {place}"
    )
    if missing.mean() > limits.MOST_MISSING:
        raise InputError(f"{found}; at most a fifth may be missing")
    note(found)


def read_mask(spec: PathLike) -> np.ndarray:
    suffix = Path(spec).suffix.lower()
    if suffix not in pictures.PICTURE_SUFFIXES or suffix in pictures.TIFF_SUFFIXES:
        return read_array(spec)
    shown = pictures.to_grey(pictures.read_picture(spec))
    return shown > (shown.max() / 2 if suffix in LOSSY_SUFFIXES else 0)


@contextlib.contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, Entry]]:
    suffix = path.suffix.lower()
    if bart.is_bart(path):
        yield {"": bart.entry(path)}
        return
    with reading(path, f"{suffix} file"):
        if path.is_dir() or suffix in pictures.PICTURE_SUFFIXES:
            pixels = pictures.read_numbers(path)
            yield {"": Entry(pixels.shape, pixels.dtype, lambda: pixels)}
        elif suffix == ".npy":
            with path.open("rb") as file:
                yield {"": containers.npy_entry(file, path)}
        elif suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                yield containers.npz_entries(archive, path)
        elif suffix in (".h5", ".hdf5") or (suffix == ".mat" and h5py.is_hdf5(path)):
            with h5py.File(path, "r") as group:
                yield containers.hdf5_entries(group)
        elif suffix == ".mat":
            yield containers.matlab_entries(path)
        elif suffix in TEXT_SUFFIXES:
            yield {"": _table_entry(*cells.read_text(path), path)}
        elif suffix == ".xlsx":
            yield {
                name: _table_entry(grid, "\t", f"{path}:{name}")
                for name, grid in cells.read_sheets(path).items()
                if any(cells.STARTS_AS_NUMBER.match(cell) for row in grid for cell in row)
            }
        else:
            raise InputError(f"{path}: expected .npy, .npz, .mat, .h5, .csv, .txt, .xlsx or .cfl")


def _table_entry(grid: cells.Grid, separator: str, what: object) -> Entry:
    table = tables.find_table(grid, separator, what)
    return Entry(table.values.shape, table.values.dtype, lambda: table.values, table)


def _read(
    spec: PathLike, is_wanted: Fits, kind: str, fits: Fits | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The array and, if it is a table, the line of each row."""
    path, name = split_name(spec)
    with open_arrays(path) as entries:
        entry = entries[choose(path, name, entries, is_wanted)]
        array = load(entry, spec)
    if array.dtype.kind not in "buifc" or not array.size:
        raise InputError(f"{spec} holds {array.dtype} of shape {array.shape}; expected numbers")
    if entry.table is None:
        return array, None
    if fits is None:
        entry.table.check_clear_without_count(spec)
    version = entry.table.pick(kind, fits or (lambda shape: True))
    for remark in version.remarks:
        note(f"{spec}: {remark}")
    return version.values, version.lines


def choose(path: Path, name: str | None, entries: dict[str, Entry], fits: Fits) -> str:
    if name is not None and name.strip("/") in entries:
        return name.strip("/")
    # A link is the array that it names once more.
    distinct = [*{id(entry): key for key, entry in reversed(entries.items())}.values()][::-1]
    arrays = [key for key in distinct if math.prod(entries[key].shape) > 1] or distinct
    fitting = arrays if len(arrays) == 1 else [key for key in arrays if fits(entries[key].shape)]
    if name is None and len(fitting) == 1:
        return fitting[0]
    listed = ", ".join(f"{key} {entries[key].shape}".strip() for key in arrays[:12]) or "no arrays"
    problem = "holds" if name is None else f"has no array {name!r}; it holds"
    raise InputError(f"{path} {problem} {listed}; pick one as {path}:NAME")
