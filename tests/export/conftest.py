"""One export of each kind, with requests and the library's answers to them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from catalogue import operator_of, scenes

import asista_tf
import export
import ldamp_tf
from asista_tf import synthetic
from asista_tf.unfolded.dictionary import factorise
from export import wire
from ldamp_tf import operators as ops
from ldamp_tf.denoisers import Bank, DnCNN
from ldamp_tf.files.measurements import fields_of

SHAPE, OTHER_SHAPE = (24, 40), (35, 18)


class Exported(NamedTuple):
    folder: Path
    inputs: dict
    expected: np.ndarray
    y: np.ndarray
    operator: object = None


def export_image(name, folder, model):
    kind, _, variant = name.partition("-")
    options = {"iterations": 3, "method": variant if variant.startswith("ld") else "auto"}
    options["model"] = None if name == "matrix" else model
    if variant == "ldamp":
        options["model"] = Bank([DnCNN(3, 4) for _ in range(2)], [0, 100, 1000])
        options["iterations"] = 1
    operator = operator_of(kind, SHAPE)
    version = export.export_recovery(folder, operator, any_size=variant == "any", **options)
    if variant == "any":
        operator = operator_of(kind, OTHER_SHAPE)
    y = np.stack([ops.simulate(operator, image) for image in scenes(operator, 8)])
    inputs = {"y": wire.measurements(y, operator)[0]}
    if variant == "any":
        arrays = fields_of(operator) | {"shape": np.array(OTHER_SHAPE)}
        inputs |= {name: wire.encode(array) for name, array in arrays.items() if array.ndim}
    image = ldamp_tf.recover(y, operator, precision="float32", **options)
    return Exported(version, inputs, operator.layout.to_planes(image), y, operator)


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
    return Exported(export.export_sparse(folder, model), {"y": wire.encode(y)}, wire.encode(x), y)


@pytest.fixture(scope="session")
def exported(tmp_path_factory, stored):
    known, small = {}, stored / "denoiser.keras"

    def get(name):
        if name not in known:
            folder = tmp_path_factory.mktemp(name)
            is_sparse = name.startswith("sparse")
            known[name] = (
                export_vectors(name, folder) if is_sparse else export_image(name, folder, small)
            )
        return known[name]

    return get
