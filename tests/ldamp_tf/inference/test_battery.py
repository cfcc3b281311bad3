"""Method × operator × layout: each recovers, in its layout, and a batch changes nothing."""

import numpy as np
import pytest
import tensorflow as tf

import ldamp_tf
from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.inference.attempts import Solver
from ldamp_tf.inference.compiled import solver_for
from ldamp_tf.inference.pipeline import restore

SIDE, RATE = 32, 0.35
METHODS = {
    "gaussian": ["ldamp", "ldit", "amp", "vamp", "admm"],
    "cdp": ["ldamp", "ldit", "vamp", "admm"],
    "block": ["blockvamp", "admm"],
    "fourier": ["admm"],
    "hadamard": ["admm"],
}


def in_layout(kind, layout, photo, rng):
    """An operator and its image."""
    grey, image = ops.random_operator(kind, (SIDE, SIDE), RATE), photo("coffee", SIDE)
    match layout:
        case "grey":
            return grey, image
        case "shared colour":
            return ops.Colour(grey), photo("coffee", SIDE, colour=True)
        case "colour":
            colour = ops.random_operator(kind, (SIDE, SIDE, 3), RATE)
            return colour, photo("coffee", SIDE, colour=True)
    image = image * np.exp(1j * np.linspace(0, 2, SIDE))
    if kind == "fourier":
        return ops.Fourier(grey.mask), image
    if kind == "gaussian":
        grey = ops.Matrix(rng.standard_normal((grey.samples, 2 * SIDE**2)).view(complex), (32, 32))
    return ops.OnComplexImages(grey), image


@pytest.mark.parametrize(
    ("kind", "method", "layout"),
    [
        (kind, method, layout)
        for kind, methods in METHODS.items()
        for method in methods
        for layout in ("grey", "shared colour", "colour", "complex")
        if layout != "complex" or kind in ("gaussian", "cdp", "fourier")
    ],
)
def test_it_recovers_whatever_else_is_in_the_batch(kind, method, layout, unet, photo, rng):
    operator, image = in_layout(kind, layout, photo, rng)
    y = ops.simulate(operator, image).ravel().view(np.float32)
    solver = solver_for(unet, operator, method, 8, ldamp_tf.likelihoods.Gaussian())
    planes = restore(solver, tf.constant([y, 1e3 * y[::-1], 1e-3 * y])).image.numpy()
    found, _, faint = operator.layout.to_images(planes)
    np.testing.assert_allclose(1e3 * faint, found, atol=0.02)
    error, flat = (np.mean(np.abs(guess - image) ** 2) for guess in (found, image.mean((0, 1))))
    assert error < flat * (0.5 if method == "ldit" else 0.2)


@pytest.mark.parametrize("wrap", [ops.Matrix, ops.Custom])
def test_complex_readings_decide_whether_the_image_is(wrap, photo, rng, tmp_path):
    matrix = rng.standard_normal((400, 2 * SIDE**2)).view(complex)
    entries = matrix if wrap is ops.Matrix else tf.linalg.LinearOperatorFullMatrix(matrix)
    operator, real = wrap(entries, (SIDE, SIDE)), photo("coffee", SIDE)
    for image in (real, real * np.exp(1j * np.linspace(0, 1, SIDE))):
        found = ldamp_tf.recover(matrix @ image.ravel(), operator)
        assert np.iscomplexobj(found) == np.iscomplexobj(image)
        assert np.mean(np.abs(found - image) ** 2) < 10**-2.4


def test_a_file_keeps_what_the_user_said_of_the_image(rng, tmp_path):
    matrix = rng.standard_normal((20, 128)).view(complex)
    for real in (True, False):
        y, operator = ldamp_tf.Instrument((8, 8), matrix=matrix, real=real).interpret(matrix[:, 0])
        ldamp_tf.save_measurements(tmp_path / "m.npz", y, operator)
        loaded = ldamp_tf.load_measurements(tmp_path / "m.npz")[1]
        assert (loaded.layout.is_complex, loaded.may_be_complex) == (not real, False)


def test_all_patterns_give_the_exact_inverse_unless_noise_shows(photo, rng):
    operator = ops.random_operator("hadamard", (64, 64), 1.0)
    scenes = np.stack([photo(), photo("chelsea"), rng.random((64, 64))])
    y = np.stack([ops.simulate(operator, scene) for scene in scenes])
    np.testing.assert_allclose(ldamp_tf.recover(y, operator), scenes, atol=1e-4)
    noisy = ldamp_tf.recover(y[:2] + 64 * 0.04 * rng.standard_normal(y[:2].shape), operator)
    assert min(map(psnr, noisy, scenes[:2], strict=True)) > -20 * np.log10(0.04) + 1


@pytest.mark.parametrize(("of_matrix", "of_y"), [(1e-20, 1e-20), (1, 1e20), (1, 1e-20)])
def test_extreme_units_change_only_the_units(of_matrix, of_y, photo, rng):
    matrix = rng.standard_normal((300, SIDE**2))
    y = matrix @ photo(size=SIDE).ravel()
    plain, scaled = (
        ldamp_tf.examine(b * y, ops.Matrix(a * matrix, (SIDE, SIDE)), precision="float32")
        for a, b in ((1, 1), (of_matrix, of_y))
    )
    np.testing.assert_allclose(scaled.image * (of_matrix / of_y), plain.image, atol=1e-3)
    np.testing.assert_allclose(
        scaled.uncertainty * (of_matrix / of_y), plain.uncertainty, atol=1e-3
    )
    assert scaled.verdicts[0].doubt == plain.verdicts[0].doubt


def test_a_kronecker_product_recovers(photo, rng):
    factors = rng.standard_normal((2, 24, SIDE), np.float32)
    linear = tf.linalg.LinearOperatorKronecker([*map(tf.linalg.LinearOperatorFullMatrix, factors)])
    operator, image = ops.Custom(linear, (SIDE, SIDE)), photo(size=SIDE)
    assert psnr(ldamp_tf.recover(ops.simulate(operator, image), operator), image) > 24


def test_a_users_class_stands_in_for_no_built_in_one(stored):
    class Fourier(ops.Fourier):
        pass

    assert type(ldamp_tf.load_measurements(stored / "fourier.npz")[1]) is ops.Fourier


def test_a_progress_bar_traces_only_once(photo, monkeypatch, traced):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    operator = ops.random_operator("cdp", (SIDE, SIDE), RATE)
    y = ops.simulate(operator, photo(size=SIDE))
    first = ldamp_tf.recover(y, operator, progress=True)
    monkeypatch.setattr(Solver, "first", None)
    np.testing.assert_array_equal(ldamp_tf.recover(y, operator, progress=True), first)
