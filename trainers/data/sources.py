"""Where training images come from: a folder, or a TensorFlow Datasets name."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

from ldamp_tf.core.errors import InputError
from ldamp_tf.files import pictures

TFDS_PREFIX = "tfds:"
VALIDATION_SHARE = 0.05
MOST_VALIDATION_IMAGES = 50


@dataclasses.dataclass(frozen=True)
class Source:
    """Grey float images in a fixed order, read a range at a time."""

    name: str
    indices: range
    reader: Callable[[range], Iterator[np.ndarray]]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, part: slice) -> Source:
        return dataclasses.replace(self, indices=self.indices[part])

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.reader(self.indices)


def open_source(data: str, download: bool = False) -> Source:
    if data.startswith(TFDS_PREFIX):
        return _tfds_source(data.removeprefix(TFDS_PREFIX), download)
    files = pictures.find_pictures(data)
    # Shuffled, so that a range of them is a fair sample of a nested folder.
    files = [files[index] for index in np.random.default_rng(0).permutation(len(files))]
    return Source(data, range(len(files)), lambda part: _read_files([files[i] for i in part]))


def hold_out(source: Source) -> tuple[Source, Source]:
    """Splits off validation images. A lone image has to serve both ends."""
    count = int(np.clip(len(source) * VALIDATION_SHARE, 1, MOST_VALIDATION_IMAGES))
    return (source[count:] or source), source[:count]


def _read_files(files: Sequence[Path]) -> Iterator[np.ndarray]:
    for file in files:
        try:
            yield pictures.to_grey(pictures.read_picture(file))
        except InputError as error:
            print(f"Skipping an image: {error}", file=sys.stderr)


def offline_tfds() -> ModuleType:
    """TensorFlow Datasets, which by default asks Google Cloud even for its list of builders."""
    import tensorflow_datasets as tfds

    tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    return tfds


@contextlib.contextmanager
def _named(failure: str) -> Iterator[None]:
    """TFDS lets through the exceptions of every library that it and its builders use."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise InputError(f"{failure}: {cause}") from error


def _tfds_source(name: str, download: bool) -> Source:
    tfds = offline_tfds()
    if ":" in name.split("/")[0].rstrip("0123456789.*").removesuffix(":"):
        raise InputError(f"tfds:{name} is a community data set, which would run remote code")
    with _named(f"cannot open tfds:{name}"):
        try:
            builder = tfds.builder(name, try_gcs=False)
        except (tfds.core.DatasetNotFoundError, ValueError) as error:
            raise InputError(
                f"tfds:{name} is neither in the catalogue nor in TFDS_DATA_DIR"
            ) from error
    if not builder.is_prepared():
        if not download:
            raise InputError(f"tfds:{name} is not prepared here; add --download to fetch it")
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        with _named(f"cannot download and prepare tfds:{name}"):
            builder.download_and_prepare(download_config=config)

    features = builder.info.features
    keys = [key for key in ("image", "hr", *features) if key in features]
    keys = [key for key in keys if isinstance(features[key], tfds.features.Image)]
    if not keys:
        raise InputError(f"tfds:{name} has no image feature")
    splits = builder.info.splits
    split = "train" if "train" in splits else next(iter(splits))

    def read(part: range) -> Iterator[np.ndarray]:
        # TFDS streams some file formats, and gives only random access to the others.
        is_indexed = builder.info.file_format in tfds.core.FileFormat.with_random_access()
        examples = builder.as_data_source if is_indexed else builder.as_dataset
        with _named(f"cannot read tfds:{name} in {builder.data_dir}"):
            for example in examples(split=f"{split}[{part.start}:{part.stop}]"):
                yield pictures.to_grey(pictures.to_unit_range(np.asarray(example[keys[0]])))

    return Source(TFDS_PREFIX + name, range(splits[split].num_examples), read)
