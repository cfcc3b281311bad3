"""What users would pick instead, on the same measurements, and the plot of quality against time."""

import functools
import itertools
import os
import time

import bm3d
import common
import deepinv
import h5py
import numpy as np
import sigpy.mri
import tensorflow as tf
import torch
from common import data, header, images, paper, row, runs
from matplotlib.figure import Figure

from ldamp_tf import Network, recover
from ldamp_tf.analysis import figures
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.denoisers import Denoiser, Posterior
from ldamp_tf.files.arrays import read_array
from ldamp_tf.iterations import AMP
from ldamp_tf.operators import Fourier, random_operator, simulate

DEPTHS = (1, 2, 3, 4, 5, 7, 9)
ENOUGH = 0.1  # A peer stops once it is this near its best, in dB.


class BM3D(Denoiser):
    def denoise(self, noisy, sigma, training):
        clean = bm3d.bm3d(np.squeeze(noisy), float(np.squeeze(sigma)))
        return Posterior(tf.reshape(clean.astype(np.float32), noisy.shape), None)


def bm3d_amp(y, operator):
    """The paper's ten iterations, but counting 2m equations and averaging, which both help it."""
    network, rows, state = Network([AMP(BM3D())]), y.view(np.float32)[None], None
    for layer in range(network.depth):
        state = network.unroll(rows, operator, range(layer, layer + 1), state)
    return np.squeeze(network.finish(state, rows, operator))


def kspace_of(y, operator):
    mask = operator.mask.numpy() > 0
    kspace = np.zeros(mask.shape, np.complex64)
    kspace[mask] = y
    return kspace, mask


def sigpy_wavelets(y, operator, lam, iterations):
    kspace = sigpy.fft(np.fft.ifft2(kspace_of(y, operator)[0], norm="ortho"))[None]
    weights = np.fft.fftshift(operator.mask.numpy())
    options = {"max_iter": iterations, "alpha": 1.0, "show_pbar": False}
    return (
        sigpy.mri.app.L1WaveletRecon(kspace, np.ones_like(kspace), lam, weights, **options)
        .run()
        .real
    )


def physics_of(y, operator):
    """deepinv's form of the readings and the operator, with a transform of PyTorch's own."""
    arrays, shape = operator.arrays, operator.image_shape[:2]
    samples = torch.from_numpy(arrays["samples"].numpy()).long()
    phases = torch.from_numpy(np.array(arrays.get("phases", 1), np.complex64))
    mask, kspace = torch.zeros(operator.pixels), torch.zeros(operator.pixels, dtype=torch.complex64)
    mask[samples], kspace[samples] = 1, torch.from_numpy(y)
    mask = mask.reshape(shape)

    def adjoint(y, **_):
        return (phases.conj() * torch.fft.ifft2(torch.view_as_complex(y), norm="ortho")).real

    physics = deepinv.physics.LinearPhysics(
        lambda x, **_: torch.view_as_real(mask * torch.fft.fft2(phases * x, norm="ortho")),
        adjoint,
        max_iter=10,
    )
    return torch.view_as_real(kspace.reshape(1, 1, *shape)), physics


def by_deepinv(y, operator, algorithm, prior, iterations, settings):
    solver = deepinv.optim.optim_builder(algorithm, iterations, settings, deepinv.optim.L2(), prior)
    with torch.no_grad():
        return solver(*physics_of(y, operator))[0, 0].numpy()


def deepinv_tv(y, operator, lam, iterations):
    settings = {"stepsize": 1.0, "lambda": lam, "a": 3}
    return by_deepinv(y, operator, "FISTA", deepinv.optim.TVPrior(n_it_max=3), iterations, settings)


@functools.cache
def ffdnet():
    """deepinv's network, with the weights of Zhang, Zuo and Zhang (2018) from MatConvNet's file."""
    network = deepinv.models.FFDNet(pretrained=None).eval()
    with h5py.File(data("ffdnet/FFDNet_gray.mat")) as file:
        layers = [file[layer]["weights"] for layer in file["net/layers"][()].ravel()[2::2]]
        arrays = [file[weight][()] for layer in layers for weight in layer[()].ravel()]
    # deepinv hands the first layer four copies of σ, where MatConvNet had one.
    arrays[0] = np.concatenate([arrays[0][:, :4], *[arrays[0][:, 4:] / 4] * 4], 1)
    for parameter, array in zip(network.parameters(), arrays, strict=True):
        parameter.data = torch.from_numpy(array).reshape(parameter.shape)
    return network.to(memory_format=torch.channels_last)


