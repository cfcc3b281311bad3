import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio as psnr

import ldamp_tf
from ldamp_tf import InputError, Instrument
from ldamp_tf.core.errors import InputNote

ANGLES = 2 * np.pi * np.random.default_rng(1).random((2, 48, 48))


def intensities(scene, masks):
    return np.abs(np.fft.fft2(masks * scene, norm="ortho")) ** 2


def test_one_mask_recovers_a_photograph_and_points_and_doubts_the_wrong_readings(photo, rng):
    mask, points = np.exp(1j * ANGLES[:1]), np.float32(rng.random((48, 48)) < 0.01)
    y = np.stack([intensities(scene, mask) for scene in (photo(size=48), points, photo(size=48))])
    y = rng.poisson(1e4 * y)
    y[2] = rng.permuted(y[2], axis=1)
    report = ldamp_tf.examine(*Instrument(intensity=True, phases=mask).interpret(y))
    assert psnr(photo(size=48), report.image[0] / 100) > 30
    assert psnr(points, report.image[1] / 100) > 35  # Only after the restart.
    assert [bool(verdict.doubt) for verdict in report.verdicts] == [False, False, True]


def test_a_transmission_matrix_in_any_units_through_a_file(photo, rng, tmp_path):
    scene, matrix = photo(size=24), 1e-7 * rng.standard_normal((900, 576, 2)) @ [1, 1j]
    y = np.abs(matrix @ scene.ravel()).reshape(30, 30) ** 2
    camera = Instrument(intensity=True, matrix=matrix, shape=(24, 24))
    ldamp_tf.save_measurements(tmp_path / "m.npz", *camera.interpret(y))
    assert psnr(scene, ldamp_tf.recover(*ldamp_tf.load_measurements(tmp_path / "m.npz"))) > 35


def test_angles_centred_spectra_and_trailing_masks_are_read(photo):
    y = intensities(photo(size=48), np.exp(1j * ANGLES))
    camera = Instrument(intensity=True, phases=np.moveaxis(ANGLES, 0, -1))
    with pytest.warns(InputNote):
        read, operator = camera.interpret(np.moveaxis(np.fft.fftshift(y, (1, 2)), 0, -1))
    np.testing.assert_array_equal(read, y)
    np.testing.assert_allclose(ldamp_tf.operators.simulate(operator, photo(size=48)), y, atol=1e-4)


@pytest.mark.parametrize(
    ("fields", "y", "words"),
    [
        ({"phases": np.ones((4, 4))}, 1, "`phases` needs `intensity`"),
        ({"intensity": True}, 1, "needs `phases`"),
        ({"intensity": True, "matrix": np.eye(16), "shape": (4, 4)}, 1, "complex `matrix`"),
        ({"intensity": True, "phases": np.ones((4, 4))}, 1j, "complex or often negative"),
        ({"intensity": True, "phases": np.arange(16).reshape(4, 4)}, 1, "radians"),
    ],
)
def test_mistakes_are_named(fields, y, words):
    with pytest.raises(InputError, match=words):
        Instrument(**fields).interpret(np.full((4, 4), y))


def test_linear_methods_are_refused():
    problem = Instrument(intensity=True, phases=np.exp(1j * ANGLES)).interpret(ANGLES)
    with pytest.raises(InputError, match="`method=vamp` does not suit"):
        ldamp_tf.recover(*problem, "vamp")
