"""Compressive image recovery with learned denoisers."""

from ldamp_tf.core import startup
from ldamp_tf.core.errors import InputError, RecoveryError

# Importing the layers registers them with Keras. Binaries put that off, to answer --help at once.
if not startup.IN_BINARY:
    startup.import_tensorflow()

    from ldamp_tf import denoisers, iterations, likelihoods, operators, state_evolution
    from ldamp_tf.analysis.evaluation import evaluate
    from ldamp_tf.diagnostics.trust import examine
    from ldamp_tf.files.measurements import load_measurements, save_measurements
    from ldamp_tf.inference.bound import Recovery, bind
    from ldamp_tf.inference.models import load_model
    from ldamp_tf.inference.recovery import recover
    from ldamp_tf.instruments import Instrument
    from ldamp_tf.instruments.scans import examine_scan
    from ldamp_tf.iterations.network import Network
    from ldamp_tf.likelihoods import Problem

__all__ = [
    "InputError",
    "Instrument",
    "Network",
    "Problem",
    "Recovery",
    "RecoveryError",
    "bind",
    "denoisers",
    "evaluate",
    "examine",
    "examine_scan",
    "iterations",
    "likelihoods",
    "load_measurements",
    "load_model",
    "operators",
    "recover",
    "save_measurements",
    "state_evolution",
]
