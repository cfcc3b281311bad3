"""Recovery algorithms, one Keras layer each."""

from ldamp_tf.iterations.admm import ADMM
from ldamp_tf.iterations.amp import AMP
from ldamp_tf.iterations.base import Iteration
from ldamp_tf.iterations.blockwise import BlockVAMP
from ldamp_tf.iterations.deconvolution import Deconvolution
from ldamp_tf.iterations.graded import GradedADMM
from ldamp_tf.iterations.gvamp import GVAMP
from ldamp_tf.iterations.paper import LDAMP, LDIT
from ldamp_tf.iterations.sense import SENSE
from ldamp_tf.iterations.vamp import VAMP

__all__ = [
    "ADMM",
    "AMP",
    "GVAMP",
    "LDAMP",
    "LDIT",
    "SENSE",
    "VAMP",
    "BlockVAMP",
    "Deconvolution",
    "GradedADMM",
    "Iteration",
]
