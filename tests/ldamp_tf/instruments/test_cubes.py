import numpy as np
import pytest
import scipy.linalg
from skimage.metrics import peak_signal_noise_ratio as psnr

import ldamp_tf
from ldamp_tf import InputError, Instrument
from ldamp_tf.inference.methods import suited_method
from ldamp_tf.operators import Film, Hadamard, hadamard

pytestmark = pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")

CAMERA = {"hadamard": "coarse_to_fine", "shape": (32, 32)}
PATTERNS = scipy.linalg.hadamard(1024)[hadamard.coarse_to_fine((32, 32))[:400]]


def cube_of(picture, bands):
    spectra = np.exp(-(((np.linspace(0, 1, bands)[:, None] - [0.1, 0.5, 0.9]) / 0.3) ** 2))
    return np.float32(np.einsum("kc,hwc->khw", spectra, picture) / 1.5)


def through_a_file(folder, *problem):
    ldamp_tf.save_measurements(folder / "m.npz", *problem)
    return ldamp_tf.load_measurements(folder / "m.npz")


def test_bands_gain_together_and_are_independent_without_the_flag(photo, rng, tmp_path):
    cube = cube_of(photo("astronaut", 32, True), 12)
    y = rng.normal(cube.reshape(12, -1) @ PATTERNS.T, 5)
    alone = ldamp_tf.recover(*Instrument(**CAMERA).interpret(y))
    y[3, 50] = np.nan
    problem = through_a_file(tmp_path, *Instrument(**CAMERA, joint=True).interpret(y.T))
    assert psnr(cube, ldamp_tf.recover(*problem)) > psnr(cube, alone) + 1.5


def test_frames_with_their_own_patterns_pool_what_stands_still(photo, rng, tmp_path):
    film = np.stack([photo(size=32)] * 4)
    for k, frame in enumerate(film):
        frame[4:10, 6 * k : 6 * k + 6] = 0
    matrices = rng.integers(2, size=(4, 200, 1024))  # They measure each frame's own level strongly.
    y = np.einsum("kmn,kn->km", matrices, film.reshape(4, -1))
    y[2, 7] = np.nan
    camera = Instrument(matrix=matrices, shape=(32, 32), joint=True)
    together = ldamp_tf.recover(*through_a_file(tmp_path, *camera.interpret(y)))
    alone = ldamp_tf.recover(*Instrument(matrix=matrices[0], shape=(32, 32)).interpret(y[0]))
    assert psnr(film[0], together[0]) > psnr(film[0], alone) + 3


def test_frames_that_share_one_scrambling_are_kept_from_vamp(rng):
    rows = [[0, *1 + rng.permutation(1023)[:300]] for _ in range(2)]
    one, other = rng.permutation(1024), rng.permutation(1024)
    tied = Instrument(
        hadamard=np.array(rows), permutation=one, shape=(32, 32), joint=True
    ).operator()
    free = Film([tied.parts[0], Hadamard(rows[1], (32, 32), other)])
    assert [suited_method(film) for film in (tied, free)] == ["admm", "vamp"]


@pytest.mark.parametrize("patterns", [None, 40])
def test_the_longer_axis_may_hold_the_bands(patterns, photo):
    y = cube_of(photo("astronaut", 32, True), 100).reshape(100, -1) @ PATTERNS[:40].T
    for saved in (y, y.T):
        read, operator = Instrument(**CAMERA, patterns=patterns, joint=True).interpret(saved)
        np.testing.assert_array_equal(read, y)
        assert operator.layout.shape == (100, 32, 32)


@pytest.mark.parametrize(
    ("fields", "y", "words"),
    [
        (CAMERA, PATTERNS[:, 5], "two bands or frames"),
        ({"psf": np.eye(3)}, np.ones((2, 8, 8)), "a camera that shows patterns"),
        ({"matrix": np.ones((3, 5, 16)), "shape": (4, 4)}, np.ones((4, 5)), "of 3 frames"),
    ],
)
def test_mistakes_are_named(fields, y, words):
    with pytest.raises(InputError, match=words):
        Instrument(**fields, joint=True).interpret(y)
