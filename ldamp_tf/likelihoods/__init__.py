"""What is known of a detector, and what can be learnt of it from its readings."""

from ldamp_tf.likelihoods.base import Gaussian, Likelihood, Problem

__all__ = ["Gaussian", "Likelihood", "Problem"]
