import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from ldamp_tf import examine, recover
from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.denoisers import committee, simple


def test_two_levels_get_their_bayesian_estimate(rng):
    clean, sigma = np.float32(rng.random((1, 64, 64, 1)) < 0.2), 0.15
    noisy = np.float32(clean + sigma * rng.standard_normal(clean.shape))
    odds = 0.25 * scipy.stats.norm.pdf(noisy, 1, sigma) / scipy.stats.norm.pdf(noisy, 0, sigma)
    found = simple.few_levels(noisy, np.full((1, 1, 1, 1), sigma, np.float32)).image
    assert np.mean(np.square(found - odds / (1 + odds))) < 0.02 * sigma**2


def test_the_weights_are_those_of_the_least_true_error(rng):
    clean = rng.standard_normal((1, 200, 200, 1))
    noisy = clean + rng.standard_normal(clean.shape)
    members = np.concatenate([noisy, 0 * noisy, np.abs(noisy), 0.9 * noisy + 3], -1)
    slopes = np.concatenate([1 + 0 * noisy, 0 * noisy, np.sign(noisy), 0.9 + 0 * noisy], -1)
    found = committee.best_weights(np.float32(members - noisy), np.float32(slopes))[0]
    best = scipy.optimize.nnls(members.reshape(-1, 4), clean.ravel())[0]
    np.testing.assert_allclose(np.take(found, [0, 2, 3]), best[[0, 2, 3]], atol=0.05)


@pytest.mark.parametrize("kind", ["cdp", "gaussian", "block"])
def test_simple_scenes_come_back_exact_and_a_photograph_as_before(kind, photo, rng):
    points = (rng.random((33, 33)) < 0.02) * rng.uniform(0.5, 1, (33, 33))
    bars = np.pad(np.kron([[1, 0.3, 0.7], [0, 1, 0.3]], np.ones((10, 7))), [(6, 7), (5, 7)])
    scenes = [points, bars, photo("coffee", 33)]
    operator = ops.random_operator(kind, (33, 33), 0.15 if kind == "cdp" else 0.3)
    y = [ops.simulate(operator, scene) for scene in scenes]
    report = examine(y, operator)
    assert psnr(report.image[0], points) > 80 and psnr(report.image[1], bars) > 80
    assert not any(verdict.doubt for verdict in report.verdicts)
    method = {"cdp": "vamp", "gaussian": "amp", "block": "blockvamp"}[kind]
    alone = recover(y, operator, method)
    assert psnr(alone[0], points) < 70
    np.testing.assert_allclose(report.image[2], alone[2], atol=1e-4)
