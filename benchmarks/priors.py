"""Scenes that are no photographs, against L1 and total variation."""

import common
import convex
import numpy as np
import skimage
from common import header, images, row
from PIL import Image, ImageDraw, ImageFont

from ldamp_tf import recover
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.operators import random_operator, simulate
from trainers.pretraining.pool import HELD_OUT

SIDE = 64
EXACT = 60  # dB.


def scenes():
    rng, points = np.random.default_rng(7), np.zeros(SIDE * SIDE)
    points[rng.choice(points.size, 60, replace=False)] = rng.uniform(0.5, 1, 60)
    letters, chart = (Image.new("L", (SIDE, SIDE)) for _ in range(2))
    font = ImageFont.load_default(24)
    ImageDraw.Draw(letters).multiline_text((4, 4), "AMP\n2026", 255, font)
    for left, width in [(3, 5), (33, 3), (52, 2)]:
        for bar in range(3):
            start = left + 2 * width * bar
            ImageDraw.Draw(chart).rectangle([start, 6, start + width - 1, 30], 255)
            ImageDraw.Draw(chart).rectangle(
                [left, 36 + start - left, left + 9, 35 + start - left + width], 160
            )
    phantom = skimage.data.shepp_logan_phantom()
    return {
        "60 points": points.reshape(SIDE, SIDE),
        "letters": np.asarray(letters) / 255,
        "bar chart": np.asarray(chart) / 255,
        "phantom": skimage.transform.resize(phantom, (SIDE, SIDE), 0, anti_aliasing=False),
    }


def compared(operator, truth, snr_db):
    y = simulate(operator, truth, snr_db)
    priors = ("TV", "L1") if np.mean(truth < 0.1) > 0.5 else ("TV",)
    return psnr(recover(y, operator), truth), max(
        convex.best_psnr(y, operator, truth, p) for p in priors
    )


def simple():
    """dB at 64², and in brackets the better of L1 and TV with the best λ"""
    own = scenes()
    header("operator", "rate", "SNR, dB", *own)
    for kind in ("cdp", "gaussian", "hadamard", "fourier"):
        for rate in (0.1, 0.25):
            operator = random_operator(kind, (SIDE, SIDE), rate)
            for snr_db in (None, 30):
                pairs = (compared(operator, truth, snr_db) for truth in own.values())
                cells = (
                    [f"> {EXACT}" if x > EXACT else f"{x:.1f}" for x in pair] for pair in pairs
                )
                row(kind, rate, snr_db or "no noise", *("{} ({})".format(*cell) for cell in cells))


def microscopy():
    """Six micrographs at 64² under coded diffraction, each scaled to its brightest pixel"""
    cells = [
        x / x.max() for name, x in images("microscopy", SIDE).items() if name.startswith(HELD_OUT)
    ]
    header("rate", "ours", "the better of L1 and TV")
    for rate in (0.1, 0.25):
        operator = random_operator("cdp", (SIDE, SIDE), rate)
        row(rate, *np.mean([compared(operator, truth, None) for truth in cells], 0))


if __name__ == "__main__":
    common.main(simple, microscopy)
