"""A certified LASSO solver, and unfolded solvers whose structure is learned."""

from ldamp_tf.core import startup

if not startup.IN_BINARY:
    from asista_tf.regression import Fit
    from asista_tf.solving import NotConverged, fit, path, solve
    from asista_tf.unfolded.dictionary import factorise
    from asista_tf.unfolded.images import ImageModel
    from asista_tf.unfolded.layers import ADMM, FISTA, ISTA, LISTA
    from asista_tf.unfolded.loading import load_model
    from asista_tf.unfolded.model import SparseModel
    from asista_tf.unfolded.problem import Lasso
    from asista_tf.unfolded.search import ASISTA, Searched, Wide

__all__ = [
    "ADMM",
    "ASISTA",
    "FISTA",
    "ISTA",
    "LISTA",
    "Fit",
    "ImageModel",
    "Lasso",
    "NotConverged",
    "Searched",
    "SparseModel",
    "Wide",
    "factorise",
    "fit",
    "load_model",
    "path",
    "solve",
]
