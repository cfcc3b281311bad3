"""TensorFlow's settings for a GPU, and a word when one is left unused."""

import functools
import os
import shutil
import subprocess
from pathlib import Path
from types import ModuleType

from ldamp_tf.core.errors import note

DEVICES = Path("/dev")


@functools.cache
def configure(tf: ModuleType) -> None:
    """Once, so that a user may change either setting afterwards. It starts no device."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Or TensorFlow takes all memory.
    # TF32 keeps 10 bits, which would drown a divergence probe and coarsen the linear steps.
    tf.config.experimental.enable_tensor_float_32_execution(False)


@functools.cache
def note_if_unused() -> None:
    """Call it when work begins: listing GPUs fixes CUDA_VISIBLE_DEVICES for the process."""
    import tensorflow as tf

    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not is_hidden and not tf.config.list_physical_devices("GPU") and _has_nvidia_gpu():
        note('TensorFlow cannot use the GPU here; in the checkout, pip install ".[gpu]"')


def _has_nvidia_gpu() -> bool:
    if any(DEVICES.glob("nvidia[0-9]*")):
        return True
    if not (program := shutil.which("nvidia-smi")):  # WSL has this, but no such device files.
        return False
    try:
        return b"GPU " in subprocess.run([program, "-L"], capture_output=True, timeout=5).stdout
    except OSError, subprocess.TimeoutExpired:
        return False
