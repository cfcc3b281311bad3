"""Writing a file whole or not at all."""

import collections
import contextlib
import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from ldamp_tf.core.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, suffixes: Sequence[str] = ()) -> None:
    """Refuses, before any long work, a path that cannot be written."""
    if suffixes and not str(path).lower().endswith(tuple(suffixes)):
        raise InputError(f"cannot write {path}: its name must end in {', '.join(suffixes)}")
    folder = Path(path).parent
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {folder} is missing or read-only")


def check_distinct(outputs: Sequence[PathLike], inputs: Sequence[PathLike]) -> None:
    """Refuses to write over an input or a file in an input folder, or two results to one file."""
    sources = {_identity(path) for path in inputs if Path(path).exists()}
    written = collections.Counter(Path(path).resolve() for path in outputs)
    for path in outputs:
        target = Path(path).resolve()
        if target.is_file() and sources & {*map(_identity, [target, *target.parents])}:
            raise InputError(f"{path} is an input, and would be overwritten; choose another name")
        if written[target] > 1:
            raise InputError(f"{path} is named twice, and would be overwritten; choose another")


def _identity(path: PathLike) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path of the same name, which replaces `path` if the block succeeds."""
    check_writable(path)
    path = Path(path)
    # One name for each target, so that the next write clears what a killed one has left.
    folder = path.parent / f".partial-{zlib.crc32(os.fsencode(path.name)):08x}"
    with claimed(folder):
        scratch = folder / path.name
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())  # Else a power cut could leave the new name on an empty file.
        scratch.replace(path)


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """An empty folder, which no other writer uses until it is gone again."""
    with filelock.FileLock(f"{folder}.lock") as lock:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield
        finally:
            shutil.rmtree(folder)
            Path(lock.lock_file).unlink(missing_ok=True)
