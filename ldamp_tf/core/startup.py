"""Importing TensorFlow fast and quietly, and not at all before a binary needs it."""

import os
import re
import sys
from pathlib import Path
from types import ModuleType

BINARY = re.compile(r"(ldamp|asista)-[a-z]+(\.exe)?")
BINARY_MODULE = re.compile(r"(-\w*m)?(ldamp_tf|asista_tf|trainers|export)\.cli\.\w+")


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


def _import_quietly() -> ModuleType:
    # With AVX2 alone, oneDNN has no fast kernel for weights that may change, and is 200 times
    # slower than TensorFlow's own. With AVX-512 it is faster, but off by default on AMD.
    if "avx2" in (features := processor_features()):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int("avx512f" in features)))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # C++ writes its banners straight to the descriptor, before any log level applies.
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import tensorflow
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    return tensorflow
