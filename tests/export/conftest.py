"""One export of each kind, with requests and the library's answers to them."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import filelock
import keras
import numpy as np
import pytest
from catalogue import operator_of, scenes, untraced

import asista_tf
import export
import ldamp_tf
from asista_tf import synthetic
from asista_tf.unfolded.dictionary import factorise
from export import wire
from ldamp_tf import operators as ops
from ldamp_tf.denoisers import Bank, DnCNN
from ldamp_tf.files.measurements import fields_of
from ldamp_tf.inference.methods import METHODS, suited_method
from ldamp_tf.likelihoods import Gaussian

SHAPE, OTHER_SHAPE = (24, 40), (35, 18)


class Exported(NamedTuple):
    folder: Path
    inputs: dict
    expected: np.ndarray
    y: np.ndarray
    operator: object = None


def image_options(name, model):
    """A name is a kind of operator and any of `any`, `plain`, `shipped` and a method.

    The default likelihood triples a graph, and the time to trace it. `plain` leaves it out.
    """
    kind, *words = name.split("-")
    options = {"iterations": 2, "model": None if "shipped" in words else model}
    options["method"] = next((word for word in words if word in METHODS), "auto")
    if "ldamp" in words:
        keras.utils.set_random_seed(0)
        options |= {"model": Bank([DnCNN(3, 4), DnCNN(3, 4)], [0, 100, 1000]), "iterations": 1}
    if "plain" in words and operator_of(kind, SHAPE).detector is None:
        options["likelihood"] = Gaussian()
    return kind, "any" in words, options


def export_image(name, folder, model):
    kind, any_size, options = image_options(name, model)
    if not folder.exists():
        export.export_recovery(folder, operator_of(kind, SHAPE), any_size=any_size, **options)
    operator = operator_of(kind, OTHER_SHAPE if any_size else SHAPE)
    y = np.stack([ops.simulate(operator, image) for image in scenes(operator, 8)])
    inputs = {"y": wire.measurements(y, operator)[0]}
    if any_size:
        options["method"] = suited_method(operator_of(kind, SHAPE).grey)
        arrays = fields_of(operator) | {"shape": np.array(OTHER_SHAPE)}
        inputs |= {name: wire.encode(array) for name, array in arrays.items() if array.ndim}
    with untraced():
        image = ldamp_tf.recover(y, operator, precision="float32", **options)
    return Exported(folder / "1", inputs, operator.layout.to_planes(image), y, operator)


def export_vectors(name, folder):
    rng, nonnegative = np.random.default_rng(0), name == "sparse-nonnegative"
    matrix = rng.standard_normal((30, 100))
    matrix = matrix.view(complex) if name == "sparse-complex" else matrix
    solver = asista_tf.ASISTA(4) if nonnegative else asista_tf.Searched(4)
    model = asista_tf.SparseModel(
        solver, factorise(matrix, nonnegative), 3.0, np.iscomplexobj(matrix)
    )
    y = synthetic.sample(matrix, 8, 1, nonnegative)[1]
    x = asista_tf.solve(y, matrix, 3.0, model=model, nonnegative=nonnegative)
    if not folder.exists():
        export.export_sparse(folder, model)
    return Exported(folder / "1", {"y": wire.encode(y)}, wire.encode(x), y)


@pytest.fixture(scope="session")
def exported(tmp_path_factory, stored):
    """Each export is written once, for all the processes of a parallel run."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    @functools.cache
    def get(name):
        folder = root / f"exported-{name}"
        with filelock.FileLock(root / f"{name}.lock"):
            if name.startswith("sparse"):
                return export_vectors(name, folder)
            return export_image(name, folder, stored / "denoiser.keras")

    return get
