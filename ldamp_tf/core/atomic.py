"""Writing a file whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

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
    sources = [Path(path) for path in inputs if Path(path).exists()]
    written = [Path(path).resolve() for path in outputs]
    for path, target in zip(outputs, written, strict=True):
        places = [target, *target.parents] if target.is_file() else []
        if any(source.samefile(place) for source in sources for place in places):
            raise InputError(f"{path} is an input, and would be overwritten; choose another name")
        if written.count(target) > 1:
            raise InputError(f"{path} is named twice, and would be overwritten; choose another")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path of the same name, which replaces `path` if the block succeeds."""
    check_writable(path)
    path = Path(path)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())  # Else a power cut could leave the new name on an empty file.
        scratch.replace(path)
