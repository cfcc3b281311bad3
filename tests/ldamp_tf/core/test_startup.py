import subprocess
import sys
import time

import pytest
import tensorflow as tf

from ldamp_tf.core import startup


@pytest.mark.parametrize(
    ("line", "argv", "expected"),
    [
        ("bin/ldamp-recover m.npz", "bin/ldamp-recover m.npz", True),
        ("-X dev -u -m trainers.cli.ldamp_train --steps=1", "-m --steps=1", True),
        ("script.py a.cli.json ldamp-recover", "script.py a.cli.json ldamp-recover", False),
        ("-m lab.cli.main trainers.cli.x", "-m trainers.cli.x", False),
    ],
)
def test_only_the_program_decides_whether_imports_wait(line, argv, expected, monkeypatch):
    monkeypatch.setattr(sys, "orig_argv", ["python", *line.split()])
    monkeypatch.setattr(sys, "argv", argv.split())
    assert startup._is_binary() == expected


def test_a_binary_run_as_a_module_loads_no_tensorflow():
    line = [sys.executable, "-X", "importtime", "-m", "trainers.cli.ldamp_train", "--help"]
    assert (
        "tensorflow" not in subprocess.run(line, capture_output=True, text=True, check=True).stderr
    )


def test_trainable_weights_convolve_about_as_fast_as_a_matrix_product():
    def seconds(job, *arrays):
        job(*arrays)
        start = time.process_time()
        job(*arrays)
        return time.process_time() - start

    images, kernel = tf.ones([1, 64, 64, 48]), tf.Variable(tf.ones([3, 3, 48, 32]))
    product = seconds(tf.matmul, tf.ones([64 * 64, 9 * 48]), tf.ones([9 * 48, 32]))
    assert seconds(tf.nn.conv2d, images, kernel, 1, "SAME") < 30 * product + 0.05
