"""The LDAMP paper's tables with the authors' weights, and our default beside them."""

import functools
import subprocess
import sys

import common
from common import data, header, images, mean_psnr, row, runs, seconds

import ldamp_tf
from ldamp_tf import recover
from ldamp_tf.operators import random_operator, simulate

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
            row(kind, method, *map("{:.2f} ({})".format, scores, PRINTED[kind, method]))
        row(kind, "auto", *(mean_psnr(pictures, kind, rate) for rate in RATES))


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


def speed():
    """Warm milliseconds for Boat at rate 0.25, and the speed-up over `ldamp`"""
    header("operator", "side", "ldamp", "auto", "auto in float32")
    for kind, side, repeats in [("cdp", 128, 9), ("cdp", 512, 2), ("gaussian", 128, 5)]:
        operator = random_operator(kind, (side, side), 0.25)
        run = functools.partial(
            recover, simulate(operator, images("paper7", side)["boat"]), operator
        )
        paper, *ours = seconds(
            functools.partial(run, "ldamp", data("authors-dncnn")),
            run,
            functools.partial(run, precision="float32"),
            repeats=repeats,
        )
        row(
            kind,
            side,
            f"{1000 * paper:.0f}",
            *(f"{1000 * own:.0f} ({paper / own:.1f}×)" for own in ours),
        )


def growth():
    """Coded diffraction at 0.25 by image size: warm in Python, and a fresh process's memory"""
    header("side", "seconds", "µs a pixel", "peak GiB", "cold command, seconds")
    for side in (32, 256, 1024, 2048):
        operator = random_operator("cdp", (side, side), 0.25)
        y, file = simulate(operator, images("paper7", side)["boat"]), runs("growth.npz")
        ldamp_tf.save_measurements(file, y, operator)
        warm, cold = seconds(
            functools.partial(recover, y, operator),
            functools.partial(common.command, "ldamp-recover", file, output=runs("growth.png")),
            repeats=1 if side > 256 else 3,
        )
        code = f"import ldamp_tf; ldamp_tf.examine(*ldamp_tf.load_measurements({str(file)!r}))"
        row(side, f"{warm:.3f}", 1e6 * warm / side**2, common.peak_gib(code), cold)
    bare = [sys.executable, "-c", "import tensorflow, keras"]
    (imports,) = seconds(lambda: subprocess.run(bare, check=True, capture_output=True), repeats=3)
    print(f"\nImporting TensorFlow and Keras alone takes {imports:.2f} s.")


if __name__ == "__main__":
    common.main(tables, figure7, noise_and_rates, speed, growth)
