"""One export of each kind, with requests and the library's answers to them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

import asista_tf
import export
import ldamp_tf
from asista_tf import synthetic
from asista_tf.unfolded.dictionary import factorise
from export import wire
from ldamp_tf import operators as ops
from ldamp_tf.denoisers import Bank, DnCNN

SHAPE, OTHER_SHAPE = (24, 40), (35, 18)


class Exported(NamedTuple):
    folder: Path
    inputs: dict
    expected: np.ndarray
    y: np.ndarray
    operator: object = None


def operator_of(kind, shape):
    rng, pixels = np.random.default_rng(0), shape[0] * shape[1]
    match kind:
        case "binary":
            return ops.Matrix(rng.integers(2, size=(300, pixels)), shape)
        case "dense":
            return ops.Matrix(rng.standard_normal((2 * pixels, pixels)), shape)
        case "complex":
            return ops.Matrix(rng.standard_normal((150, 2 * pixels)).view(complex), shape)
        case "block":
            return ops.Blocks(rng.standard_normal((40, 144)), shape)
        case "coils":
            maps = rng.standard_normal((2, shape[0], 2 * shape[1])).view(complex)
            return ops.MultiCoil(rng.random(shape) < 0.3, maps)
        case "own":
            matrix = tf.Variable(rng.standard_normal((300, pixels), np.float32))
            return ops.Custom(tf.linalg.LinearOperatorFullMatrix(matrix), shape)
        case "shared_colour":
            return ops.Colour(ops.random_operator("cdp", shape, 0.3))
        case "colour":
            return ops.random_operator("cdp", (*shape, 3), 0.3)
    return ops.random_operator(kind, shape, 0.3)


def export_image(name, folder, photo, model):
    kind, _, variant = name.partition("-")
    options = {"iterations": 3, "method": variant if variant.startswith("ld") else "auto"}
    options["model"] = None if name == "gaussian" else model
    if variant == "ldamp":
        options["model"] = Bank([DnCNN(3, 4) for _ in range(2)], [0, 100, 1000])
        options["iterations"] = 1
    operator = operator_of(kind, SHAPE)
    version = export.export_recovery(folder, operator, any_size=variant == "any", **options)
    if variant == "any":
        operator = operator_of(kind, OTHER_SHAPE)
    height, width, channels = operator.image_shape
    scene = photo("astronaut", 64, colour=channels == 3)
    y = np.stack(
        [ops.simulate(operator, scene[k : k + height, k : k + width]) for k in range(0, 24, 3)]
    )
    inputs = {"y": wire.measurements(y, operator)[0]}
    if variant == "any":
        inputs |= wire.operator_inputs(operator)
    image = ldamp_tf.recover(y, operator, precision="float32", **options)
    return Exported(
        version, inputs, wire.encode(image).reshape(8, *operator.image_shape), y, operator
    )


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
def exported(tmp_path_factory, photo, stored):
    known, small = {}, stored / "denoiser.keras"

    def get(name):
        if name not in known:
            folder = tmp_path_factory.mktemp(name)
            is_sparse = name.startswith("sparse")
            known[name] = (
                export_vectors(name, folder)
                if is_sparse
                else export_image(name, folder, photo, small)
            )
        return known[name]

    return get
