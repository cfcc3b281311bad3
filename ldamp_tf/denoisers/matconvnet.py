"""The authors' DnCNNs, from their MatConvNet files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from ldamp_tf.core.errors import InputError, reading
from ldamp_tf.denoisers.bank import Bank
from ldamp_tf.denoisers.dncnn import DnCNN

RANGE = re.compile(r"sigma(\d+)to(\d+)")


def read_bank(folder: Path) -> Bank:
    found = sorted(
        (int(match[1]), int(match[2]), file)
        for file in folder.glob("[!.]*.mat")
        if (match := RANGE.search(file.name))
    )
    if not found:
        raise InputError(
            f"{folder} holds no files like DnCNN_20Layer_sigma0to10-best.mat; "
            "name such a folder, or a .keras file"
        )
    lows, highs, files = zip(*found, strict=True)
    if lows[1:] != highs[:-1]:
        raise InputError(f"the ranges of σ in {folder} overlap or leave a gap; keep one full set")
    return Bank([read_dncnn(file) for file in files], [lows[0], *highs])


def read_dncnn(file: Path) -> DnCNN:
    """Folds each batch norm into the convolution before it."""
    with reading(file, "MatConvNet network"):
        layers = scipy.io.loadmat(file, simplify_cells=True)["net"]["layers"]
        convolutions: list[tuple[np.ndarray, Any]] = []
        for layer in layers:
            if layer["type"] == "conv":
                kernel, bias = layer["weights"]
                convolutions.append((kernel, bias if np.size(bias) else 0))
            elif layer["type"] == "bnorm":
                gain, shift, moments = layer["weights"]
                kernel, bias = convolutions.pop()
                scale = gain / moments[:, 1]
                convolutions.append((kernel * scale, (bias - moments[:, 0]) * scale + shift))
        model = DnCNN(len(convolutions), convolutions[0][0].shape[-1], batch_norm=False)
        targets = [model.first, *model.middle, model.last]
        for conv, (kernel, bias) in zip(targets, convolutions, strict=True):
            conv.kernel.assign(kernel.reshape(conv.kernel.shape))
            conv.bias.assign(np.broadcast_to(bias, conv.bias.shape))
        return model
