"""Every instrument, interface, trainer and file format, on small and large inputs."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import common
import h5py
import numpy as np
import scipy.io
import tensorflow as tf
from common import data, header, once, row, seconds

import export
import ldamp_tf
from asista_tf import synthetic
from export import wire
from ldamp_tf import operators
from ldamp_tf.files.arrays import read_array
from ldamp_tf.operators import random_operator, simulate

RATE = 0.25
ONE_STEP = """
import importlib, os, sys
del sys.argv[0]
from ldamp_tf.cli import command
command.start_tensorflow()
from trainers.engine.replicas import Stepper
step = Stepper.step
Stepper.step = lambda *arguments: (step(*arguments), os._exit(0))
importlib.import_module("trainers.cli." + sys.argv[0].replace("-", "_")).run()
"""


def scene(operator):
    grey, layout = common.scene(operator.image_shape[0]), operator.layout
    if layout.stack:
        return np.stack([grey**power for power in np.linspace(0.5, 2, *layout.stack)])
    return np.stack([grey, grey**2, 1 - grey], -1) if layout.colours == 3 else grey


def eight_coils(shape):
    angles = np.arange(8)[:, None, None] * np.pi / 4
    rows, columns = np.mgrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    maps = np.exp(rows * np.cos(angles) + columns * np.sin(angles) + 1j * angles)
    mask = random_operator("fourier", shape, RATE).mask
    return operators.MultiCoil(mask, maps / np.linalg.norm(maps, axis=0))


def binary_matrix(shape):
    size = shape[0] * shape[1]
    draws = np.random.default_rng(0).random((int(RATE * size), size), np.float32)
    return operators.Matrix(np.round(draws), shape)


def simulated(kind, *channels):
    return lambda shape: random_operator(kind, (*shape, *channels), RATE)


def two_masks(shape):
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((2, *shape)))
    return operators.Intensities(operators.MaskedFields(phases))


INSTRUMENTS = {  # With the side that counts as large.
    "coded diffraction": (simulated("cdp"), 256),
    "the same in colour": (simulated("cdp", 3), 256),
    "block": (simulated("block"), 256),
    "Fourier": (simulated("fourier"), 256),
    "eight coils": (eight_coils, 256),
    "Hadamard": (simulated("hadamard"), 256),
    "designed patterns": (simulated("designed"), 256),
    "phase retrieval, two masks": (two_masks, 256),
    "a blur": (functools.partial(operators.Convolution, np.eye(7) / 7), 256),
    "a cube of four bands": (lambda shape: operators.Bands(simulated("cdp")(shape), 4), 256),
    "Gaussian matrix": (simulated("gaussian"), 96),
    "matrix of 0 and 1": (binary_matrix, 96),
}


def instruments():
    """One image with its verdict, in float32: seconds when cold, and milliseconds when warm"""
    header("instrument", "side", "command", "first call", "export", "Python", "SavedModel")
    for name, (make, large) in INSTRUMENTS.items():
        for side in (32, large):
            operator = make((side, side))
            y = simulate(operator, scene(operator), snr_db=40)
            python = functools.partial(ldamp_tf.examine, y, operator, precision="float32")
            with tempfile.TemporaryDirectory() as folder:
                ldamp_tf.save_measurements(file := Path(folder, "m.npz"), y, operator)
                output = Path(folder, "x.npy")
                cold = (
                    functools.partial(common.command, "ldamp-recover", file, output=output),
                    python,
                    functools.partial(export.export_recovery, Path(folder, "served"), operator),
                )
                cells = [f"{once(job):.1f}" for job in cold]
                loaded = tf.saved_model.load(str(Path(folder, "served", "1")))
                request = tf.constant(wire.measurements(y, operator)[0])
                served = functools.partial(loaded.signatures["serving_default"], y=request)
                warm = seconds(python, served, repeats=5 if side == 32 else 1)
            row(name, side, *cells, *(f"{1000 * t:,.0f}" for t in warm))


def trainers():
    """Default flags: seconds from the command until its first step is done"""
    header("trainer", "seconds")
    photographs = f"--data={data('bsd/train')}"
    for name, line in {
        "denoiser": ["ldamp-train", photographs],
        "layerwise": ["ldamp-train", photographs, "--scheme=layerwise"],
        "end to end": ["ldamp-train", photographs, "--scheme=end_to_end", "--init=shipped"],
        "searched LASSO solver": ["asista-train", "--lam=1"],
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            program = [sys.executable, "-c", ONE_STEP, *line, f"--workdir={folder}"]
            row(name, f"{once(functools.partial(subprocess.run, program, check=True)):.0f}")


def sparse():
    """Seconds for a cold `asista-solve` of the slides' problem at λ = 1"""
    counts, matrix, cells = (1, 1000, 100_000), synthetic.slides_matrix(), []
    header(*counts)
    with tempfile.TemporaryDirectory() as folder:
        a, y, x = (Path(folder, f"{name}.npy") for name in "ayx")
        np.save(a, matrix)
        for count in counts:
            np.save(y, synthetic.sample(matrix, count, 1)[1])
            job = functools.partial(common.command, "asista-solve", y, matrix=a, lam=1, output=x)
            cells.append(f"{once(job):.1f}")
    row(*cells)


def write_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file["A"] = array


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["A"][()]


FORMATS = {  # How each is written, and its own library's reader.
    "npy": (np.save, np.load),
    "npz": (np.savez_compressed, lambda path: np.load(path)["arr_0"]),
    "mat": (lambda path, array: scipy.io.savemat(path, {"A": array}), scipy.io.loadmat),
    "h5": (write_hdf5, read_hdf5),
    "csv": (
        functools.partial(np.savetxt, fmt="%.8g", delimiter=","),
        functools.partial(np.loadtxt, delimiter=","),
    ),
    "txt": (np.savetxt, np.loadtxt),
}


def files():
    """Milliseconds to read and check an array, with the bare library call in brackets"""
    shapes = [(256, 1), (250_000, 1), (1024, 4096)]
    header("format", *(f"{rows:,} × {columns:,}" for rows, columns in shapes))
    with tempfile.TemporaryDirectory() as folder:
        for suffix, (write, read) in FORMATS.items():
            path, cells = Path(folder, f"array.{suffix}"), []
            for shape in shapes:
                write(path, np.random.default_rng(0).standard_normal(shape))
                jobs = (functools.partial(reader, path) for reader in (read_array, read))
                ours, bare = seconds(*jobs, repeats=1 if suffix in ("csv", "txt") else 5)
                cells.append(f"{1000 * ours:.1f} ({1000 * bare:.1f})")
            row(suffix, *cells)


if __name__ == "__main__":
    common.main(instruments, trainers, sparse, files)
