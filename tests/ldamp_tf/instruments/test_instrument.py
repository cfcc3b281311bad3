"""Each way to save an experiment must lead to an operator that maps the true image to y."""

import numpy as np
import pytest
import scipy.linalg

from ldamp_tf import InputError, Instrument, recover
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.core.errors import InputNote
from ldamp_tf.operators import MultiCoil, hadamard, simulate

pytestmark = pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")


def assert_explains(instrument, y, image):
    arranged, operator = instrument.interpret(y)
    expected = simulate(operator, image)
    np.testing.assert_allclose(arranged, expected, atol=1e-4 * np.abs(expected).max())
    return operator


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("stored", [lambda a: a, np.transpose])
@pytest.mark.parametrize("vector", [(-1,), (1, -1), (-1, 1)])
def test_matrix_layouts(order, stored, vector, rng):
    image, matrix = rng.random((6, 4)), rng.integers(2, size=(10, 24), dtype=np.uint8)
    y = (matrix @ image.ravel(order)).reshape(vector)
    assert_explains(Instrument(matrix=stored(matrix), shape=(6, 4), order=order), y, image)


def test_stacks_of_patterns_frames_and_colour(rng):
    image, patterns = rng.random((6, 4, 3)), rng.random((6, 4, 10))
    y = np.einsum("hwm,hwc->mc", patterns, image)
    assert_explains(Instrument(matrix=patterns, shape=(6, 4, 3)), y, image)
    frames, _ = Instrument(matrix=patterns, shape=(6, 4)).interpret(y)
    np.testing.assert_array_equal(frames, y.T)


@pytest.mark.parametrize("stored", [lambda a: a, np.transpose, np.ravel])
def test_column_major_blocks_in_a_padded_image(stored, rng):
    image, matrix = rng.random((5, 8)), rng.standard_normal((4, 9))
    padded = np.pad(image, [(0, 1), (0, 1)])
    y = [matrix @ padded[r : r + 3, c : c + 3].ravel("F") for r in (0, 3) for c in (0, 3, 6)]
    assert_explains(Instrument(matrix=matrix, block=3, shape=(5, 8), order="F"), stored(y), image)


def test_a_y_that_fits_either_way_is_named(rng):
    instrument = Instrument(matrix=rng.random((4, 9)), block=3, shape=(6, 6))
    with pytest.warns(InputNote, match="`transpose=y`"):
        instrument.interpret(rng.random((4, 4)))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shown", ["natural", "sequency", np.arange(0, 512, 3)])
@pytest.mark.parametrize("readings", ["signed", "binary", "pairs", "interleaved"])
def test_hadamard_readings(order, shown, readings, photo):
    image, rows = photo(size=32)[:16], scipy.linalg.hadamard(512)
    if isinstance(shown, np.ndarray):
        rows = rows[shown]
    elif shown == "sequency":
        rows = rows[np.argsort((np.diff(rows) != 0).sum(1))]
    lit, dark = (((rows[:150] * sign) > 0) @ image.ravel(order) for sign in (1, -1))
    pairs = np.stack([lit, dark], 1)
    y = {"signed": lit - dark, "binary": lit, "pairs": pairs, "interleaved": pairs.ravel()}[
        readings
    ]
    assert_explains(Instrument(hadamard=shown, shape=(16, 32), order=order), y, image)


@pytest.mark.parametrize("told", [True, None])
@pytest.mark.parametrize("scanner", [False, True])
@pytest.mark.parametrize("phantom", [False, True])
def test_centred_kspace_of_odd_size(told, scanner, phantom, photo, rng):
    image = photo(size=65)[:, :63]
    if phantom:
        image = image * (np.hypot(*np.ogrid[-32:33, -31:32]) < 26)
    mask = (rng.random(image.shape) < 0.3) | (np.hypot(*np.ogrid[-32:33, -31:32]) < 12)
    kspace = np.fft.fftshift(
        np.fft.fft2(np.fft.ifftshift(image) if scanner else image, norm="ortho")
    )
    operator = assert_explains(Instrument(mask=mask, centered=told), kspace * mask, image)
    assert operator.image_shape == (65, 63, 1)


def test_an_image_is_real_only_if_the_data_are_hermitian(photo, rng):
    image, mask = photo(size=32) * np.exp(0.3j), rng.random((32, 32)) < 0.7
    kspace = np.fft.fft2(image, norm="ortho") * mask
    assert assert_explains(Instrument(), kspace, image).image_shape == (32, 32, 2)


def test_a_wrong_centering_flag_is_named(photo):
    with pytest.warns(InputNote, match="`centered` is probably wrong"):
        Instrument(centered=True, origin="corner").interpret(np.fft.fft2(photo()))


