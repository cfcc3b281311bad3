import numpy as np
import pytest
import tensorflow as tf
from PIL import Image


@pytest.fixture(scope="session")
def photos(tmp_path_factory, photo):
    folder = tmp_path_factory.mktemp("photos")
    for name in ("camera", "astronaut", "coffee", "coins"):
        Image.fromarray(np.uint8(255 * photo(name, 96))).save(folder / f"{name}.png")
    return folder


@pytest.fixture(autouse=True)
def unoptimised():
    """For so few steps of so small a model, optimising a graph takes longer than it saves."""
    before = tf.config.optimizer.get_experimental_options()["disable_meta_optimizer"]
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})
