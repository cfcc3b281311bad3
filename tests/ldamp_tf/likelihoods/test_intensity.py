import numpy as np
import pytest
from scipy import stats

from ldamp_tf.likelihoods import intensity


def posterior(y, fields, variance, shot, readout):
    prior = intensity.Belief(np.complex64([fields]).view(np.float32), np.float32([[variance]]))
    noise = intensity.Noise(np.float32([[shot]]), np.float32([[readout]]))
    y = np.float32([y])
    return intensity.posterior(np.nan_to_num(y), np.isfinite(y), prior, noise)


@pytest.mark.parametrize("y", [1.3, 0.2, 0.0, -0.05, np.nan])
def test_the_posterior_is_that_of_a_sum_over_the_plane(y):
    centre, variance, shot, readout = 0.6 + 0.5j, 0.05, 0.02, 0.01
    z = np.linspace(-2.5, 2.5, 400)[:, None] + 1j * np.linspace(-2.5, 2.5, 400)
    reading = stats.norm(abs(z) ** 2, np.sqrt(4 * shot * abs(z) ** 2 + readout))
    weights = np.exp(-(abs(z - centre) ** 2) / (2 * variance))
    weights *= 1 if np.isnan(y) else reading.cdf(0) if y == 0 else reading.pdf(y)
    mean = np.average(z, weights=weights)
    found, _ = posterior([y], [centre], variance, shot, readout)
    assert complex(*found.mean[0]) == pytest.approx(mean, abs=0.01)
    spread = np.average(abs(z - mean) ** 2, weights=weights) / 2
    assert float(found.variance[0, 0]) == pytest.approx(spread, rel=0.04)


def test_both_noise_levels_are_learnt(rng):
    fields, error = rng.standard_normal((2, 8000, 2)) @ [1, 1j]
    power = abs(fields + 0.03 * error) ** 2
    y, levels = rng.normal(power, np.sqrt(4 * 0.003 * power + 0.01)), (0.1, 0.1)
    for _ in range(20):
        levels = np.ravel(posterior(y, fields, 0.03**2, *levels)[1])
    np.testing.assert_allclose(levels, [0.003, 0.01], rtol=0.15)
