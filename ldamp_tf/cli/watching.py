"""The files that a running experiment writes into a folder."""

import time
from collections.abc import Iterator
from pathlib import Path

PAUSE = 0.25  # Seconds.
QUIET = 0.75  # A file counts as finished when it has not changed for so long.
COMPANIONS = (".hdr", ".tmp", ".part")


def finished_files(folder: Path) -> Iterator[Path]:
    """Those that are there, and then each that is added or changed. It never ends."""
    seen: dict[Path, tuple[tuple[int, int], float]] = {}
    while True:
        for path in sorted(folder.iterdir()):
            if (stamp := _stamp(path)) is None:
                continue
            if path not in seen or seen[path][0] != stamp:
                seen[path] = stamp, time.monotonic() + QUIET
            elif seen[path][1] < time.monotonic():
                seen[path] = stamp, float("inf")
                yield path
        time.sleep(PAUSE)


def _stamp(path: Path) -> tuple[int, int] | None:
    if path.name.startswith((".", "~")) or path.suffix.lower() in COMPANIONS:
        return None
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return (status.st_size, status.st_mtime_ns) if path.is_file() and status.st_size else None