def deepinv_pnp(y, operator, sigma, iterations):
    """ADMM, with the denoiser's σ falling from the highest that it knows."""
    sigmas = np.geomspace(75 / 255, sigma, iterations).tolist()
    settings = {"stepsize": 1e3, "g_param": sigmas}
    return by_deepinv(y, operator, "ADMM", deepinv.optim.PnP(ffdnet()), iterations, settings)


def trial(solver, operator, pictures):
    """Seconds an image, and the mean PSNR."""
    ys = [simulate(operator, picture) for picture in pictures]
    start = time.perf_counter()
    estimates = [solver(y, operator) for y in ys]
    spent = (time.perf_counter() - start) / len(ys)
    return spent, np.mean(list(map(psnr, estimates, pictures, strict=True)))


def tuned(solver, operator, validation, **choices):
    """The first setting that comes near the best one, and its score. Quicker ones come first."""
    settings = [
        functools.partial(solver, **dict(zip(choices, values, strict=True)))
        for values in itertools.product(*choices.values())
    ]
    scores = [trial(setting, operator, validation)[1] for setting in settings]
    return next(
        pair for pair in zip(settings, scores, strict=True) if pair[1] > max(scores) - ENOUGH
    )


def race(panel, operator, validation, pictures, peers):
    """The validation runs also warm each solver up."""

    def run(solver, **choices):
        setting, score = tuned(solver, operator, validation, **choices)
        return setting.keywords, score, *trial(setting, operator, pictures)

    ours = [run(recover, iterations=[depth]) for depth in DEPTHS]
    panel.semilogx(*zip(*(own[2:] for own in ours), strict=True), ".-", label="ldamp-tf, by layers")
    for name, model, style in [("default", None, "k*"), ("large", "large", "kD")]:
        *_, spent, score = run(recover, model=[model])
        panel.semilogx(spent, score, style, markersize=9, label=f"ldamp-tf, {name}")
        row(f"ldamp-tf, {name}", f"{1000 * spent:,.0f}", score, "", "", "")
    for name, (peer, choices) in peers.items():
        settings, aim, spent, score = run(peer, **choices)
        depth, _, own_time, own_score = next((own for own in ours if own[1] >= aim), ours[-1])
        matched = depth["iterations"], f"{1000 * own_time:.0f} ({spent / own_time:.1f}×)", own_score
        row(f"{name} {settings}", f"{1000 * spent:,.0f}", score, *matched)
        panel.semilogx(spent, score, "o", label=name)
    panel.set(xlabel="seconds an image", ylabel="mean PSNR (dB)")
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False)


def peers():
    """Coded diffraction at 0.25 on the paper's images, then the brain slices at 0.20"""
    torch.set_num_threads(os.process_cpu_count())  # As many as TensorFlow takes.
    figure = Figure((10, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.set(title="Coded diffraction, 128², rate 0.25")
    right.set(title="Brain MRI, 256², rate 0.20")
    header("solver", "ms", "dB", "our layers to match", "our ms then", "our dB then")
    plug_and_play = deepinv_pnp, {"iterations": (10, 20, 40, 80), "sigma": (0.008, 0.02, 0.05)}
    rivals = {
        "LDAMP, the authors' weights": (paper, {}),
        "BM3D-AMP": (bm3d_amp, {}),
        "deepinv with FFDNet": plug_and_play,
    }
    sets = [*images("bsd/val", 128).values()][:3], [*images("paper7", 128).values()]
    race(left, random_operator("cdp", (128, 128), 0.25), *sets, rivals)
    convex = {"iterations": (25, 50, 100, 200), "lam": (3e-3, 1e-2, 3e-2, 1e-1)}
    rivals = {
        "SigPy L1-wavelet": (sigpy_wavelets, convex),
        "deepinv TV": (deepinv_tv, convex),
        "deepinv with FFDNet": plug_and_play,
    }
    sets = [*images("mri-brain/val").values()][:2], [*images("mri-brain/images").values()]
    race(right, Fourier(read_array(data("mri-brain/mask_20.mat")), real=True), *sets, rivals)
    figures.save(figure, runs("quality-time.png"))


if __name__ == "__main__":
    common.main(peers)
