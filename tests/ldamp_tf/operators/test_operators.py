"""One battery for all operators, against dense matrices that are written out independently."""

import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import ldamp_tf
from ldamp_tf import InputError
from ldamp_tf import operators as ops
from ldamp_tf.operators import hadamard


def complex_normal(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def dft(height, width):
    return np.kron(*(scipy.linalg.dft(side, "sqrtn") for side in (height, width)))


def on_complex_images(matrix):
    return np.stack([matrix, 1j * matrix], -1).reshape(len(matrix), -1)


def some_mask(rng, shape):
    mask = rng.random(shape) < 0.5
    mask[0, 0] = True
    return mask


def real_matrix(rng, h, w):
    matrix = rng.standard_normal((h * w // 2, h * w))
    return ops.Matrix(matrix, (h, w)), matrix


def tall_matrix_with_repeats(rng, h, w):
    matrix = np.tile(rng.standard_normal((h * w - 1, h * w)), (2, 1))
    return ops.Matrix(matrix, (h, w)), matrix


def complex_matrix(rng, h, w):
    matrix = complex_normal(rng, h * w // 3, h * w)
    return ops.Matrix(matrix, (h, w)), matrix


def diffraction(rng, h, w):
    phases, samples = np.exp(7j * rng.random((h, w))), rng.permutation(h * w)[: h * w // 3]
    return ops.CodedDiffraction(phases, samples), (dft(h, w) * phases.ravel())[samples]


def real_fourier(rng, h, w):
    mask = some_mask(rng, (h, w))
    return ops.Fourier(mask, real=True), dft(h, w)[mask.ravel()]


def complex_fourier(rng, h, w):
    mask = some_mask(rng, (h, w))
    return ops.Fourier(mask), on_complex_images(dft(h, w)[mask.ravel()])


def coils(rng, h, w):
    mask, maps = some_mask(rng, (h, w)), complex_normal(rng, 2, h, w)
    rows = [(dft(h, w) * sensitivity.ravel())[mask.ravel()] for sensitivity in maps]
    return ops.MultiCoil(mask, maps), on_complex_images(np.concatenate(rows))


def two_sets(rng, h, w):
    mask, maps = some_mask(rng, (h, w)), complex_normal(rng, 2, 3, h, w)
    rows = dft(h, w)[mask.ravel(), :, None] * maps.reshape(2, 3, 1, -1).transpose(1, 2, 3, 0)
    return ops.MultiCoil(mask, maps), on_complex_images(rows.reshape(3 * mask.sum(), -1))


def blocks(rng, h, w):
    matrix, rows = rng.standard_normal((4, 9)), []
    grid = [(r, c) for r in range(-(-h // 3)) for c in range(-(-w // 3))]
    positions = rng.permutation(grid)[: max(len(grid) - 1, 1)]
    for r, c in positions:
        patterns = np.zeros((4, h + 3, w + 3))
        patterns[:, 3 * r : 3 * r + 3, 3 * c : 3 * c + 3] = matrix.reshape(4, 3, 3)
        rows.append(patterns[:, :h, :w].reshape(4, -1))
    return ops.Blocks(matrix, (h, w), positions), np.concatenate(rows)


def scrambled_hadamard(rng, h, w):
    tall, wide = (2 ** int(np.ceil(np.log2(side))) for side in (h, w))
    patterns, order = rng.permutation(tall * wide)[: h * w // 2], rng.permutation(tall * wide)
    rows = scipy.linalg.hadamard(tall * wide)[patterns][:, np.argsort(order)]
    dense = rows.reshape(-1, tall, wide)[:, :h, :w].reshape(-1, h * w)
    return ops.Hadamard(patterns, (h, w), order), dense


def colour(rng, h, w):
    grey, matrix = diffraction(rng, h, w)
    return ops.Colour(grey), np.concatenate([np.kron(matrix, row) for row in np.eye(3)])


def colour_per_channel(rng, h, w):
    greys, matrices = zip(*(real_matrix(rng, h, w) for _ in range(3)), strict=True)
    return ops.per_channel(greys), np.concatenate(
        list(map(np.kron, matrices, np.eye(3), strict=True))
    )


def on_a_complex_image(rng, h, w):
    real, matrix = complex_matrix(rng, h, w)
    return ops.OnComplexImages(real), on_complex_images(matrix)


def custom(rng, h, w):
    factors = [rng.standard_normal((side - 1, side)) for side in (h, w)]
    linear = tf.linalg.LinearOperatorKronecker(
        list(map(tf.linalg.LinearOperatorFullMatrix, factors))
    )
    return ops.Custom(linear, (h, w)), np.kron(*factors)


CASES = [
    *(real_matrix, tall_matrix_with_repeats, complex_matrix, diffraction, real_fourier),
    *(
        complex_fourier,
        coils,
        two_sets,
        blocks,
        scrambled_hadamard,
        colour,
        colour_per_channel,
        custom,
    ),
    on_a_complex_image,
]


def stacked(matrix):
    if not np.iscomplexobj(matrix):
        return matrix
    return np.stack([matrix.real, matrix.imag], 1).reshape(-1, matrix.shape[1])


@pytest.mark.parametrize("case", CASES)
@given(st.integers(3, 9), st.integers(3, 9), st.integers(0, 99))
def test_operator_is_its_dense_form(case, height, width, seed):
    rng = np.random.default_rng(seed)
    operator, matrix = case(rng, height, width)
    dense = stacked(matrix)
    assert isinstance(operator, tf.linalg.LinearOperator)
    assert (tuple(operator.shape), operator.dtype) == (dense.shape, tf.float32)
    np.testing.assert_allclose(operator.to_dense(), dense, atol=1e-5)
    y = rng.standard_normal((2, 3, len(dense)), np.float32)
    np.testing.assert_allclose(operator.matvec(y, adjoint=True), y @ dense, atol=1e-4)
    assert ops.check_adjoint(operator) < 1e-4


@pytest.mark.parametrize("case", CASES)
def test_least_squares_and_spectrum(case, rng):
    operator, matrix = case(rng, 20, 22)
    dense = stacked(matrix)
    gram = dense.T @ dense
    ridges = np.float32([[0.05], [1.0]]) * np.float32(np.mean(dense**2) * dense.shape[1])
    y = rng.standard_normal((2, len(dense)), np.float32)
    exact = [np.linalg.solve(gram + r * np.eye(len(gram)), dense.T) for r in ridges[:, 0]]
    expected = np.array([row @ solver.T for row, solver in zip(y, exact, strict=True)])
    is_exact = isinstance(operator, ops.Matrix | ops.Blocks | ops.Fourier)
    # A few Chebyshev steps are inexact by design. Applied again to what they leave, they converge.
    dual = tf.zeros_like(y)
    for _ in range(1 if is_exact else 40):
        left = y - operator.measure(operator.back_project(dual)) - ridges * dual
        dual += operator.invert_gram(left, tf.constant(ridges))[0]
    found = (
        operator.least_squares(tf.constant(y), ridges) if is_exact else operator.back_project(dual)
    )
    errors = np.linalg.norm(np.reshape(found, (2, -1)) - expected, axis=1)
    assert all(errors < 1e-3 * np.linalg.norm(expected, axis=1))
    eigenvalues, counts = map(np.asarray, operator.spectrum)
    moments = [len(dense), np.trace(gram), np.sum(gram**2)]
    np.testing.assert_allclose(
        [counts @ eigenvalues**k for k in range(3)], moments, rtol=1e-4 if is_exact else 0.25
    )


@pytest.mark.parametrize("case", CASES)
def test_measurement_file_round_trip(case, rng, tmp_path):
    operator, matrix = case(rng, 6, 5)
    y = (matrix @ rng.random(matrix.shape[1])).reshape(operator.y_shape)
    ldamp_tf.save_measurements(tmp_path / "m.npz", y, operator)
    stored, loaded = ldamp_tf.load_measurements(tmp_path / "m.npz")
    np.testing.assert_array_equal(stored, y)
    assert loaded.image_shape == operator.image_shape
    np.testing.assert_allclose(loaded.to_dense(), stacked(matrix), atol=1e-5)


def test_gaussian_entries_have_variance_one_over_m():
    matrix = ops.random_operator("gaussian", (32, 32), 0.25).to_dense().numpy()
    assert matrix.shape == (256, 1024)
    assert matrix.var() * 256 == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("kind", ["cdp", "gaussian", "fourier", "block", "hadamard"])
def test_rate_and_snr_are_as_asked(kind, photo):
    operator, image = ops.random_operator(kind, (66, 66), 0.2), photo(size=66)
    clean, noisy = ops.simulate(operator, image), ops.simulate(operator, image, snr_db=17)
    assert clean.size / image.size == pytest.approx(0.2, abs=0.002)
    assert 20 * np.log10(np.linalg.norm(clean) / np.linalg.norm(noisy - clean)) == pytest.approx(17)


def test_sequency_order_counts_sign_changes():
    rows = scipy.linalg.hadamard(64)[hadamard.sequency_order(64)]
    np.testing.assert_array_equal((np.diff(rows) != 0).sum(1), np.arange(64))


@pytest.mark.parametrize("fault", [lambda x: 1.01 * x, lambda x: x[::-1]])
def test_a_wrong_adjoint_is_caught(fault, rng):
    class Faulty(tf.linalg.LinearOperatorFullMatrix):
        def _matmul(self, x, adjoint=False, adjoint_arg=False):
            product = super()._matmul(x, adjoint, adjoint_arg)
            return fault(product) if adjoint else product

    with pytest.raises(InputError, match="adjoint is wrong"):
        ops.Custom(Faulty(rng.standard_normal((10, 20))), (4, 5))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ops.Matrix(np.ones((3, 7)), (2, 3)), "7 columns"),
        (lambda: ops.Matrix(np.full((3, 6), np.nan), (2, 3)), "NaN"),
        (lambda: ops.Matrix(np.zeros((3, 6)), (2, 3)), "all zeros"),
        (lambda: ops.CodedDiffraction(np.ones((2, 3)), [1, 6]), "stay below 6"),
        (lambda: ops.CodedDiffraction(np.ones((2, 3)), [0.5]), "whole numbers"),
        (lambda: ops.Blocks(np.ones((2, 4)), (4, 4), [[0, 0], [0, 0]]), "twice"),
        (lambda: ops.Blocks(np.ones((2, 4)), (4, 4), [[0, 0, 1]]), "positions"),
        (lambda: ops.MultiCoil(np.ones((4, 4)), np.ones((2, 4, 5))), "must agree"),
        (lambda: ops.random_operator("cdp", (8, 8), 1.5), "rate"),
        (lambda: ops.random_operator("gaussian", (2048, 2048), 0.5), "GiB"),
    ],
)
def test_bad_arrays_are_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


@pytest.mark.parametrize("in_steps", [False, True])
def test_a_selection_solves_as_the_rows_that_it_keeps(rng, in_steps):
    whole, dense = real_matrix(rng, 10, 10)
    if in_steps:
        whole = ops.Hadamard(rng.permutation(256)[:50], (10, 10))
        dense = whole.to_dense().numpy()
    assert whole.is_solved_in_steps == in_steps
    kept, excess = np.float32(rng.random(50) > 0.1), np.float32(3 * (rng.random(50) > 0.8))
    y, ridge = rng.standard_normal(50), 20.0
    arrays = kept[None], np.ones((1, 50), np.float32), np.ones((1, 1), np.float32), excess[None]
    found = ops.Selection(whole, *arrays).least_squares(np.float32([y]), np.float32([[ridge]]))
    weights = np.sqrt(kept / (1 + excess))[:, None]
    with_offset = weights * np.column_stack([dense, np.ones(50)])
    prior = np.sqrt(ridge) * np.eye(100, 101)
    target = np.concatenate([weights[:, 0] * y, np.zeros(100)])
    expected = np.linalg.lstsq(np.concatenate([with_offset, prior]), target)[0][:100]
    assert np.linalg.norm(np.ravel(found) - expected) < 0.02 * np.linalg.norm(expected)
