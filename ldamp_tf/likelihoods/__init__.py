"""What is known of a detector, and what can be learnt of it from its readings."""

from ldamp_tf.likelihoods.base import Gaussian, Likelihood, Problem
from ldamp_tf.likelihoods.detector import Detector
from ldamp_tf.likelihoods.intensity import Intensity
from ldamp_tf.likelihoods.sensor import Sensor

__all__ = ["Detector", "Gaussian", "Intensity", "Likelihood", "Problem", "Sensor"]
