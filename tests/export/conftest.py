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
    report: object = None


def image_options(name, model):
    """A name is a kind of operator and any of `any`, `shipped`, a method and these words.

    `plain` leaves out the default likelihood, and `bare` the verdict: each takes long to trace.
    `committee` leaves the count of layers open, so that simple scenes get a second opinion.
    """
    kind, *words = name.split("-")
    options = {"iterations": 2, "model": None if "shipped" in words else model}
    options["method"] = next((word for word in words if word in METHODS), "auto")
    if "committee" in words:
        options["iterations"] = None
    if "ldamp" in words:
        keras.utils.set_random_seed(0)
        options |= {"model": Bank([DnCNN(3, 4), DnCNN(3, 4)], [0, 100, 1000]), "iterations": 1}
    if "plain" in words and operator_of(kind, SHAPE).detector is None:
        options["likelihood"] = Gaussian()
    return kind, "any" in words, options


def export_image(name, folder, model):
    kind, any_size, options = image_options(name, model)
    if not folder.exists():
        form = {"any_size": any_size, "verdict": "bare" not in name}
        export.export_recovery(folder, operator_of(kind, SHAPE), **form, **options)
    operator = operator_of(kind, OTHER_SHAPE if any_size else SHAPE)
    images = scenes(operator, 8)
    if "committee" in name:
        images[3] = images[3] > 0.5
    y = np.stack([ops.simulate(operator, image) for image in images])
    if "plain" not in name and operator.degree == 1 and not operator.has_coils:
        y[1].flat[9], y[5].flat[20] = np.nan, 30 * np.abs(y[5]).max()
    inputs = {"y": wire.measurements(y, operator)[0]}
    if any_size:
        if options["method"] == "auto" and "committee" not in name:
            options["method"] = suited_method(operator_of(kind, SHAPE).grey)
        arrays = fields_of(operator) | {"shape": np.array(OTHER_SHAPE)}
        inputs |= {name: wire.encode(array) for name, array in arrays.items() if array.ndim}
    with untraced():
        report = ldamp_tf.examine(y, operator, precision="float32", **options)
    planes = operator.layout.to_planes(report.image)
    return Exported(folder / "1", inputs, planes, y, operator, report)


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
