"""Named sets of pictures to score on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import skimage.data

from ldamp_tf.core.atomic import PathLike
from ldamp_tf.files import pictures

# These lie inside scikit-image's wheel; most of its others would be downloaded.
BUNDLED = ("camera.png", "astronaut.png", "coffee.png", "chelsea.png", "coins.png")


def name_pictures(paths: Sequence[PathLike] = ()) -> dict[str, Path]:
    """The pictures in these files and folders, or scikit-image's; by stem, unless stems clash."""
    paths = paths or [Path(skimage.data.__file__).with_name(name) for name in BUNDLED]
    files = [file for path in paths for file in pictures.find_pictures(path)]
    by_stem = {file.stem: file for file in files}
    return by_stem if len(by_stem) == len(files) else {str(file): file for file in files}


def read_pictures(
    files: Mapping[str, Path], size: int = 0, colour: bool = False
) -> dict[str, np.ndarray]:
    def read(file: Path) -> np.ndarray:
        picture = pictures.read_picture(file)
        picture = picture if colour else pictures.to_grey(picture)
        return pictures.square(picture, size) if size else picture

    return {name: read(file) for name, file in files.items()}
