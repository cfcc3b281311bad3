import functools
import gc
import importlib
import os
import sys
from pathlib import Path

import forked
import numpy as np
import pytest
from hypothesis import settings

import ldamp_tf
from ldamp_tf.files import collections
from ldamp_tf.inference.compiled import Compiled

tf = importlib.import_module("tensorflow")  # After ldamp_tf, which sets it up.

gc.freeze()  # Tracing is much faster when collections skip TensorFlow's own objects.
gc.set_threshold(100_000)
if not os.environ.get("LDAMP_OP_STACKS"):  # Noting where each op was made is a fifth of tracing.
    tf_stack = importlib.import_module("tensorflow.python.util.tf_stack")
    tf_stack.extract_stack = functools.cache(tf_stack.extract_stack)
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")  # Compiles far sooner.
tf.debugging.disable_traceback_filtering()
Compiled.stepwise_runs = np.inf  # As in a command: no test runs often enough to pay for a trace.
settings.register_profile("quick", max_examples=6, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    slow = set(Path(__file__).with_name("exhaustive.txt").read_text().splitlines())
    for item in items:
        if item.name in slow:
            item.add_marker("exhaustive")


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
def run(tmp_path):
    """Runs a command line in the test's folder."""

    def run(line, status=0):
        result = forked.run(line, tmp_path)
        assert result.status == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def stored():
    """Small files of format 1, which every later version must open. They are never rewritten."""
    return Path(__file__).parent / "stored" / "format-1"


@pytest.fixture
def traced(monkeypatch):
    """Recoveries run as whole graphs, as they do in a user's program."""
    monkeypatch.setattr(Compiled, "stepwise_runs", 0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
