import finufft
import numpy as np
import pytest
import scanner
import tensorflow as tf

import ldamp_tf
from ldamp_tf.operators import MultiCoil, NonCartesian, check_adjoint, simulate


def relative(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("shape", [(16, 12), (9, 15)])
def test_the_nufft_is_the_direct_sum_and_finufft(shape, rng):
    trajectory = (rng.random((200, 2)) - 0.5) * shape
    trajectory[:2] = [[0, 0], np.divide(shape, 2)]
    image, maps = scanner.noise(shape), scanner.noise((3, *shape), 1)
    operator = NonCartesian(trajectory, shape, maps)
    found = simulate(operator, image)
    assert relative(found, scanner.along(trajectory, maps * image)) < 3e-5
    peer = finufft.nufft2d2(*(2 * np.pi * trajectory / shape).T.copy(), maps * image, eps=1e-9)
    assert relative(found, peer / np.sqrt(image.size)) < 3e-5
    assert check_adjoint(operator) < 1e-5


@pytest.mark.parametrize("on_grid", [True, False])
def test_the_normal_operator_and_its_diagonal(on_grid, rng):
    shape, maps = (7, 10), scanner.noise((2, 3, 7, 10))
    trajectory, mask = (rng.random((90, 2)) - 0.5) * shape, rng.random(shape) < 0.5
    operator = MultiCoil(mask, maps) if on_grid else NonCartesian(trajectory, shape, maps)
    images, response = tf.constant(rng.normal(size=(2, *shape, 4)), tf.float32), operator.response()
    expected = operator.back_project(operator.measure(images))
    assert relative(operator.normal(images, response), expected) < 1e-4
    waves = np.fft.ifft2(np.eye(70).reshape(70, *shape), norm="ortho")
    seen = operator.measure(operator.layout.to_planes(np.stack([waves, 0 * waves], 1)))
    assert relative(operator.density(response), np.square(seen).sum(1).reshape(shape)) < 1e-4
    assert float(operator.energy) == pytest.approx(np.square(operator.to_dense()).sum(), rel=0.15)


def test_a_trajectory_passes_gradients_and_exports(tmp_path, rng):
    operator = NonCartesian(scanner.spokes(8, 5).reshape(-1, 2), (8, 8))
    images = tf.constant(rng.normal(size=(1, 8, 8, 2)), tf.float32)

    def slope(images):
        with tf.GradientTape() as tape:
            tape.watch(images)
            loss = tf.nn.l2_loss(operator.measure(images))
        return tape.gradient(loss, images)

    module = tf.Module()
    module.slope = tf.function(slope, [tf.TensorSpec([None, 8, 8, 2])], autograph=False)
    tf.saved_model.save(module, tmp_path)
    found = tf.saved_model.load(tmp_path).slope(images)
    assert relative(found, operator.normal(images, operator.response())) < 1e-4


@pytest.mark.parametrize("method", ["auto", "admm"])
def test_a_full_scan_gives_the_coil_combination(method):
    maps = 3 * scanner.coil_maps()
    images = maps * scanner.head() + 0.01 * scanner.noise(maps.shape)
    y = np.fft.fft2(images, norm="ortho").reshape(len(maps), -1)
    found = ldamp_tf.recover(y, MultiCoil(np.ones(maps.shape[1:]), maps), method)
    combination = (maps.conj() * images).sum(0) / 9
    assert relative(found, combination) < (1e-4 if method == "auto" else 0.02)


@pytest.mark.parametrize(("method", "slack"), [("auto", 0.3), ("admm", 1)])
def test_many_layers_do_no_harm(method, slack):
    truth, mask = scanner.head(), np.fft.ifftshift(scanner.lines(step=3))
    operator = MultiCoil(mask, scanner.coil_maps())
    y = simulate(operator, truth, snr_db=35)
    few, many = (
        scanner.psnr(ldamp_tf.recover(y, operator, method, None, n), truth) for n in (10, 40)
    )
    assert many > few - slack > 34