def test_coil_maps_are_given_or_estimated(photo, rng):
    rows, columns = np.ogrid[-1:1:64j, -1:1:64j]
    image = photo() * (np.hypot(rows, columns) < 0.9)
    corners = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
    maps = np.array(
        [
            np.exp(-((rows - r) ** 2 + (columns - c) ** 2) / 2 + 1j * (r * columns + c * rows))
            for r, c in corners
        ]
    )
    maps /= np.linalg.norm(maps, axis=0)
    mask = (rng.random((64, 64)) < 0.25) | np.outer(*[np.abs(np.fft.fftfreq(64)) < 0.14] * 2)
    kspace = np.fft.fft2(maps * image, norm="ortho") * mask
    given, estimated = (
        Instrument(maps=m).interpret(np.moveaxis(kspace, 0, -1)) for m in (maps, None)
    )
    assert isinstance(estimated[1], MultiCoil)
    assert min(psnr(recover(*case), image) for case in (given, estimated)) > 42


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"matrix": np.ones((5, 12))}, "`shape`"),
        ({"matrix": np.ones((5, 13)), "shape": (3, 4)}, "12 pixels"),
        ({"matrix": np.ones((6, 12)), "shape": (3, 4)}, r"y has shape \(5,\)"),
        ({"block": 3, "shape": (3, 4)}, "`block` needs `matrix`"),
        ({}, "`matrix`, `mask` or `hadamard`"),
    ],
)
def test_mistakes_are_named(flags, words):
    with pytest.raises(InputError, match=words):
        Instrument(**flags).interpret(np.ones(5))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("part", [slice(0, 300), slice(1, 300), slice(20, 300)])
def test_row_numbers_count_from_zero_or_one(first, part, photo):
    image, rows = photo(size=32), hadamard.coarse_to_fine((32, 32))[part]
    y = scipy.linalg.hadamard(1024)[rows] @ image.ravel()
    assert_explains(Instrument(hadamard=rows + first, shape=(32, 32)), y, image)


def test_permutations_and_positions_from_one(rng):
    image, order, matrix = rng.random((4, 4)), rng.permutation(16), rng.random((3, 4))
    y = scipy.linalg.hadamard(16) @ image.ravel()[order]
    camera = Instrument(hadamard="natural", permutation=order + 1, shape=(4, 4), readings="signed")
    assert_explains(camera, y, image)
    y = [matrix @ image[2:, :2].ravel(), matrix @ image[:2, 2:].ravel()]
    camera = Instrument(matrix=matrix, block=2, positions=[[2, 1], [1, 2]], shape=(4, 4))
    assert_explains(camera, y, image)


@pytest.mark.parametrize("readings", ["signed", "binary", "pairs"])
def test_a_missing_reading_spoils_no_other(readings, photo):
    image, rows = photo(size=16), scipy.linalg.hadamard(256)[:100]
    lit, dark = ((rows * sign > 0) @ image.ravel() for sign in (1, -1))
    # The other half of a pair, and their constant sum, give the missing half.
    expected = np.where((np.arange(100) == 7) & (readings != "pairs"), np.nan, lit - dark)
    lit[7] = np.nan
    y = {"signed": lit - dark, "binary": lit, "pairs": np.stack([lit, dark], 1)}[readings]
    found, _ = Instrument(hadamard="natural", shape=(16, 16)).interpret(y)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_count_of_patterns_tells_readings_from_wavelengths(rng):
    y = rng.standard_normal((40, 200))
    for flags in ({"patterns": 40}, {"transpose": ("y",)}):
        found, _ = Instrument(hadamard="natural", shape=(16, 16), **flags).interpret(y)
        np.testing.assert_array_equal(found, y.T)
    with pytest.raises(InputError, match="39 readings for 40 patterns"):
        Instrument(hadamard="natural", shape=(16, 16), patterns=40).interpret(y[1:, 0])


@pytest.mark.parametrize(("phase", "channels"), [(0, 1), (0.5, 2)])
def test_half_a_plane_of_a_real_scene_gives_a_real_image(phase, channels, photo, rng):
    rows, columns = np.meshgrid(*[np.fft.fftfreq(32)] * 2, indexing="ij")
    mask = ((rows > 0) | ((rows == 0) & (columns >= 0))) & (np.hypot(rows, columns) < 0.3)
    kspace = np.fft.fft2(photo(size=32) * np.exp(1j * phase) + 0.01j * rng.normal(size=(32, 32)))
    assert Instrument().interpret(kspace * mask)[1].image_shape == (32, 32, channels)


def test_the_operator_of_colour_kspace_has_three_channels():
    assert Instrument(mask=np.eye(8), shape=(8, 8, 3)).operator().image_shape == (8, 8, 3)
