"""Compressive image recovery with learned denoisers."""

import os

# TensorFlow leaves oneDNN off on some AMD processors, where convolutions then run far below peak.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
