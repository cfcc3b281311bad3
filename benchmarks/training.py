"""What the training schemes reach on a budget, and state evolution."""

import string

import common
import matplotlib.font_manager
import numpy as np
import tensorflow as tf
from common import data, header, images, mean_psnr, row, runs
from PIL import Image, ImageDraw, ImageFont

import ldamp_tf
from ldamp_tf import state_evolution
from ldamp_tf.analysis import figures
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.files import collections, pictures
from ldamp_tf.inference import methods
from ldamp_tf.operators import random_operator, simulate


def train(name, **options):
    return common.train("ldamp-train", name, **{"data": data("bsd/train"), **options})


def figure5():
    """State evolution against a real run: Boat at 128², Gaussian 0.10, the authors' weights"""
    boat, model = images("paper7", 128)["boat"], ldamp_tf.load_model(data("authors-dncnn"))
    operator, curves = random_operator("gaussian", boat.shape, 0.1), {}
    header("measured − predicted, dB", *range(1, 11))
    for method in ("ldamp", "ldit"):
        network = state_evolution.network_for(model, "gaussian", method)
        predicted = state_evolution.predict(network, boat, 0.1)
        trace = state_evolution.measure(network, operator, simulate(operator, boat), boat)
        row(method, *(10 * np.log10(predicted / trace.errors)))
        curves[method] = predicted, trace
    figures.save(figures.evolution(curves, "Boat, Gaussian 0.10"), runs("figure5.png"))


def figure4():
    """The three schemes: 6 layers of a 6×32 DnCNN, trained at 0.20, on 100 patches of 40²"""
    small = {"denoiser": "dncnn", "depth": 6, "width": 32, "patch": 40}
    bank = train("figure4-bank", bins=True, steps=3000, **small)
    rng, photographs = np.random.default_rng(0), list(images("paper7", 256).values())
    corners = rng.integers(256 - 40, size=(100, 2))
    patches = np.stack(
        [photographs[i % 7][r : r + 40, c : c + 40, None] for i, (r, c) in enumerate(corners)]
    )
    header("method", "scheme", "tested at 0.20", "tested at 0.05")
    for method in ("ldit", "ldamp"):
        unrolled = {"method": method, "iterations": 6, "rate": 0.2, **small}
        layerwise = train(f"figure4-{method}-layerwise", scheme="layerwise", steps=1800, **unrolled)
        joint = train(
            f"figure4-{method}-joint", scheme="end_to_end", init=layerwise, steps=400, **unrolled
        )
        for scheme, model in [
            ("end to end", joint),
            ("layer by layer", layerwise),
            ("denoiser by denoiser", bank),
        ]:
            network = methods.build_network(ldamp_tf.load_model(model), method, method, 6)
            scores = []
            for rate in (0.2, 0.05):
                operator = random_operator("gaussian", (40, 40), rate, seed=1)
                errors = network(operator.measure(patches), operator=operator) - patches
                scores.append(np.mean(-10 * np.log10(np.mean(np.square(errors), (1, 2, 3)))))
            row(method, scheme, *scores)


def denoiser():
    """Two minutes from scratch, on coded diffraction at 0.10 (the paper has 25.3 dB)"""
    model = train("two-minutes", scheme="denoiser", minutes=2)
    header("method", "dB")
    for method in ("auto", "ldamp"):
        row(method, mean_psnr(images("paper7", 128), "cdp", 0.1, method, model))
    header("seconds waiting for input, mean", "seconds a step")
    waits = [
        (event.wall_time, event.step, tf.make_ndarray(value.tensor))
        for file in runs("two-minutes/logs").iterdir()
        for event in tf.compat.v1.train.summary_iterator(str(file))
        for value in event.summary.value
        if value.tag == "input_seconds"
    ]
    times, steps, waited = np.array(sorted(waits)[1:]).T
    row(f"{waited.mean():.5f}", f"{np.ptp(times) / np.ptp(steps):.3f}")


def unrolled():
    """Five minutes from scratch with default flags, on Gaussian at 0.25 (TVAL3 has 25.0 dB)"""
    header("scheme", "dB")
    for scheme in ("layerwise", "end_to_end"):
        model = train(f"five-minutes-{scheme}", scheme=scheme, minutes=5)
        row(scheme, mean_psnr(images("paper7", 128), "gaussian", 0.25, model=model))


def fine_tuning():
    """Ten minutes on rendered text pages, scored on ten unseen ones: coded diffraction at 0.10"""
    for folder, seeds in [("pages", range(200)), ("unseen-pages", range(1000, 1010))]:
        runs(folder).mkdir(exist_ok=True)
        for seed in seeds:
            _text_page(np.random.default_rng(seed)).save(runs(folder) / f"{seed}.png")
    model = train("fine-tuned", data=runs("pages"), init="shipped", minutes=10)
    unseen = collections.read_pictures(collections.name_pictures([runs("unseen-pages")]))
    header("shipped", "fine-tuned")
    row(mean_psnr(unseen, "cdp", 0.1), mean_psnr(unseen, "cdp", 0.1, model=model))


def sure():
    """Denoising at σ = 25 after two minutes, with clean images and with noisy ones alone"""
    rng, noisy = np.random.default_rng(0), runs("noisy-photographs")
    noisy.mkdir(exist_ok=True)

    def spoil(image):
        return image + 25 / 255 * rng.standard_normal(image.shape, np.float32)

    for file in pictures.find_pictures(data("bsd/train")):
        np.save(noisy / file.stem, spoil(pictures.to_grey(pictures.read_picture(file))))
    tests = [(spoil(image), image) for image in images("paper7").values()]
    header("loss", "dB")
    for loss, options in [("supervised", {}), ("sure", {"data": noisy, "data_sigma": 25})]:
        model = ldamp_tf.load_model(
            train(f"sigma25-{loss}", loss=loss, sigma=25, minutes=2, **options)
        )
        sigma = np.float32([25 / 255])
        row(loss, np.mean([psnr(model(r[None, ..., None], sigma)[0, ..., 0], x) for r, x in tests]))


def _text_page(rng):
    family = rng.choice(["DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono"])
    size = int(rng.integers(11, 18))
    font = ImageFont.truetype(matplotlib.font_manager.findfont(family), size)
    page, ink = Image.new("L", (256, 256), int(rng.integers(215, 256))), int(rng.integers(50))
    for top in range(0, 256, size + 4):
        words = (
            "".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 9))) for _ in range(12)
        )
        ImageDraw.Draw(page).text((2, top), " ".join(words), ink, font)
    return page


if __name__ == "__main__":
    common.main(figure5, figure4, denoiser, unrolled, fine_tuning, sure)
