import numpy as np
import pytest
import scipy.linalg
from scipy import ndimage

from ldamp_tf import Instrument, examine, load_measurements, recover, save_measurements
from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.files import collections
from ldamp_tf.likelihoods import Gaussian

pytestmark = pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")

SHAPE, COUNT = (64, 64), 1024
CAMERA = Instrument(SHAPE, hadamard="coarse_to_fine")
TIMES = np.linspace(0, 1, COUNT)
SPIKES = [70, 333, 334, 700, 901]


@pytest.fixture(scope="module")
def patterns():
    """As 0 and 1, from the dense matrix."""
    rows = ops.hadamard.coarse_to_fine(SHAPE)[:COUNT]
    return np.float32(scipy.linalg.hadamard(64 * 64, np.int8)[rows] > 0)


def changed(y, places, values):
    y = y.copy()
    y[places] = values
    return y


def test_each_fault_of_a_single_pixel_camera_is_cured_and_named(patterns, photo):
    image = photo()
    y = patterns @ image.ravel()
    cases = {
        "trustworthy": y,
        "an offset": y + 0.5 * y.mean(),
        "a drift": y + 0.02 * y.mean() * TIMES,
        "fall with light": -y,
        "70, 333, 334, 700, 901": changed(y, SPIKES, 1.2 * y[SPIKES]),
        "from 0: 500)": changed(y, 500, 0),
        "from 0: 41)": changed(y, 41, np.nan),
        "%": changed(y, 0, y[1:].max()),
    }
    report = examine(*CAMERA.interpret(np.stack([*cases.values()])))
    for words, found, verdict in zip(cases, report.image, report.verdicts, strict=True):
        assert psnr(found, image) > psnr(report.image[0], image) - 1, words
        assert words in str(verdict) and not verdict.doubt
    assert report.verdicts[0].set_aside == report.verdicts[0].remarks == ()
    plain = recover(*CAMERA.interpret(y), likelihood=Gaussian())
    np.testing.assert_allclose(report.image[0], plain, atol=5e-3)


def test_a_random_matrix_is_cured_of_dark_level_coupling_and_drift(photo, rng):
    image, matrix = photo(size=32), rng.integers(2, size=(400, 1024))
    y = matrix @ image.ravel()
    frames = [y, y + y.mean() / 2, y + 0.02 * y.mean() * np.linspace(0, 1, 400), y - y.mean()]
    clean, *others = (psnr(x, image) for x in recover(frames, ops.Matrix(matrix, (32, 32))))
    assert clean > 26 and min(others) > clean - 1.5


def test_a_missing_or_saturated_level_is_taken_from_black_and_doubted(patterns, photo):
    image = photo()
    y = (2 * patterns - 1) @ image.ravel()
    report = examine(*CAMERA.interpret([changed(y, 0, level) for level in (np.nan, y[1:].max())]))
    for found, verdict in zip(report.image, report.verdicts, strict=True):
        assert psnr(found, image) > 24 and "mean brightness" in verdict.doubt


@pytest.mark.parametrize("layout", ["one column", "two columns", "clipped"])
def test_noisy_pairs_are_told_from_0_and_1(layout, patterns, photo, rng):
    light = photo().ravel()
    light *= 2000 / light.sum()
    pairs = rng.poisson(np.stack([patterns @ light, (1 - patterns) @ light], 1))
    y = {
        "one column": pairs.ravel(),
        "two columns": pairs,
        "clipped": np.minimum(pairs.ravel(), np.quantile(pairs, 0.98)),
    }
    found, operator = CAMERA.interpret(y[layout])
    assert operator.detector.readings == "differential"
    assert np.mean(found == pairs[:, 0] - pairs[:, 1]) > 0.9


def test_noise_is_told_in_the_files_units_and_found_when_it_is_not(patterns, photo, rng):
    beads = ndimage.gaussian_filter(np.float32(rng.random(SHAPE) < 0.004), 1)
    scenes = np.stack([photo(), beads / beads.max()])
    gains = 1000 / (scenes.reshape(2, -1) @ patterns.T).mean(1)
    y, operator = CAMERA.interpret(rng.poisson(scenes.reshape(2, -1) @ patterns.T * gains[:, None]))
    told, untold = (
        [
            psnr(*pair)
            for pair in zip(
                recover(y, operator, noise_sigma=sigma) / gains[:, None, None], scenes, strict=True
            )
        ]
        for sigma in (1000**0.5, None)
    )
    assert told[0] > 16 and told[1] > 25
    assert np.all(np.subtract(told, untold) < 1.5)


def test_uneven_illumination_is_divided_out(photo, rng):
    image, light = photo(size=32), np.exp(-np.square(np.mgrid[-1:1:32j, -1:1:32j]).sum(0))
    matrix = rng.standard_normal((400, 1024))
    y = matrix @ (light * image).ravel()
    by_hand = recover(y, ops.Matrix(matrix, (32, 32))) / light
    found = recover(y, ops.Matrix(matrix * light.ravel(), (32, 32)))
    assert psnr(found, image) > psnr(by_hand, image) - 1


def test_a_file_keeps_what_is_known_of_the_detector(tmp_path, patterns, photo):
    instrument = Instrument(SHAPE, hadamard="coarse_to_fine", noise="poisson", background="offset")
    y, operator = instrument.interpret(patterns @ photo().ravel())
    save_measurements(tmp_path / "m.npz", y, operator)
    detector = load_measurements(tmp_path / "m.npz")[1].detector
    assert (detector.noise, detector.background, detector.readings) == (
        "poisson",
        "offset",
        "binary",
    )


@pytest.mark.parametrize("kind", ["designed", "hadamard"])
def test_a_sharp_thing_on_a_blurred_ground_is_no_fault(kind, data):
    files = collections.name_pictures([sorted((data / "open-photos/val").iterdir())[1]])
    (lamp,) = collections.read_pictures(files, 96).values()
    operator = ops.random_operator(kind, lamp.shape, 0.25)
    (verdict,) = examine(ops.simulate(operator, lamp), operator).verdicts
    assert not verdict.set_aside and not verdict.remarks
