import os
import warnings

import pytest
import tensorflow as tf

from ldamp_tf.core import gpu


def test_float32_is_whole_and_memory_is_taken_as_needed():
    assert not tf.config.experimental.tensor_float_32_execution_enabled()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


@pytest.mark.parametrize(
    ("file", "found", "visible", "notes"),
    [
        ("nvidia0", [], "0", 1),
        ("nvidia-smi", [], "0", 1),
        ("nvidiactl", [], "0", 0),
        ("nvidia0", ["GPU:0"], "0", 0),
        ("nvidia0", [], "", 0),
    ],
)
def test_an_unused_gpu_is_named_once(file, found, visible, notes, monkeypatch, tmp_path):
    (tmp_path / file).write_text("#!/bin/sh\necho 'GPU 0: a stand-in'")
    (tmp_path / file).chmod(0o700)
    monkeypatch.setattr(gpu, "DEVICES", tmp_path)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: found)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    gpu.note_if_unused.cache_clear()
    with warnings.catch_warnings(record=True, action="always") as caught:
        gpu.note_if_unused()
        gpu.note_if_unused()
    assert [".[gpu]" in str(warning.message) for warning in caught] == [True] * notes
