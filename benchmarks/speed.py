"""The default against the paper's LDAMP, and every operator and interface by size."""

import functools
import subprocess
import sys

import common
import numpy as np
import tensorflow as tf
from common import header, images, mean_psnr, paper, row, runs, seconds

import ldamp_tf
from ldamp_tf import recover
from ldamp_tf.denoisers import using_precision
from ldamp_tf.denoisers.precision import fastest_precision
from ldamp_tf.inference import models
from ldamp_tf.iterations import VAMP
from ldamp_tf.operators import Matrix, random_operator, simulate


def boat(kind, side, rate=0.25):
    operator = random_operator(kind, (side, side), rate)
    return simulate(operator, images("paper7", side)["boat"]), operator


def against_paper(label, y, operator, *jobs, repeats):
    theirs, *ours = seconds(functools.partial(paper, y, operator), *jobs, repeats=repeats)
    row(*label, f"{1000 * theirs:.0f}", *(f"{1000 * t:.0f} ({theirs / t:.1f}×)" for t in ours))


def diffraction():
    """Warm milliseconds for Boat, and the speed-up over `ldamp` with the authors' weights"""
    names = ("default", "with no search for faults")
    header("side", "rate", "ldamp", *names)
    for side, rate, repeats in [(128, 0.1, 5), (512, 0.25, 1)]:
        y, operator = boat("cdp", side, rate)
        settings = ({}, {"likelihood": ldamp_tf.likelihoods.Gaussian()})
        jobs = [functools.partial(recover, y, operator, **own) for own in settings]
        against_paper((side, rate), y, operator, *jobs, repeats=repeats)


def dense():
    """Gaussian at 128²: milliseconds an image. Set-up makes the operator from a NumPy matrix"""
    names = ("default, set-up included", "warm", "large, warm", "default in a batch of 32")
    header("rate", "ldamp, set-up included", *names)
    for rate in (0.1, 0.25):
        y, operator = boat("gaussian", 128, rate)
        matrix = operator.stored_arrays()["matrix"]
        theirs, *ours, batch = seconds(
            lambda y=y, matrix=matrix: paper(y, Matrix(matrix, (128, 128))),
            lambda y=y, matrix=matrix: recover(y, Matrix(matrix, (128, 128))),
            functools.partial(recover, y, operator),
            functools.partial(recover, y, operator, model="large"),
            functools.partial(recover, np.stack([y] * 32), operator),
            repeats=5,
        )
        cells = (f"{1000 * t:.0f} ({theirs / t:.1f}×)" for t in (*ours, batch / 32))
        row(rate, f"{1000 * theirs:.0f}", *cells)


def denoiser():
    """One pass against a large matrix product, and its share of coded diffraction at 0.25"""
    header("precision", "side", "GMAC/s of the product", "of the denoiser", "share", "mean PSNR")
    model, passes = models.freeze(ldamp_tf.load_model()), VAMP.default_depth
    for precision in dict.fromkeys(["float32", fastest_precision(False)]):
        square = tf.cast(tf.random.normal([2048, 2048]), precision)
        product = tf.function(lambda a: a @ a, autograph=False)
        score = mean_psnr(images("paper7", 128), "cdp", 0.25, precision=precision)
        for side in (128, 512):
            noisy, (y, operator) = tf.random.normal([1, side, side, 1]), boat("cdp", side)
            with using_precision(model, precision):
                traced = tf.function(lambda r: model.posterior(r, tf.ones([1])), autograph=False)
                graph = traced.get_concrete_function(noisy)
            peak, once, whole = seconds(
                functools.partial(product, square),
                lambda graph=graph, noisy=noisy: [graph(noisy) for _ in range(passes)],
                functools.partial(recover, y, operator, precision=precision),
                repeats=7,
            )
            own, best = passes * _multiplications(graph) / once / 1e9, 2048**3 / peak / 1e9
            cells = (f"{best:.0f}", f"{own:.0f} ({own / best:.0%})", f"{once / whole:.0%}")
            row(precision, side, *cells, f"{score:.3f}")


def _multiplications(graph):
    convolutions = [op for op in graph.graph.get_operations() if op.type == "Conv2D"]
    return sum(
        np.prod(op.outputs[0].shape[:3]) * np.prod(op.inputs[1].shape) for op in convolutions
    )


def sizes():
    """Warm milliseconds an image at rate 0.25, in Python"""
    kinds = ("cdp", "block", "fourier", "hadamard", "gaussian")
    header("side", "batch", *kinds)
    for side, batch in [(32, 1), (32, 1000), (128, 1), (128, 32), (512, 1), (2048, 1)]:
        cells = []
        for kind in kinds[: 5 if side <= 128 else 4]:
            y, operator = boat(kind, side)
            job = functools.partial(recover, np.stack([y] * batch), operator)
            (spent,) = seconds(job, repeats=5 if side**2 * batch < 2**18 else 1)
            cells.append(f"{1000 * spent / batch:.1f}")
        row(side, batch, *cells)


def cold():
    """Seconds for `ldamp-recover` in a fresh process, its verdict included, and peak memory"""
    header("operator", "side", "seconds", "beyond importing TensorFlow and Keras", "GiB")
    bare = functools.partial(
        subprocess.run, [sys.executable, "-c", "import tensorflow, keras"], capture_output=True
    )
    cases = [*((kind, 256) for kind in ("cdp", "block", "fourier", "hadamard")), ("cdp", 2048)]
    for kind, side in cases:
        file = runs("cold.npz")
        ldamp_tf.save_measurements(file, *boat(kind, side))
        job = functools.partial(common.command, "ldamp-recover", file, output=runs("cold.png"))
        spent, imports = seconds(job, bare, repeats=3 if side < 512 else 1)
        code = f"import ldamp_tf; ldamp_tf.examine(*ldamp_tf.load_measurements({str(file)!r}))"
        row(kind, side, spent, spent - imports, common.peak_gib(code))


if __name__ == "__main__":
    common.main(diffraction, dense, denoiser, sizes, cold)
