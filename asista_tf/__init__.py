"""Many LASSO problems with one matrix, by unfolded solvers whose structure is learned."""

from ldamp_tf.core import startup

if not startup.IN_BINARY:
    from asista_tf.images import ImageModel
    from asista_tf.layers import ADMM, FISTA, ISTA, LISTA
    from asista_tf.model import SparseModel, load_model
    from asista_tf.problem import Lasso
    from asista_tf.search import ASISTA, Searched
    from asista_tf.solving import NotConverged, solve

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
