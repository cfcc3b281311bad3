import numpy as np
import pytest
import scipy.io
import scipy.ndimage
import scipy.signal

from ldamp_tf import InputError, load_model
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.denoisers import (
    Bank,
    Denoiser,
    DnCNN,
    Ensemble,
    GatedUNet,
    Pair,
    Posterior,
    using_precision,
)
from ldamp_tf.denoisers.matconvnet import read_bank


def constant_denoiser(offset):
    model = DnCNN(depth=2, width=1)
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    model.last.bias.assign([-offset])
    return model


class Pixelwise(Denoiser):
    def denoise(self, noisy, sigma, training):
        return Posterior(noisy * sigma, sigma)


def test_bank_routes_each_example_by_its_own_sigma():
    bank = Bank([constant_denoiser(offset) for offset in (1, 2, 3)], edges=[0, 10, 20, 40])
    result = bank(np.zeros((4, 3, 3, 2), np.float32), np.float32([35, 5, 15, 900]) / 255)
    np.testing.assert_allclose(result[:, 1, 1], [[3, 3], [1, 1], [2, 2], [3, 3]])


def test_matconvnet_file_equals_its_layers_in_scipy(tmp_path, rng):
    kernels = [rng.standard_normal((3, 3, *shape)) for shape in [(1, 4), (4, 4), (4, 1)]]
    bias, gain, shift, mean = rng.standard_normal((4, 4))
    spread = 1 + rng.random(4)

    def layer(kind, *weights):
        cell = np.empty(len(weights), object)
        cell[:] = [*weights, None][:-1]
        return {"type": kind, "weights": cell}

    layers = [
        *(layer("conv", kernels[0], bias), layer("relu"), layer("conv", kernels[1], bias)),
        *(layer("bnorm", gain, shift, np.stack([mean, spread], 1)), layer("relu")),
        *(layer("conv", kernels[2], np.zeros(1)), layer("loss")),
    ]
    scipy.io.savemat(tmp_path / "net_sigma0to10.mat", {"net": {"layers": np.array(layers)}})

    def correlate(planes, kernel):
        padded = np.pad(planes, [(1, 1), (1, 1), (0, 0)])
        outputs = [scipy.signal.correlate(padded, k, "valid") for k in np.moveaxis(kernel, -1, 0)]
        return np.concatenate(outputs, -1)

    image = rng.random((7, 9, 1), np.float32)
    features = np.maximum(correlate(image, kernels[0]) + bias, 0)
    features = np.maximum(
        gain * (correlate(features, kernels[1]) + bias - mean) / spread + shift, 0
    )
    found = read_bank(tmp_path)(image[None], np.float32([0.01]))[0]
    np.testing.assert_allclose(found, image - correlate(features, kernels[2]), atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 37, 1), (18, 16, 3)])
def test_unet_takes_any_size_in_any_units(unet, shape, rng):
    noisy, sigma = rng.random((2, *shape), np.float32), np.float32([0.05, 0.2])
    expected = 1000 * unet(noisy, sigma) - 70
    assert expected.shape == noisy.shape
    np.testing.assert_allclose(unet(1000 * noisy - 70, 1000 * sigma), expected, atol=0.05)


@pytest.mark.parametrize("sigma", [0.03, 0.1, 0.3])
def test_shipped_variance_is_the_error_and_the_divergence(unet, photo, rng, sigma):
    clean, level = photo("astronaut", 192)[None, ..., None], np.float32([sigma])
    noise, probe = rng.standard_normal((2, *clean.shape), np.float32)
    image, variance = unet.posterior(clean + sigma * noise, level)
    assert np.mean((image - clean) ** 2) == pytest.approx(np.mean(variance), rel=0.2)
    divergence = np.mean(probe * (unet(clean + sigma * noise + 1e-3 * probe, level) - image)) / 1e-3
    assert divergence == pytest.approx(np.mean(variance) / sigma**2, rel=0.2)


def test_bfloat16_is_close_and_ends_with_its_block(unet, photo):
    inputs = photo()[None, ..., None], np.float32([0.05])
    exact = unet(*inputs)
    with using_precision(unet, "bfloat16"):
        assert 0 < np.abs(unet(*inputs) - exact).max() < 0.01
    np.testing.assert_array_equal(unet(*inputs), exact)


def test_an_even_map_of_sigma_is_that_sigma(unet, rng):
    noisy = rng.random((1, 21, 30, 1), np.float32)
    even = unet(noisy, np.full_like(noisy, 0.1))
    np.testing.assert_allclose(even, unet(noisy, np.float32([0.1])), atol=1e-5)


def test_a_sharp_map_of_sigma_beats_its_blur(unet, photo, rng):
    clean = photo("astronaut", 128)[None, ..., None]
    sigma = np.kron(rng.choice([0.02, 0.1], (8, 8)), np.ones((16, 16)))[None, ..., None]
    blurred = np.sqrt(scipy.ndimage.uniform_filter(sigma**2, (1, 9, 9, 1)))
    noisy = np.float32(clean + sigma * rng.standard_normal(clean.shape))
    sharp, smooth = (psnr(unet(noisy, np.float32(told)), clean) for told in (sigma, blurred))
    assert sharp > smooth + 0.1


def test_an_ensemble_puts_each_view_back_in_its_place(rng):
    noisy, sigma = rng.random((2, 2, 5, 19, 1), np.float32)
    image, variance = Ensemble(Pixelwise()).posterior(noisy, sigma)
    np.testing.assert_allclose(image, noisy * sigma, rtol=1e-6)
    np.testing.assert_allclose(variance, sigma, rtol=1e-6)


def test_an_ensemble_takes_a_specialist_and_gives_its_partner_half_the_views(tmp_path):
    both = Ensemble(Pair(constant_denoiser(1), constant_denoiser(3)), constant_denoiser(7))
    both.specialist(white_noise=False).save(tmp_path / "admm.keras")
    noisy, sigma = np.zeros((1, 24, 24, 1), np.float32), np.float32([0.1])
    models = both.specialist(white_noise=True), load_model(tmp_path / "admm.keras")
    assert [model(noisy, sigma).numpy()[0, 12, 12, 0] for model in models] == pytest.approx([4, 5])


@pytest.mark.parametrize("name", ["blocks", "gates"])
def test_each_level_needs_its_sizes(name):
    with pytest.raises(InputError, match=f"{name} has 2 levels, but widths has 3"):
        GatedUNet(**{name: (1, 1)})


def test_an_ensemble_beats_its_member(unet, photo, rng):
    clean, sigma = photo("astronaut", 128)[None, ..., None], np.float32([0.05])
    noisy = clean + sigma * rng.standard_normal(clean.shape, np.float32)
    assert psnr(Ensemble(unet)(noisy, sigma), clean) > psnr(unet(noisy, sigma), clean) + 0.03
