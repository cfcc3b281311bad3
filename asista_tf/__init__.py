"""Many LASSO problems with one matrix, by unfolded solvers whose structure is learned."""

from ldamp_tf.core import startup

if not startup.IN_BINARY:
    from asista_tf.solving import NotConverged, solve
    from asista_tf.unfolded.images import ImageModel
    from asista_tf.unfolded.layers import ADMM, FISTA, ISTA, LISTA
    from asista_tf.unfolded.model import SparseModel, load_model
    from asista_tf.unfolded.problem import Lasso
    from asista_tf.unfolded.search import ASISTA, Searched

__all__ = [
    "ADMM",
    "ASISTA",
    "FISTA",
    "ISTA",
    "LISTA",
    "ImageModel",
    "Lasso",
    "NotConverged",
    "Searched",
    "SparseModel",
    "load_model",
    "solve",
]
