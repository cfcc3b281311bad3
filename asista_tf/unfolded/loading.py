"""Opening the models that `asista-train` writes."""

import asista_tf.unfolded.search  # noqa: F401  (A model file may name its layers.)
from asista_tf.unfolded.images import ImageModel
from asista_tf.unfolded.model import SparseModel
from ldamp_tf.core.atomic import PathLike
from ldamp_tf.core.cache import Latest
from ldamp_tf.core.errors import InputError
from ldamp_tf.inference.models import fingerprint, read_keras

_loaded: Latest[SparseModel | ImageModel] = Latest(4)


def load_model(path: PathLike) -> SparseModel | ImageModel:
    model = read_keras(path)
    if not isinstance(model, SparseModel | ImageModel):
        raise InputError(f"{path} holds a {type(model).__name__}, not a model of asista-train")
    return model


def sparse_model(source: SparseModel | ImageModel | PathLike) -> SparseModel:
    """A model for vectors. A file is read again only once it has changed."""
    if isinstance(source, SparseModel):
        return source
    if not isinstance(source, ImageModel):
        model = _loaded.get(fingerprint(source), lambda: load_model(source))
        if isinstance(model, SparseModel):
            return model
    raise InputError("`model` was trained on images; train one for the matrix, or use none")
