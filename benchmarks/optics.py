"""Phase retrieval, designed patterns, convolution and cubes, with the pictures of their guides."""

import time
from pathlib import Path

import common
import numpy as np
import skimage

import ldamp_tf
from ldamp_tf.analysis import figures, scores

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"


def psnr(estimate, truth):
    return scores.score(estimate, truth)[0]


def cpu_seconds(y, operator):
    """Of a recovery whose graph is already traced."""
    start = time.process_time()
    ldamp_tf.recover(y, operator)
    return time.process_time() - start


def draw(name, *rows):
    figures.save(figures.gallery(rows), PICTURES / f"{name}.png")


def camera(side):
    return skimage.transform.resize(skimage.data.camera(), (side, side))


def diffracted(image, masks, alpha):
    """prDeep's protocol, whose α is for pixels from 0 to 255."""
    rng = np.random.default_rng(0)
    phases = np.exp(2j * np.pi * rng.random((masks, *image.shape[-2:])))
    fields = np.abs(np.fft.fft2(phases * image[..., None, :, :], norm="ortho"))
    y = np.maximum(fields**2 + alpha / 255 * fields * rng.standard_normal(fields.shape), 0)
    return ldamp_tf.Instrument(intensity=True, phases=phases).interpret(y)


def phase_retrieval():
    """PSNR on prDeep's twelve images, with the noise untold."""
    truths = np.stack([*common.images("phase-retrieval").values()])
    common.header("masks", "α", "mean", "worst", "seconds an image")
    for masks, alpha in (4, 9), (4, 27), (4, 81), (1, 9):
        y, operator = diffracted(truths, masks, alpha)
        found = [*map(psnr, ldamp_tf.recover(y, operator), truths, strict=True)]
        common.row(masks, alpha, np.mean(found), min(found), cpu_seconds(y[0], operator))
    scene = camera(128)
    problems = {name: diffracted(scene, k, 27) for name, k in (("one mask", 1), ("four masks", 4))}
    found = {name: ldamp_tf.recover(*problem) for name, problem in problems.items()}
    shown = [(f"{name}: {psnr(x, scene):.1f} dB", x) for name, x in found.items()]
    draw("phase-retrieval", [("scene", scene), ("y", problems["one mask"][0][0]), *shown])


if __name__ == "__main__":
    common.main(phase_retrieval)
