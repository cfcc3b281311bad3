"""Instruments, as `tf.linalg.LinearOperator`s that know their image shape."""

from ldamp_tf.operators.base import Operator
from ldamp_tf.operators.blocks import Blocks
from ldamp_tf.operators.chain import Chain
from ldamp_tf.operators.complex_images import OnComplexImages
from ldamp_tf.operators.convolution import Convolution
from ldamp_tf.operators.custom import Custom, check_adjoint
from ldamp_tf.operators.designed import Designed
from ldamp_tf.operators.diffraction import CodedDiffraction
from ldamp_tf.operators.fourier import Fourier
from ldamp_tf.operators.haar import Haar
from ldamp_tf.operators.hadamard import Hadamard
from ldamp_tf.operators.intensities import Intensities, MaskedFields
from ldamp_tf.operators.joint import Bands, Film
from ldamp_tf.operators.matrix import Matrix
from ldamp_tf.operators.multicoil import MultiCoil
from ldamp_tf.operators.noncartesian import NonCartesian
from ldamp_tf.operators.selection import Selection
from ldamp_tf.operators.simulated import random_operator, simulate
from ldamp_tf.operators.stacks import Colour, PerChannel, Stack, per_channel

__all__ = [
    "Bands",
    "Blocks",
    "Chain",
    "CodedDiffraction",
    "Colour",
    "Convolution",
    "Custom",
    "Designed",
    "Film",
    "Fourier",
    "Haar",
    "Hadamard",
    "Intensities",
    "MaskedFields",
    "Matrix",
    "MultiCoil",
    "NonCartesian",
    "OnComplexImages",
    "Operator",
    "PerChannel",
    "Selection",
    "Stack",
    "check_adjoint",
    "per_channel",
    "random_operator",
    "simulate",
]
