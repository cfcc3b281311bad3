import itertools

import numpy as np
import pytest
import pywt
import scipy.io
import scipy.linalg
from scipy import ndimage

import ldamp_tf
from ldamp_tf import InputError, Instrument
from ldamp_tf.operators import Haar, check_adjoint, hadamard, simulate

pytestmark = pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")


def assert_reads(table, scene, count, **fields):
    y, operator = Instrument(**fields).interpret(table)
    assert y.shape == (count,)
    np.testing.assert_allclose(y, simulate(operator, scene), atol=2e-3)


def test_cake_cutting_counts_the_pieces():
    patterns = scipy.linalg.hadamard(128)[hadamard.cake_cutting((8, 16))].reshape(-1, 8, 16)
    pieces = [ndimage.label(own > 0)[1] + ndimage.label(own < 0)[1] for own in patterns]
    assert pieces == sorted(pieces) and pieces[-1] == 128
    operator = Instrument(hadamard="cake_cutting", shape=(8, 16), patterns=20).operator()
    np.testing.assert_array_equal(operator.to_dense(), patterns[:20].reshape(20, -1))


def test_walsh_and_hadamard_tables(photo):
    scene, natural = photo(size=32), scipy.linalg.hadamard(32)
    walsh = natural[np.argsort(np.count_nonzero(np.diff(natural), axis=1))]
    assert_reads(
        (walsh @ scene @ walsh.T)[:8, :12], scene, 96, coefficients="walsh", shape=(32, 32)
    )
    table = np.where(np.tri(32), natural @ scene @ natural, np.nan)
    assert_reads(table, scene, 528, coefficients="hadamard")


@pytest.mark.parametrize(("steps", "is_centred"), [(3, True), (4, False)])
def test_phase_stepped_fringes_under_ambient_light(steps, is_centred, photo):
    scene, (rows, columns) = photo(size=24)[:, :20], np.mgrid[:24, :20]
    table = np.zeros((24, 20, steps))
    for u, v, k in itertools.product(range(-4, 5), range(5), range(steps)):
        fringes = 1 + np.cos(2 * np.pi * (u * rows / 24 + v * columns / 20 + k / steps))
        table[u, v, k] = 7 + np.sum(fringes / 2 * scene)
    table = np.fft.fftshift(table, (0, 1)) if is_centred else np.moveaxis(table, -1, 0)
    assert_reads(table, scene, 45, coefficients="fourier")


@pytest.mark.parametrize(
    ("levels", "sign", "swap", "gain"),
    [(6, 1, False, 1), (3, -1, False, 1), (2, 1, True, 1), (4, -1, True, 2), (6, 1, False, 2)],
)
def test_haar_tables_in_each_convention(levels, sign, swap, gain, photo):
    scene = photo(size=64)
    sums, *details = pywt.wavedec2(scene.astype(float), "haar", level=levels)
    written = [
        np.array([sign * (v if swap else h), sign * (h if swap else v), d]) * gain ** (levels - k)
        for k, (h, v, d) in enumerate(details)
    ]
    table = pywt.coeffs_to_array([sums * gain**levels, *map(tuple, written)])[0]
    table[32:], table[:, 32:] = 0, 0
    y, operator = Instrument(coefficients="haar").interpret(table)
    assert 1000 < len(y) <= 1024
    np.testing.assert_allclose(y, simulate(operator, scene), atol=2e-3)


def test_haar_is_orthonormal(rng):
    operator = Haar(rng.random((12, 8)) < 0.5)
    dense = operator.to_dense().numpy()
    np.testing.assert_allclose(dense @ dense.T, np.eye(len(dense)), atol=1e-6)
    assert check_adjoint(operator) < 1e-5


def test_a_real_haar_scan_agrees_with_its_makers_picture(data):
    file = data / "single-pixel" / "Jaszczak_Haar_4_128x128.mat"
    image = ldamp_tf.recover(*Instrument(coefficients="haar").interpret(f"{file}:W"))
    theirs = scipy.io.loadmat(file)["F"]
    assert np.corrcoef(image.ravel(), theirs.ravel())[0, 1] > 0.9


@pytest.mark.parametrize(
    ("basis", "y", "words"),
    [
        ("walsh", np.ones((6, 6)), "powers of two"),
        ("walsh", np.ones(16), "a table"),
        ("haar", np.zeros((8, 8)), "only zeros"),
        ("haar", np.ones((7, 8)), "even sides"),
        ("fourier", np.ones((8, 8)), "phase steps"),
    ],
)
def test_mistakes_are_named(basis, y, words):
    with pytest.raises(InputError, match=words):
        Instrument(coefficients=basis).interpret(y)
