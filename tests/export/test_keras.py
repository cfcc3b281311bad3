import subprocess
import sys

import keras
import numpy as np
import pytest

import asista_tf
from asista_tf.unfolded.dictionary import factorise
from ldamp_tf import Network, Recovery, iterations
from ldamp_tf.denoisers import Bank, DnCNN, UNet
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.likelihoods import Gaussian
from ldamp_tf.operators import Colour, Matrix, per_channel, random_operator

RELOAD = """
import pathlib
import keras
import asista_tf
import numpy as np
for file in pathlib.Path().glob("*.keras"):
    model = keras.saving.load_model(file, safe_mode=True)
    np.save(file.stem + "-out", model(np.load(file.stem + "-in.npy")))
"""


def bound_models(rng):
    unet, shape = UNet((8, 8), (1, 1)), (16, 20)
    bank = Bank([DnCNN(3, 4), DnCNN(3, 4)], [0, 50, 1000])
    cases = [
        ([iterations.LDAMP(bank)], Matrix(rng.standard_normal((900, 320)), shape)),
        ([iterations.LDIT(DnCNN(3, 4))], random_operator("cdp", shape, 0.9)),
        ([iterations.AMP(unet)], per_channel([Matrix(rng.standard_normal((900, 320)), shape)] * 3)),
        (
            [iterations.VAMP(unet), iterations.VAMP(UNet((8,), (1,)))],
            Matrix(rng.random((400, 320)), shape),
        ),
        ([iterations.BlockVAMP(unet)], random_operator("block", shape, 0.3)),
        ([iterations.ADMM(unet)], Colour(random_operator("fourier", shape, 0.3))),
    ]
    for layers, operator in cases:
        model = Recovery(Solver.of(Network(layers, len(layers)), operator, Gaussian()))
        y = operator.measure(rng.random((2, *operator.image_shape), np.float32))
        yield model, np.reshape(y, (2, *model.y_shape[1:]))


def sparse_models(rng):
    for name in ("ISTA", "FISTA", "ADMM", "LISTA", "ASISTA", "Searched"):
        solver = getattr(asista_tf, name)(3)
        solver.set_weights([0.1 * rng.standard_normal(w.shape) for w in solver.weights])
        model = asista_tf.SparseModel(solver, factorise(rng.standard_normal((6, 9))), 0.1)
        yield model, rng.standard_normal((2, 6), np.float32)


def test_every_model_round_trips_through_a_fresh_process(tmp_path, rng):
    cases = [*bound_models(rng), *sparse_models(rng)]
    for index, (model, y) in enumerate(cases):
        model.save(tmp_path / f"{index}.keras")
        np.save(tmp_path / f"{index}-in", y)
    subprocess.run([sys.executable, "-c", RELOAD], cwd=tmp_path, check=True)
    for index, (model, y) in enumerate(cases):
        np.testing.assert_allclose(
            np.load(tmp_path / f"{index}-out.npy"),
            model(y),
            atol=1e-5,
            equal_nan=False,
            err_msg=str(index),
        )


@pytest.mark.parametrize(("name", "key"), [("dense-ldamp-plain-bare", "image"), ("sparse", "x")])
def test_an_export_loads_as_a_keras_layer(name, key, exported):
    model = exported(name)
    answer = keras.layers.TFSMLayer(str(model.folder))(model.inputs["y"])
    np.testing.assert_allclose(answer[key], model.expected, atol=1e-3)


def test_a_sparse_model_trains_inside_a_users_own(rng):
    matrix, x = rng.standard_normal((20, 30)), np.float32(rng.random((64, 30)) < 0.1)
    inputs = keras.Input([20])
    inner = asista_tf.SparseModel(asista_tf.LISTA(3), factorise(matrix), 0.1)
    model = keras.Model(inputs, inner(keras.layers.LayerNormalization()(inputs)))
    model.compile(keras.optimizers.Adam(0.05), "mse")
    losses = model.fit(x @ matrix.T, x, epochs=5, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0]
    assert inner.solver.steps.numpy().all() and model.layers[1].beta.numpy().all()
