import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import ldamp_tf
from ldamp_tf.files import collections

settings.register_profile("quick", max_examples=6, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are no part of the project."""
    folder = Path(os.environ.get("LDAMP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the data sets of BUILD.md; name their folder in LDAMP_DATA")
    return folder


@pytest.fixture(scope="session")
def photo():
    def read(name="camera", size=64, colour=False):
        files = collections.name_pictures()
        return collections.read_pictures({name: files[name]}, size, colour)[name]

    return read


@pytest.fixture(scope="session")
def unet():
    return ldamp_tf.load_model()


@pytest.fixture(scope="session")
def binary():
    return lambda name: str(Path(sys.executable).with_name(name))


@pytest.fixture
def run(tmp_path, binary):
    """Runs a command line in the test's folder."""

    def run(line, status=0):
        name, *arguments = line.split()
        result = subprocess.run(
            [binary(name), *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
