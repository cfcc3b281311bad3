"""The default with its verdict, against the paper's LDAMP, coded diffraction and a bare import."""

import functools
import subprocess
import sys

import common
import numpy as np
from common import header, paper, row, runs, scene, seconds

import ldamp_tf
from ldamp_tf.operators import Matrix, random_operator, simulate

examine = functools.partial(ldamp_tf.examine, precision="float32")


def problem(kind, side, rate=0.25):
    operator = random_operator(kind, (side, side), rate)
    return simulate(operator, scene(side)), operator


def against(theirs, *ours):
    return f"{1000 * theirs:,.0f}", *(f"{1000 * t:,.0f} ({theirs / t:.1f}×)" for t in ours)


def diffraction():
    """Warm milliseconds in float32, and the speed-up over `ldamp` with the authors' weights"""
    header("side", "rate", "ldamp", "default")
    for side, rate, repeats in [(128, 0.1, 3), (128, 0.25, 3), (512, 0.25, 1)]:
        jobs = (functools.partial(job, *problem("cdp", side, rate)) for job in (paper, examine))
        row(side, rate, *against(*seconds(*jobs, repeats=repeats)))


def dense():
    """Gaussian at 128²: milliseconds an image. Set-up makes the operator from a NumPy matrix"""
    header("rate", "ldamp with set-up", "default with set-up", "warm", "in a batch of 16")
    for rate in (0.1, 0.25):
        y, operator = problem("gaussian", 128, rate)
        matrix = operator.stored_arrays()["matrix"]
        *times, batch = seconds(
            lambda y=y, matrix=matrix: paper(y, Matrix(matrix, (128, 128))),
            lambda y=y, matrix=matrix: examine(y, Matrix(matrix, (128, 128))),
            functools.partial(examine, y, operator),
            functools.partial(examine, np.stack([y] * 16), operator),
            repeats=3,
        )
        row(rate, *against(*times, batch / 16))


def sizes():
    """Warm milliseconds at rate 0.25, and in brackets over coded diffraction's"""
    kinds = ("cdp", "block", "fourier", "hadamard", "designed")
    header("side", *kinds)
    for side in (32, 128, 320):
        jobs = (functools.partial(examine, *problem(kind, side)) for kind in kinds)
        times = seconds(*jobs, repeats=3)
        row(side, *(f"{1000 * t:,.0f} ({t / times[0]:.1f})" for t in times))


def cold():
    """Seconds for `ldamp-recover` at 128² in a fresh process"""
    header("operator", "import tensorflow", "the command", "ratio")
    line = [sys.executable, "-c", "import tensorflow"]
    bare = functools.partial(subprocess.run, line, capture_output=True)
    for kind in ("cdp", "block", "fourier", "hadamard"):
        ldamp_tf.save_measurements(file := runs("cold.npz"), *problem(kind, 128))
        job = functools.partial(common.command, "ldamp-recover", file, output=runs("cold.png"))
        imports, spent = seconds(bare, job, repeats=3)
        row(kind, imports, spent, spent / imports)


if __name__ == "__main__":
    common.main(diffraction, dense, sizes, cold)
