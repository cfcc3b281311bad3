"""Loading what `--model` names."""

import json
import zipfile
from pathlib import Path
from typing import Any

import keras

from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.errors import InputError, check_format, reading
from ldamp_tf.denoisers import Denoiser, Ensemble
from ldamp_tf.denoisers.conv import Conv
from ldamp_tf.denoisers.matconvnet import read_bank
from ldamp_tf.iterations.network import Network

FORMAT = 2  # The config of a layer that has changed since format 1 names it.
SHIPPED = Path(__file__).parents[1] / "weights" / "default.keras"
LARGE = Path("large")  # Unless the user has a file or folder of that name.

Model = Denoiser | Network
ModelLike = Model | PathLike | None


def load_model(source: ModelLike = None) -> Model:
    """A `.keras` file from `ldamp-train`, a folder of MatConvNet files, "large", or the default."""
    model = source if isinstance(source, keras.Model) else read_model(source)
    if not isinstance(model, Model):
        raise InputError(
            f"the model is a {type(model).__name__}, not an image model of ldamp-train"
        )
    return model


def read_model(source: PathLike | None) -> keras.Model:
    if is_large(path := _located(source)):
        return Ensemble(read_keras(SHIPPED))
    if path.is_dir() and not (path / "model.keras").exists():
        return read_bank(path)
    return read_keras(path)


def read_keras(path: PathLike) -> keras.Model:
    """Loads a file, or a work folder's model, made only of registered classes; it runs no code."""
    path = Path(path) / "model.keras" if Path(path).is_dir() else Path(path)
    with reading(path, "Keras model"):
        with zipfile.ZipFile(path) as archive:
            json.loads(archive.read("config.json"), object_hook=lambda c: _vetted(c, path))
        return keras.saving.load_model(path, compile=False, safe_mode=True)


def fingerprint(source: PathLike | None) -> tuple[Path, int]:
    """A path with the time of its last change, so that a rewritten file is read again."""
    if is_large(path := _located(source)):
        return path, 0
    path = path.absolute()
    files = [*path.glob("*.mat"), *path.glob("*.keras")] if path.is_dir() else [path]
    return path, max((file.stat().st_mtime_ns for file in files if file.exists()), default=0)


def copy_model(model: keras.Layer) -> keras.Layer:
    copy = type(model).from_config(model.get_config())
    copy.set_weights(model.get_weights())
    return copy


def freeze(model: keras.Layer) -> keras.Layer:
    """Makes this model faster to run, and deaf to further training."""
    for layer in model._flatten_layers():
        if isinstance(layer, Conv):
            layer.freeze()
    return model


def is_large(path: Path) -> bool:
    return path == LARGE and not path.exists()


def _located(source: PathLike | None) -> Path:
    return SHIPPED if source is None else Path(source)


def _vetted(config: dict[str, Any], path: Path) -> dict[str, Any]:
    check_format(path, config.get("format", FORMAT), FORMAT)
    # Even in safe mode, Keras imports the modules that a file names.
    is_keras = str(config.get("module")).split(".")[0] == "keras"
    is_known = keras.saving.get_registered_object(config.get("registered_name") or "")
    if "module" in config and not (is_keras or is_known):
        raise InputError(
            f"{path} needs the class {config.get('class_name')}, which is unknown here; "
            "it is another kind of model, or from a newer ldamp-tf"
        )
    return config
