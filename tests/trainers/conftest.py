import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def photos(tmp_path_factory, photo):
    folder = tmp_path_factory.mktemp("photos")
    for name in ("camera", "astronaut", "coffee", "coins"):
        Image.fromarray(np.uint8(255 * photo(name, 96))).save(folder / f"{name}.png")
    return folder
