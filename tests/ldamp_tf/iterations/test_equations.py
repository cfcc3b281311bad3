"""Each layer against its docstring's equations, written out with a dense matrix."""

import numpy as np
import pytest
import tensorflow as tf
from priors import Wiener

from ldamp_tf import Network
from ldamp_tf.iterations import ADMM, AMP, LDAMP, LDIT, VAMP, BlockVAMP
from ldamp_tf.operators import Blocks, Matrix, random_operator

NOISE = 0.05


def third_layer(iteration, operator, y):
    """The states before and after it, flat and in float64."""
    network, rows, operator = Network([iteration], 6), np.float32([y]), operator.factored
    before = network.unroll(rows, operator, range(2), noise=tf.constant([NOISE]))
    after = network.unroll(rows, operator, range(2, 3), before)
    return tf.nest.map_structure(lambda part: np.ravel(part).astype(float), (before, after))


@pytest.fixture
def problem(rng):
    matrix = rng.standard_normal((100, 256)) / 10
    matrix -= matrix.mean(1, keepdims=True)  # So that no method has a level to treat apart.
    return matrix, matrix @ rng.standard_normal(256) + NOISE**0.5 * rng.standard_normal(100)


@pytest.mark.parametrize("kind", ["gaussian", "cdp"])
@pytest.mark.parametrize("iteration", [LDAMP, LDIT])
def test_the_papers_two(iteration, kind, rng):
    operator = random_operator(kind, (12, 12), 0.4)
    m, dense = operator.samples, operator.to_dense().numpy().astype(float)
    gain = np.sqrt(144 / np.sum(dense**2))
    y = dense @ rng.standard_normal(144)
    x, onsager = np.zeros(144), 0
    for _ in range(4):
        z = gain * (y - dense @ x) + onsager
        sigma = np.linalg.norm(z) / np.sqrt(m) * (2 if iteration is LDIT else 1)
        x = (x + gain * z @ dense) / (1 + sigma**2)
        onsager = z * 144 / (1 + sigma**2) / m * (iteration is LDAMP)
    found = Network([iteration(Wiener())], 4)(np.float32([y]), operator=operator)
    np.testing.assert_allclose(np.ravel(found), x, atol=2e-3)


def test_amp(problem):
    A, y = problem
    A *= 16 / np.linalg.norm(A)
    before, after = third_layer(AMP(Wiener()), Matrix(A, (16, 16)), y)
    z = y - A @ before.image + before.onsager
    variance = np.mean(z**2)
    np.testing.assert_allclose(after.image, (before.image + z @ A) / (1 + variance), atol=1e-4)
    np.testing.assert_allclose(after.onsager, z * 256 / (1 + variance) / 100, atol=1e-4)


def test_vamp(problem):
    A, y = problem
    before, after = third_layer(VAMP(Wiener()), Matrix(A, (16, 16)), y)
    W = A.T @ np.linalg.inv(A @ A.T + NOISE / before.guess_error * np.eye(100))
    W *= 256 / np.trace(W @ A)
    r = before.guess + W @ (y - A @ before.guess)
    np.testing.assert_allclose(after.noisy, r, atol=1e-3)
    leak = np.sum((np.eye(256) - W @ A) ** 2)
    variance = (before.guess_error * leak + NOISE * np.sum(W**2)) / 256
    assert after.sigma**2 == pytest.approx(variance, rel=0.15)  # e is fitted to the residual too.
    slope = 1 / (1 + after.sigma**2)
    np.testing.assert_allclose(after.image, slope * r, atol=1e-3)
    np.testing.assert_allclose(after.guess, (after.image - slope * r) / (1 - slope), atol=1e-3)


def test_admm(problem):
    A, y = problem
    plain = {"black_margin": 0, "noise_damping": 0}
    before, after = third_layer(ADMM(Wiener(), plain), Matrix(A, (16, 16)), y)
    u = before.dual * (after.sigma / before.sigma) ** 2
    x = (before.fitted + u) / (1 + after.sigma**2)
    h = before.fitted + ADMM.defaults.relaxation * (x - before.fitted)
    normal = A.T @ A / NOISE + np.eye(256) / after.sigma**2
    z = np.linalg.solve(normal, y @ A / NOISE + (h - u) / after.sigma**2)
    for found, expected in ((after.image, x), (after.fitted, z), (after.dual, u + z - h)):
        np.testing.assert_allclose(found, expected, atol=2e-3)


def test_block_vamp(problem):
    A, y = problem
    A = np.linalg.qr(A.T).Q.T
    before, after = third_layer(BlockVAMP(Wiener(), {"damping": 1}), Blocks(A, (16, 16)), y)
    share, s = 100 / 256, np.linalg.pinv(A) @ (y - A @ before.guess)
    r = before.guess + s / share
    variance = np.mean(s**2) * (1 - share) / share**2 + NOISE
    slope = min(1 / (1 + variance), 1.1 * share)
    np.testing.assert_allclose(after.image, r / (1 + variance), atol=2e-3)
    np.testing.assert_allclose(after.guess, (after.image - slope * r) / (1 - slope), atol=2e-3)


def test_a_saved_layer_holds_its_constants():
    config = ADMM(Wiener(), {"relaxation": 1.5}).get_config()["constants"]
    assert config == vars(ADMM.defaults) | {"relaxation": 1.5}
