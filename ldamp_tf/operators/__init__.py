"""Instruments, as `tf.linalg.LinearOperator`s that know their image shape."""

from ldamp_tf.operators.base import Operator
from ldamp_tf.operators.blocks import Blocks
from ldamp_tf.operators.diffraction import CodedDiffraction
from ldamp_tf.operators.fourier import Fourier, MultiCoil
from ldamp_tf.operators.hadamard import Hadamard
from ldamp_tf.operators.matrix import Matrix
from ldamp_tf.operators.simulated import random_operator, simulate
from ldamp_tf.operators.wrappers import Colour, Custom, check_adjoint

__all__ = [
    "Blocks",
    "CodedDiffraction",
    "Colour",
    "Custom",
    "Fourier",
    "Hadamard",
    "Matrix",
    "MultiCoil",
    "Operator",
    "check_adjoint",
    "random_operator",
    "simulate",
]
