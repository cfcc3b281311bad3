"""ADMM for designed patterns."""

import copy

import keras

from ldamp_tf.iterations.admm import ADMM


@keras.saving.register_keras_serializable("ldamp_tf")
class GradedADMM(ADMM):
    """`ADMM`, from a lower σ and for longer.

    Designed patterns give a first image that is right but for its fine detail. The readings of
    that detail are few, so the dual takes more layers to gather them.
    """

    defaults = copy.replace(ADMM.defaults, first_sigma=0.35, last_sigma=0.12)
    default_depth = 16
