"""Importing TensorFlow fast and quietly, and not at all before a binary needs it."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

BINARY = re.compile(r"(ldamp|asista)-[a-z]+(\.exe)?")
BINARY_MODULE = re.compile(r"(-\w*m)?(ldamp_tf|asista_tf|trainers|export)\.cli\.\w+")
# Keras imports these if it can, for sound and plots. They take a quarter of its time.
OPTIONAL = ("scipy.signal", "matplotlib.pyplot")


def _is_binary() -> bool:
    """By the program that runs, and never by its arguments."""
    if sys.argv[:1] == ["-m"]:  # So it is while Python imports the packages above the module.
        return bool(BINARY_MODULE.fullmatch(sys.orig_argv[-len(sys.argv)]))
    return bool(sys.argv and BINARY.fullmatch(Path(sys.argv[0]).name))


IN_BINARY = _is_binary()


def processor_features() -> set[str]:
    """Empty where the system does not list them."""
    cpuinfo = Path("/proc/cpuinfo")
    return set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()


def import_tensorflow() -> ModuleType:
    from ldamp_tf.core import gpu

    tensorflow = sys.modules.get("tensorflow") or _import_quietly()
    gpu.configure(tensorflow)
    return tensorflow


@contextlib.contextmanager
def _hiding(names: tuple[str, ...]) -> Iterator[None]:
    """Within the block, these modules cannot be imported."""
    hidden: dict[str, Any] = {name: None for name in names if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def _import_quietly() -> ModuleType:
    # With AVX2 alone, oneDNN has no fast kernel for weights that may change, and is 200 times
    # slower than TensorFlow's own. With AVX-512 it is faster, but off by default on AMD.
    if "avx2" in (features := processor_features()):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int("avx512f" in features)))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # C++ writes its banners straight to the descriptor, before any log level applies.
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere, _hiding(OPTIONAL if IN_BINARY else ()):
            os.dup2(nowhere.fileno(), 2)
            import tensorflow
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    return tensorflow
