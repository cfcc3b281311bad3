"""Abundance maps of a hyperspectral scene, by one non-negative LASSO for each pixel.

Usage: python examples/unmixing.py DATA/unmixing maps.png
"""

import sys
from pathlib import Path

import numpy as np
import scipy.io

import asista_tf
from ldamp_tf.analysis import figures

folder, output = map(Path, sys.argv[1:])
scene = scipy.io.loadmat(folder / "samson_1.mat", squeeze_me=True)
library = scipy.io.loadmat(folder / "spectral_library_samson.mat", squeeze_me=True)

weights = asista_tf.solve(scene["V"].T, library["A"], lam=0.005, nonnegative=True)

# The library holds many spectra of each material, one material after another.
ends = np.cumsum([library[name].shape[1] for name in ("lib1", "lib2", "lib3")])
amounts = np.stack([part.sum(1) for part in np.split(weights, ends[:-1], axis=1)])
shape = (int(scene["nRow"]), int(scene["nCol"]))
maps = [share.reshape(shape, order="F") for share in amounts / amounts.sum(0)]
figures.save(figures.gallery([list(zip(library["material_names"], maps, strict=True))]), output)
