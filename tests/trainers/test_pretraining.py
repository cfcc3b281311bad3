import keras
import nibabel
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from ldamp_tf import Network, load_model
from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.iterations import ADMM
from trainers.pretraining import gains, run, unrolled
from trainers.pretraining.pool import Pool
from trainers.pretraining.tasks import ThroughADMM, WhiteNoise


def test_the_unrolled_admm_gives_the_librarys_answer(photo, unet):
    image, mask = photo(size=128), gains.kspace_mask(np.random.default_rng(1))
    operator = ops.Fourier(mask, real=True)
    y = ops.simulate(operator, image).view(np.float32)[None]
    network = Network([ADMM(unet.twin)])
    state = network.unroll(y, operator, noise=tf.zeros(1))
    expected = network.finish(state, y, operator)[0, ..., 0].numpy()

    planes = tf.constant(np.float32([mask, mask])[..., None])
    replica = unrolled.Diagonal(planes, 1, tf.constant([True, False])[:, None, None, None])
    clean, none = tf.constant(np.float32([image, image])[..., None]), tf.zeros([2, 1, 1, 1])
    found = unrolled.admm(unet.twin, replica.measure(clean), replica, none, clean, none > 0)
    assert psnr(found.answer[0, ..., 0].numpy(), expected) > psnr(expected, image) + 15


@pytest.mark.exhaustive
def test_a_run_writes_a_model_that_loads(tmp_path, photo, monkeypatch):
    Image.fromarray(np.uint8(255 * photo(size=160))).save(tmp_path / "a.png")
    volume = np.random.default_rng(0).random((40, 40, 40), np.float32)
    nibabel.Nifti1Image(volume, np.eye(4)).to_filename(tmp_path / "head.nii")
    stages = run.Stage(WhiteNoise, 1, 2, 1e-3), run.Stage(ThroughADMM, 1, 4, 1e-3)
    monkeypatch.setitem(run.PLANS, "default", run.Plan((8,), (1,), (8,), *stages))
    monkeypatch.setattr(run, "ROUNDS", 2)
    pool = Pool(tmp_path, tmp_path, tmp_path / "head.nii", 1)
    model = load_model(run.train("default", pool, tmp_path, "float32"))
    white, twin = (
        np.concatenate([w.ravel() for w in m.get_weights()]) for m in (model.white, model.twin)
    )
    assert np.isfinite(twin).all() and 0 < np.abs(white - twin).max() < 0.1


def test_the_rate_rises_and_falls_along_straight_lines():
    rates = [float(run.Triangle(2.0, 1000)(step)) for step in (9, 19, 510, 1000)]
    assert rates == pytest.approx([1, 2, 1, 0])


@pytest.mark.parametrize(("other", "moves"), [(1.0, True), (np.inf, False), (np.nan, False)])
def test_a_gradient_that_overflows_anywhere_moves_nothing(other, moves):
    biases = [keras.Variable(np.zeros(2, np.float32)) for _ in range(2)]
    run.SteadyMuon(0.1).apply([tf.ones(2), tf.constant([1, other])], biases)
    assert np.allclose(biases, -0.1 * moves, atol=1e-3)
