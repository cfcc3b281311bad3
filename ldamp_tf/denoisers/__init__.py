"""Priors: Keras models from (noisy image, σ) to the estimate."""

from ldamp_tf.denoisers.bank import Bank
from ldamp_tf.denoisers.base import Denoiser, Posterior
from ldamp_tf.denoisers.committee import Committee
from ldamp_tf.denoisers.dncnn import DnCNN
from ldamp_tf.denoisers.ensemble import Ensemble
from ldamp_tf.denoisers.gated import GatedUNet
from ldamp_tf.denoisers.pair import Pair
from ldamp_tf.denoisers.precision import using_precision
from ldamp_tf.denoisers.unet import UNet

__all__ = [
    "Bank",
    "Committee",
    "Denoiser",
    "DnCNN",
    "Ensemble",
    "GatedUNet",
    "Pair",
    "Posterior",
    "UNet",
    "using_precision",
]
