"""What users would pick instead, on the same measurements, and the plot of quality against time."""

import functools
import itertools
import time

import bm3d
import common
import deepinv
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

DEPTHS = (1, 2, 3, 4, 5, 7, 9, 12)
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


def deepinv_tv(y, operator, lam, iterations):
    kspace, mask = (torch.from_numpy(part)[None, None] for part in kspace_of(y, operator))
    physics = deepinv.physics.LinearPhysics(
        lambda x, **_: torch.view_as_real(mask * torch.fft.fft2(x, norm="ortho")),
        lambda y, **_: torch.fft.ifft2(torch.view_as_complex(y), norm="ortho").real,
    )
    solver = deepinv.optim.optim_builder(
        "FISTA",
        max_iter=iterations,
        params_algo={"stepsize": 1.0, "lambda": lam, "a": 3},
        data_fidelity=deepinv.optim.L2(),
        prior=deepinv.optim.TVPrior(n_it_max=3),
    )
    with torch.no_grad():
        return solver(torch.view_as_real(kspace), physics)[0, 0].numpy()


def trial(solver, operator, pictures, warm=True):
    """Seconds an image, and the mean PSNR."""
    ys = [simulate(operator, picture) for picture in pictures]
    if warm:
        solver(ys[0], operator)
    start = time.perf_counter()
    estimates = [solver(y, operator) for y in ys]
    return (time.perf_counter() - start) / len(ys), np.mean(
        list(map(psnr, estimates, pictures, strict=True))
    )


def tuned(solver, operator):
    """The quickest setting that comes near the best one, on two validation slices."""
    slices = list(images("mri-brain/val").values())[:2]
    settings = [
        functools.partial(solver, lam=lam, iterations=iterations)
        for iterations, lam in itertools.product((25, 50, 100, 200), (3e-3, 1e-2, 3e-2, 1e-1))
    ]
    scores = [trial(setting, operator, slices, warm=False)[1] for setting in settings]
    return next(
        s for s, score in zip(settings, scores, strict=True) if score > max(scores) - ENOUGH
    )


def race(panel, operator, pictures, peers):
    ours = [trial(functools.partial(recover, iterations=d), operator, pictures) for d in DEPTHS]
    default = trial(recover, operator, pictures)
    panel.semilogx(*zip(*ours, strict=True), ".-", label="ldamp-tf, 1 to 12 layers")
    panel.semilogx(*default, "k*", markersize=11, label="its default")
    large = trial(functools.partial(recover, model="large"), operator, pictures)
    panel.semilogx(*large, "kD", label="--model=large")
    for name, (spent, score) in {"default": default, "large": large}.items():
        row(f"ldamp-tf, {name}", f"{1000 * spent:.0f}", score, "")
    for name, peer in peers.items():
        spent, score = trial(peer, operator, pictures, warm=peer is not bm3d_amp)
        equal = next((own for own, own_score in ours if own_score >= score), np.inf)
        settings = getattr(peer, "keywords", "")
        row(
            f"{name} {settings}",
            f"{1000 * spent:.0f}",
            score,
            f"{1000 * equal:.0f} ({spent / equal:.1f}×)",
        )
        panel.semilogx(spent, score, "o", label=name)
    panel.set(xlabel="seconds an image", ylabel="mean PSNR (dB)", xlim=(0.004, 30))
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False)


def peers():
    """Coded diffraction at 0.25 on the paper's images, then the brain slices at 0.20"""
    figure = Figure((10, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.set(title="Coded diffraction, 128², rate 0.25")
    right.set(title="Brain MRI, 256², rate 0.20")
    header("solver", "ms", "dB", "ms for ldamp-tf to reach that")
    rivals = {"LDAMP, the authors' weights": paper, "BM3D-AMP": bm3d_amp}
    race(
        left, random_operator("cdp", (128, 128), 0.25), list(images("paper7", 128).values()), rivals
    )
    operator = Fourier(read_array(data("mri-brain/mask_20.mat")), real=True)
    rivals = {
        "SigPy L1-wavelet": tuned(sigpy_wavelets, operator),
        "deepinv TV": tuned(deepinv_tv, operator),
    }
    race(right, operator, list(images("mri-brain/images").values()), rivals)
    figures.save(figure, runs("quality-time.png"))


if __name__ == "__main__":
    common.main(peers)
