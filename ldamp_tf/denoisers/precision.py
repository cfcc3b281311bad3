"""The number format of a denoiser's convolutions. All that surrounds them stays float32."""

import contextlib
import functools
import os
from collections.abc import Iterator

import keras

from ldamp_tf.core.errors import InputError
from ldamp_tf.core.startup import processor_features
from ldamp_tf.denoisers.base import Denoiser

POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}


@functools.cache
def fastest_precision(probes: bool) -> str:
    """bfloat16 where the processor has it natively, unless a probe's small step would drown."""
    import tensorflow as tf

    if probes or tf.config.list_logical_devices("GPU"):
        return "float32"
    features = processor_features()
    native = features & {"avx512_bf16", "amx_bf16"} and os.getenv("TF_ENABLE_ONEDNN_OPTS") == "1"
    return "bfloat16" if native else "float32"


@contextlib.contextmanager
def using_precision(model: keras.Model, precision: str) -> Iterator[None]:
    """What is called or traced inside this block runs the model's denoisers in `precision`."""
    if precision not in POLICIES:
        raise InputError(f"precision is {precision!r}; expected auto, float32 or bfloat16")
    before = {
        layer: layer.dtype_policy
        for owner in model._flatten_layers()
        if isinstance(owner, Denoiser)
        for layer in owner._flatten_layers()
        if not isinstance(layer, Denoiser)
    }
    for layer in before:
        layer.dtype_policy = POLICIES[precision]
    try:
        yield
    finally:
        for layer, policy in before.items():
            layer.dtype_policy = policy
