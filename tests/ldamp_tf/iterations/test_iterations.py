import numpy as np
import pytest
import scipy.ndimage
import tensorflow as tf
from priors import Wiener

from ldamp_tf import Network, state_evolution
from ldamp_tf.iterations import AMP, LDAMP, LDIT, VAMP
from ldamp_tf.iterations.sketch import sketch
from ldamp_tf.operators import Matrix, random_operator, simulate
from ldamp_tf.operators.levels import flat_response


@pytest.mark.parametrize(("iteration", "spread"), [(AMP, 1), (VAMP, 1), (VAMP, 30)])
def test_a_gaussian_prior_leads_to_the_ridge_estimate(iteration, spread, rng):
    matrix = rng.standard_normal((400, 1024)) / 20 * np.geomspace(1, spread, 400)[:, None]
    matrix -= matrix.mean(1, keepdims=True)  # The methods put no prior on the image's mean.
    y = matrix @ rng.standard_normal(1024) + 0.5 * rng.standard_normal(400)
    expected = matrix.T @ np.linalg.solve(matrix @ matrix.T + 0.25 * np.eye(400), y)
    network, operator = Network([iteration(Wiener())], 30), Matrix(matrix, (32, 32)).factored
    state = network.unroll(np.float32([y]), operator, noise=tf.constant([0.25]))
    assert np.linalg.norm(np.ravel(state.image) - expected) < 0.05 * np.linalg.norm(expected)


def test_vamp_finds_the_noise_level(unet, photo):
    operator, image = random_operator("cdp", (96, 96), 0.3).factored, photo(size=96)
    clean, noisy = (simulate(operator, image, snr).view(np.float32) for snr in (None, 15))
    state = Network([VAMP(unet)]).unroll(noisy[None], operator)
    assert float(state.noise[0]) == pytest.approx(np.var(noisy - clean), rel=0.15)
    assert float(state.sigma[0]) == pytest.approx(np.std(state.noisy[0, ..., 0] - image), rel=0.05)


def test_tied_and_untied_layers_run_the_same_loop(unet, photo):
    operator = random_operator("cdp", (32, 32), 0.3)
    y = simulate(operator, photo(size=32)).view(np.float32)[None]
    tied, untied = Network([VAMP(unet)], 3), Network([VAMP(unet) for _ in range(3)], 3)
    traced = tf.function(lambda y: tied(y, operator=operator.factored), autograph=False)
    np.testing.assert_allclose(untied(y, operator=operator), traced(y), atol=1e-4)


def test_the_sketch_comes_near_a_blur_of_the_truth(photo):
    image, operator = photo("astronaut", 128), random_operator("cdp", (128, 128), 0.25)
    y = operator.measure(image[None, ..., None])
    guess, residual = sketch(y, flat_response(operator), operator)
    np.testing.assert_allclose(residual, y - operator.measure(guess), atol=1e-4)
    blurred = scipy.ndimage.uniform_filter(image, 5)
    assert np.std(guess[0, ..., 0] - image) < 1.2 * np.std(blurred - image)


def test_the_sketch_takes_no_noise_for_a_picture(rng):
    operator = random_operator("cdp", (64, 64), 0.1)
    y = operator.measure(rng.standard_normal((1, 64, 64, 1), np.float32))
    guess, _ = sketch(y, flat_response(operator), operator)
    assert np.std(guess) < 0.1


def test_state_evolution_has_its_closed_form_for_a_wiener_filter(rng):
    image = rng.standard_normal((128, 128)).astype(np.float32)
    expected = [1.0]
    for _ in range(5):
        variance = expected[-1] / 0.4
        expected.append(variance / (1 + variance))
    predicted = state_evolution.predict(Network([LDAMP(Wiener())], 5), image, 0.4)
    np.testing.assert_allclose(predicted, expected[1:], rtol=0.03)


def gap_to_state_evolution(network, kind, image, rate):
    operator = random_operator(kind, image.shape, rate)
    trace = state_evolution.measure(network, operator, simulate(operator, image), image)
    predicted = state_evolution.predict(network, image, rate, kind)
    return np.abs(10 * np.log10(trace.errors / predicted)).max()


@pytest.mark.parametrize(("method", "kind"), [("ldamp", "gaussian"), ("auto", "cdp")])
def test_state_evolution_follows_message_passing(unet, photo, method, kind):
    network = state_evolution.network_for(unet, kind, method, 6)
    assert gap_to_state_evolution(network, kind, photo("astronaut", 128), 0.1) < 0.7


def test_state_evolution_allows_for_the_papers_count_of_complex_readings(unet, photo):
    network = state_evolution.network_for(unet, "cdp", "ldamp", 8)
    assert gap_to_state_evolution(network, "cdp", photo("astronaut", 128), 0.25) < 1


def test_state_evolution_needs_the_onsager_term(rng):
    image = rng.standard_normal((64, 64)).astype(np.float32)
    ldamp, ldit = (
        gap_to_state_evolution(Network([iteration(Wiener())], 6), "gaussian", image, 0.9)
        for iteration in (LDAMP, LDIT)
    )
    assert ldamp < 0.3 < 1 < ldit


def test_the_predicted_rate_gives_the_wanted_psnr(unet, photo):
    image, network = photo("astronaut", 128), state_evolution.network_for(unet, "cdp", depth=6)
    operator = random_operator(
        "cdp", image.shape, state_evolution.rate_needed(network, [image], 30, "cdp")
    )
    trace = state_evolution.measure(network, operator, simulate(operator, image), image)
    assert -10 * np.log10(trace.errors[-1]) == pytest.approx(30, abs=0.6)
