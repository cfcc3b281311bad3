import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage, signal
from skimage.metrics import peak_signal_noise_ratio as psnr

import ldamp_tf
from ldamp_tf import InputError, Instrument
from ldamp_tf.core.errors import InputNote
from ldamp_tf.likelihoods import sensor
from ldamp_tf.operators import Convolution, check_adjoint, simulate

SHAKE = (np.eye(7) + np.eye(7, k=3)) / 11


@pytest.mark.parametrize("size", [(3, 4), (9, 10), (20, 23)])
def test_it_is_scipys_convolution_cut_to_the_sensor(size, rng):
    scene, psf = rng.random((9, 12, 3)), rng.random((*size, 3))
    operator = Convolution(psf, scene.shape, (6, 9))
    whole = [ndimage.convolve(scene[..., k], psf[..., k], mode="constant") for k in range(3)]
    np.testing.assert_allclose(simulate(operator, scene), np.stack(whole, -1)[1:7, 2:11], 1e-4)
    assert check_adjoint(operator) < 1e-4


@pytest.mark.parametrize("is_counted", [False, True])
def test_the_noise_and_its_growth_are_read_off_the_frame(is_counted, photo, rng):
    operator = Convolution(np.ones((5, 5)) / 25, (96, 96))
    light = ndimage.uniform_filter(400 * photo(size=96), 5)
    y = rng.poisson(light) if is_counted else rng.normal(light, light.mean() ** 0.5)
    frames = tf.constant(y[None, ..., None], tf.float32)
    noise, _ = sensor.estimated(frames, operator.arrays["response"])
    assert noise.level.numpy().item() == pytest.approx(light.mean(), rel=0.25)
    assert noise.slope.numpy().item() == pytest.approx(float(is_counted), abs=0.3)


@pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")
@pytest.mark.parametrize(
    ("mode", "edges"), [("constant", "black"), ("wrap", "wrapped"), ("reflect", "open")]
)
def test_the_edges_show_what_lies_beyond(mode, edges, photo, rng, tmp_path):
    scene = photo(size=45)
    light = ndimage.convolve(scene, SHAKE, mode=mode)
    problem = Instrument(psf=SHAKE).interpret(rng.poisson(500 * light))
    ldamp_tf.save_measurements(tmp_path / "m.npz", *problem)
    operator = ldamp_tf.load_measurements(tmp_path / "m.npz")[1]
    assert edges in operator.arrays
    assert edges == "open" or np.allclose(simulate(operator, scene), light, atol=1e-5)


def test_a_cropped_colour_photograph_with_bad_pixels_through_a_file(photo, rng, tmp_path):
    scene = photo("astronaut", 56, True)
    y = rng.poisson(2000 * ndimage.convolve(scene, SHAKE[..., None]))[4:-4, 4:-4] / 2000
    blurred, scene = y.copy(), scene[4:-4, 4:-4]
    y[10, 10], y[30, 20, 1] = np.nan, 40
    with pytest.warns(InputNote, match="lacks"):
        ldamp_tf.save_measurements(tmp_path / "m.npz", *Instrument(psf=9 * SHAKE).interpret(y))
    found = ldamp_tf.recover(*ldamp_tf.load_measurements(tmp_path / "m.npz"))
    assert psnr(scene, found) > psnr(scene.astype(float), blurred) + 9


def test_a_lensless_camera_with_a_dark_level_and_doubt_of_the_wrong_psf(photo, rng):
    scene = np.pad(photo(size=32), 8)
    psf = np.pad(ndimage.gaussian_filter(3000.0 * (rng.random((37, 37)) < 0.03), 0.6), 5)
    y = 5000 * signal.fftconvolve(scene, psf / psf.sum(), "same")
    y = rng.normal(np.stack([y, y[::-1]]) + 300, 3)
    with pytest.warns(InputNote, match="dark level of (49|50)"):
        problem = Instrument(psf=rng.normal(psf + 50, 0.5)).interpret(y)
    report = ldamp_tf.examine(*problem)
    assert psnr(scene, report.image[0] / 5000) > 28
    assert [bool(verdict.doubt) for verdict in report.verdicts] == [False, True]


@pytest.mark.parametrize(
    "psf", [np.ones((31, 31)), np.outer(*[signal.windows.gaussian(25, 6)] * 2)]
)
def test_a_psf_that_fills_its_frame_keeps_its_light(psf):
    found = Instrument(psf=psf, shape=(64, 64)).operator().arrays["psf"][..., 0]
    np.testing.assert_allclose(found, psf / psf.sum(), rtol=1e-5)


@pytest.mark.parametrize(
    ("fields", "y", "words"),
    [
        ({"psf": 0 * SHAKE}, np.ones((16, 16)), "no light"),
        ({"psf": np.ones((5, 5, 5))}, np.ones((16, 16)), "grey or colour picture"),
        ({"psf": SHAKE}, np.ones(16), "expects a picture"),
        ({"psf": SHAKE, "shape": (8, 8)}, np.ones((16, 16)), "must cover the sensor"),
    ],
)
def test_mistakes_are_named(fields, y, words):
    with pytest.raises(InputError, match=words):
        Instrument(**fields).interpret(y)
