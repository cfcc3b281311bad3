import numpy as np
import pytest
from scipy import ndimage

from ldamp_tf import examine, recover
from ldamp_tf import operators as ops

SHAPE = (48, 48)


@pytest.fixture
def points(rng):
    return (rng.random(SHAPE) < 0.015) * rng.uniform(0.5, 1, SHAPE)


def test_points_and_bars_come_back_exact_from_fourier_readings(points, traced):
    bars = np.pad(np.kron([[1, 0.3, 0.7], [0, 1, 0.3]], np.ones((13, 3))), [(9, 13), (20, 19)])
    scenes, operator = [points, bars + 0.5], ops.random_operator("fourier", SHAPE, 0.15)
    y = np.stack([ops.simulate(operator, scene) for scene in scenes])
    report = examine(y * [[-1e3], [1]], operator)
    assert not any(verdict.doubt for verdict in report.verdicts)
    for image, scene in zip(report.image / [[[1e3]], [[1]]], scenes, strict=True):
        assert -10 * np.log10(np.mean((image - scene) ** 2)) > 60


def test_a_chart_with_more_edges_than_readings_comes_back_exact(traced):
    bars = np.kron([[1, 0, 1, 0, 1], [0, 0, 0, 0, 0], [0.6, 0, 0.6, 0, 1]], np.ones((13, 7)))
    chart, operator = np.pad(bars, [(5, 4), (7, 6)]), ops.random_operator("fourier", SHAPE, 0.15)
    assert (
        -10 * np.log10(np.mean((recover(ops.simulate(operator, chart), operator) - chart) ** 2))
        > 60
    )


def test_shuffled_readings_do_not_pass_for_sparse(photo, rng, traced):
    operator = ops.random_operator("fourier", SHAPE, 0.15)
    y = np.stack([ops.simulate(operator, photo(size=SHAPE[0]))] * 4)
    assert all(verdict.doubt for verdict in examine(rng.permuted(y, axis=1), operator).verdicts)


def test_noisy_beads_keep_the_networks_picture(points, traced):
    beads, operator = (
        ndimage.gaussian_filter(points, 1),
        ops.random_operator("fourier", SHAPE, 0.25),
    )
    y = ops.simulate(operator, beads / beads.max(), snr_db=30)
    np.testing.assert_allclose(recover(y, operator), recover(y, operator, "admm"), atol=1e-4)
