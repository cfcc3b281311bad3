"""The LDAMP paper's tables with the authors' weights, and our default beside them."""

import common
import numpy as np
from common import data, header, images, mean_psnr, row

import ldamp_tf
from ldamp_tf.analysis.scores import psnr

RATES = (0.1, 0.15, 0.2, 0.25)
PRINTED = {
    ("gaussian", "ldamp"): (23.7, 25.7, 27.2, 28.5),
    ("gaussian", "ldit"): (20.1, 20.7, 21.1, 21.7),
    ("cdp", "ldamp"): (25.3, 27.4, 28.9, 30.5),
    ("cdp", "ldit"): (22.9, 25.6, 27.4, 28.9),
}


def tables():
    """Mean PSNR on the seven images at 128², with the paper's figure in brackets"""
    pictures, authors = images("paper7", 128), data("authors-dncnn")
    header("operator", "method", *RATES)
    for kind in ("gaussian", "cdp"):
        for method in ("ldit", "ldamp"):
            scores = [mean_psnr(pictures, kind, rate, method, authors) for rate in RATES]
            row(
                kind, method, *map("{:.2f} ({})".format, scores, PRINTED[kind, method], strict=True)
            )
        row(kind, "auto", *(mean_psnr(pictures, kind, rate) for rate in RATES))
        row(kind, "auto, large", *(mean_psnr(pictures, kind, r, model="large") for r in RATES))


def denoising():
    """The denoisers alone on the same images, by σ with white at 255"""
    clean, sigmas = np.stack(list(images("paper7", 128).values()))[..., None], (5, 15, 30, 50, 90)
    noise = np.random.default_rng(0).standard_normal(clean.shape, np.float32)
    header("denoiser", *sigmas)
    sources = {"the authors' ten": data("authors-dncnn"), "default": None, "large": "large"}
    for name, source in sources.items():
        model = ldamp_tf.load_model(source)
        results = (model(clean + s / 255 * noise, np.float32([s / 255])).numpy() for s in sigmas)
        row(name, *(np.mean(list(map(psnr, result, clean, strict=True))) for result in results))


def figure7():
    """Boat at 512², coded diffraction at 0.05 (28.1 dB in the paper)"""
    boat = {"boat": images("paper7")["boat"]}
    header("ldamp", "auto")
    row(mean_psnr(boat, "cdp", 0.05, "ldamp", data("authors-dncnn")), mean_psnr(boat, "cdp", 0.05))


def noise_and_rates():
    """Coded diffraction on the seven images: noise of an untold level, and extreme rates"""
    pictures = images("paper7", 128)
    header("rate", "SNR, dB", "ldamp", "auto")
    for rate, snr in [(0.25, 10), (0.25, 20), (0.25, 30), (0.02, None), (0.5, None)]:
        paper = mean_psnr(pictures, "cdp", rate, "ldamp", data("authors-dncnn"), snr_db=snr)
        row(rate, snr or "no noise", paper, mean_psnr(pictures, "cdp", rate, snr_db=snr))


if __name__ == "__main__":
    common.main(tables, denoising, figure7, noise_and_rates)
