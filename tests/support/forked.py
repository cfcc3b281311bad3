"""Runs a command or a script in a fork of a process that has imported TensorFlow already."""

import importlib.metadata
import multiprocessing
import os
import resource
import runpy
import shlex
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

MOST_SECONDS = 240
MOST_MEMORY = 6 * 2**30
BINARIES = {entry.name: entry for entry in importlib.metadata.distribution("ldamp-tf").entry_points}

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["ldamp_tf", "trainers.ldamp", "trainers.asista", "export.saved_model"]
)


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run(line, folder, prepare=None):
    """`prepare` is called in the fork, before the command."""
    with tempfile.TemporaryDirectory() as logs:
        arguments = (shlex.split(line), folder, Path(logs), prepare)
        process = CONTEXT.Process(target=_main, args=arguments)
        process.start()
        process.join()
        return Result(process.exitcode, *((Path(logs) / name).read_text() for name in "12"))


def _main(words, folder, logs, prepare):
    for descriptor in (1, 2):
        os.dup2(os.open(logs / str(descriptor), os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(folder)
    signal.alarm(MOST_SECONDS)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    sys.argv = words[1:] if words[0] == "python" else words
    if prepare:
        prepare()
    try:
        if words[0] == "python":
            sys.path.insert(0, str(Path(words[1]).parent))
            runpy.run_path(words[1], run_name="__main__")
        else:
            BINARIES[words[0]].load()()
    except Exception:
        sys.exit(traceback.format_exc())


def fill_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))


def interrupt_writes():
    """Ctrl-C, when a file is written but not yet in its place."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    Path.replace = Path.rename = lambda *_: signal.raise_signal(signal.SIGINT)


def kill_writes():
    Path.replace = Path.rename = lambda *_: signal.raise_signal(signal.SIGKILL)


def lose_privileges():
    """Root may write anywhere."""
    if os.geteuid() == 0:
        os.setresuid(65534, 0, 0)
