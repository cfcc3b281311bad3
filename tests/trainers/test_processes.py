"""Real processes: kill -9, two devices and two workers all end at the weights of a plain run."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ldamp_tf
from trainers import ldamp
from trainers.engine.workdir import Workdir
from trainers.recipe import Recipe

FLAGS = {
    **{"scheme": "layerwise", "method": "ldamp", "iterations": 2, "steps": 16, "snr_db": 30},
    **{
        "denoiser": "dncnn",
        "depth": 3,
        "width": 8,
        "patch": 16,
        "batch_size": 4,
        "preset": "paper",
    },
}
ISOLATED = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(scope="module")
def arguments(photos):
    return [f"--data={photos}", "--workdir=run", *(f"--{k}={v}" for k, v in FLAGS.items())]


@pytest.fixture(scope="module")
def assert_as_a_plain_run(photos, tmp_path_factory):
    plain = ldamp.train(Recipe(str(photos), **FLAGS), tmp_path_factory.mktemp("plain"))
    noisy = np.random.default_rng(0).random((1, 16, 16, 1), np.float32)

    def check(folder):
        expected, found = ldamp_tf.load_model(plain), ldamp_tf.load_model(folder / "run")
        for own, theirs in zip(found.iterations, expected.iterations, strict=True):
            np.testing.assert_allclose(
                own.denoiser.first.kernel, theirs.denoiser.first.kernel, atol=2e-5
            )
            np.testing.assert_allclose(
                own.denoiser(noisy, noisy), theirs.denoiser(noisy, noisy), atol=2e-4
            )

    return check


def test_kill_and_resume(arguments, binary, tmp_path, assert_as_a_plain_run):
    command = [binary("ldamp-train"), *arguments]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and not getattr(
            Workdir(tmp_path / "run").load(), "progress", None
        ):
            time.sleep(0.01)
        while process.poll() is None and Workdir(tmp_path / "run").load().progress.step == 0:
            time.sleep(0.01)
        process.kill()
    resumed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Resuming run at step 8" in resumed.stderr
    assert_as_a_plain_run(tmp_path)


def test_two_devices(arguments, tmp_path, assert_as_a_plain_run):
    code = """
import ldamp_tf, tensorflow as tf
from trainers.engine import replicas
from trainers.cli import ldamp_train
two = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)
assert replicas.choose_strategy().num_replicas_in_sync == 2
ldamp_train.run()
"""
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, check=True)
    assert_as_a_plain_run(tmp_path)


@pytest.mark.exhaustive
def test_two_workers_one_of_them_killed(arguments, binary, tmp_path, assert_as_a_plain_run):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs a network namespace, from Linux's unshare")
    cluster = [sys.executable, Path(__file__).with_name("cluster.py"), binary("ldamp-train")]
    result = subprocess.run(
        [*ISOLATED, *cluster, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "Lost a worker" in result.stderr and "Resuming" in result.stderr
    assert_as_a_plain_run(tmp_path)
