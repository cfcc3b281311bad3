"""Keras turns XLA on for any GPU, so a bound model must give the same with it."""

import keras
import numpy as np
import pytest
from catalogue import KINDS, exhaustive, operator_of, scenes

import ldamp_tf
from ldamp_tf.likelihoods import Gaussian
from ldamp_tf.operators import simulate

NAMES = [*KINDS, "shared_colour", "bands", "film"]


@pytest.mark.parametrize(
    "name", exhaustive([*NAMES, *(f"{n}-plain" for n in NAMES)], ["cdp-plain"])
)
def test_it_predicts_and_fits_the_same(name, stored):
    """`plain` leaves out the default likelihood, which takes most of the time."""
    operator, results = operator_of(name.removesuffix("-plain"), (16, 24)), []
    options = {"likelihood": operator.detector or Gaussian()} if "plain" in name else {}
    snr_db = 20 if "fields" in name else None  # Else the exact inverse leaves nothing to learn.
    images = scenes(operator, 2)
    for jit_compile in (False, True):
        model = ldamp_tf.bind(operator, model=stored / "denoiser.keras", iterations=2, **options)
        y = np.stack([simulate(operator, image, snr_db) for image in images])
        y = y.view(np.float32).reshape(2, *model.y_shape[1:])
        before = np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])
        model.compile(
            keras.optimizers.SGD(1.0), "mse", run_eagerly=not jit_compile, jit_compile=jit_compile
        )
        assert model.jit_compile == jit_compile
        found = model.predict(y, verbose=0)
        model.fit(y, operator.layout.to_planes(images), shuffle=False, verbose=0)
        after = np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])
        results.append((found, after - before))
    for plain, compiled in zip(*results, strict=True):
        assert np.isfinite(plain).all() and plain.any()
        np.testing.assert_allclose(compiled, plain, atol=2e-3 * np.abs(plain).max())
    assert "int32" not in {weight.dtype for weight in model.weights}  # It would stay on the host.


@pytest.mark.exhaustive
def test_the_committee_decides_the_same(photo):
    operator = operator_of("cdp", (24, 24))
    y = simulate(operator, np.float32(photo(size=24) > 0.5)).view(np.float32).reshape(1, -1, 2)
    model = ldamp_tf.bind(operator, likelihood=Gaussian())
    alone = ldamp_tf.bind(operator, "vamp", likelihood=Gaussian())(y)
    plain = model(y)
    assert np.abs(alone - plain).max() > 0.02
    model.compile(jit_compile=True)
    np.testing.assert_allclose(model.predict(y, verbose=0), plain, atol=0.005)
