import numpy as np
import pytest

from ldamp_tf import Instrument, examine
from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr

SHAPE = (99, 66)


@pytest.fixture(scope="module")
def image(photo):
    return photo("astronaut", 99)[:, :66]


@pytest.mark.parametrize("kind", ["cdp", "gaussian", "block", "fourier", "hadamard"])
def test_shuffled_measurements_are_doubted_and_sound_ones_are_not(kind, image, rng):
    operator = ops.random_operator(kind, SHAPE, 0.2)
    y = ops.simulate(operator, image)
    report = examine([y, rng.permutation(y.ravel()).reshape(y.shape)], operator)
    assert [bool(verdict.doubt) for verdict in report.verdicts] == [False, True]


@pytest.mark.parametrize("kind", ["cdp", "gaussian", "block"])
def test_the_forecast_holds_and_another_operator_is_doubted(kind, image):
    operator, other = (ops.random_operator(kind, SHAPE, 0.2, seed) for seed in (0, 1))
    report = examine([ops.simulate(source, image) for source in (operator, other)], operator)
    assert report.verdicts[0].estimated_psnr == pytest.approx(psnr(report.image[0], image), abs=1.5)
    errors, spreads = np.abs(report.image[0] - image).ravel(), report.uncertainty[0].ravel()
    assert 0.88 < np.mean(errors < 2 * spreads) < 0.99
    assert report.verdicts[1].doubt


def test_column_major_pixels_and_a_wrong_shape_are_named(image):
    operator = ops.random_operator("gaussian", SHAPE, 0.2)
    y = ops.simulate(operator, image.ravel(order="F").reshape(SHAPE))
    doubt = examine(y, operator).verdicts[0].doubt
    assert "`order`" in doubt and "`shape=66x99`" in doubt


def test_transposed_blocks_are_named(photo):
    image, operator = photo(size=132), ops.random_operator("block", (132, 132), 0.2)
    transposed = image.reshape(4, 33, 4, 33).transpose(0, 3, 2, 1).reshape(132, 132)
    assert "`order`" in examine(ops.simulate(operator, transposed), operator).verdicts[0].doubt


@pytest.mark.parametrize("kind", ["gaussian", "fourier"])
def test_a_frame_gets_the_verdict_that_it_would_get_alone(kind, photo, rng):
    operator = ops.random_operator(kind, (32, 32), 0.3)
    y = ops.simulate(operator, photo(size=32))
    frames = [1e4 * rng.permutation(y), 0 * y, y]
    together = examine(frames, operator, precision="float32").verdicts
    for frame, verdict in zip(frames, together, strict=True):
        (alone,) = examine(frame, operator, precision="float32").verdicts
        assert verdict.doubt == alone.doubt
        assert verdict.unexplained == pytest.approx(alone.unexplained, rel=0.01)


@pytest.mark.parametrize(
    ("shown", "told", "words"),
    [
        ("coarse_to_fine", "sequency", "`hadamard=coarse_to_fine`"),
        ("natural", "natural", "coarse detail"),
    ],
)
def test_a_wrong_or_a_poor_order_of_patterns_is_named(shown, told, words, photo):
    real, said = (Instrument((64, 64), hadamard=name, patterns=1024) for name in (shown, told))
    y = ops.simulate(real.operator(), photo())
    assert words in examine(*said.interpret(y)).verdicts[0].doubt


@pytest.mark.parametrize("kind", ["fourier", "hadamard"])
def test_the_map_covers_the_errors_of_admm(kind, image):
    operator = ops.random_operator(kind, SHAPE, 0.2)
    report = examine([ops.simulate(operator, image, snr_db) for snr_db in (None, 25)], operator)
    covered = np.mean(np.abs(report.image - image) < 2 * report.uncertainty, (1, 2))
    assert np.all((covered > 0.88) & (covered < 0.99))
