"""The manual's pictures that show scikit-image's photographs."""

import common
import numpy as np
from common import runs

import ldamp_tf
from ldamp_tf import operators
from ldamp_tf.analysis import evaluation, figures, inspection
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.files import collections
from ldamp_tf.operators import random_operator, simulate


def photograph(name, side, colour=False):
    return collections.read_pictures(collections.name_pictures(), side, colour)[name]


def recovered(title, image, operator):
    estimate = ldamp_tf.recover(simulate(operator, image), operator)
    return f"{title}: {psnr(estimate, image):.1f} dB", estimate


def before_and_after(title, image, operator):
    plain = evaluation.back_project(simulate(operator, image), operator)
    return [("truth", image), ("back-projection", plain), recovered(title, image, operator)]


def faulty_detector():
    camera = ldamp_tf.Instrument(shape=(64, 64), hadamard="coarse_to_fine", patterns=1024)
    y = simulate(camera.operator(), photograph("camera", 64))
    y = (y + y[0]) / 2 + np.linspace(50, 70, 1024)
    y[[100, 333, 700]] += [250, -200, 300]
    problem = camera.interpret(y)
    figures.save(inspection.figure(*problem, ldamp_tf.examine(*problem)), runs("report.png"))


def pictures():
    """Copy them to docs/pictures, with those of the other benchmarks"""
    astronaut, camera = photograph("astronaut", 256, colour=True), photograph("camera", 128)
    binary = np.random.default_rng(0).integers(2, size=(camera.size // 4, camera.size))
    coffee, cdp = photograph("coffee", 128, colour=True), random_operator("cdp", camera.shape, 0.1)
    report = ldamp_tf.examine(simulate(cdp, camera), cdp)
    rows = {
        "recovery": before_and_after(
            "ldamp-tf at rate 0.05", astronaut, random_operator("cdp", astronaut.shape, 0.05)
        ),
        "blocks": before_and_after("ldamp-tf", camera, random_operator("block", (128, 128), 0.25)),
        "instruments": [
            recovered("0/1 matrix at 0.25", camera, operators.Matrix(binary, camera.shape)),
            recovered("Hadamard at 0.25", camera, random_operator("hadamard", camera.shape, 0.25)),
            recovered("colour at 0.10", coffee, random_operator("gaussian", coffee.shape, 0.1)),
        ],
        "trust": [
            ("result", report.image),
            ("uncertainty × 10", 10 * report.uncertainty),
            ("true error × 10", 10 * np.abs(report.image - camera)),
        ],
    }
    faulty_detector()
    for name, row in rows.items():
        figures.save(figures.gallery([row]), runs(f"{name}.png"))


if __name__ == "__main__":
    common.main(pictures)
