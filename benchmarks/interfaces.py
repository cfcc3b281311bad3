"""Every operator, method, command, trainer and file format, on small and large inputs."""

import functools
import shutil
import tempfile
import time
from pathlib import Path

import common
import h5py
import numpy as np
import scipy.io
import tensorflow as tf
from common import data, header, images, row, seconds

import export
import ldamp_tf
from asista_tf import synthetic
from export import wire
from ldamp_tf import operators
from ldamp_tf.files.arrays import read_array
from ldamp_tf.operators import random_operator, simulate

RATE = 0.25


def once(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def scene(operator):
    side, _, channels = operator.image_shape
    grey = images("paper7", side)["peppers"]
    return np.stack([grey, grey**2, 1 - grey], -1) if channels == 3 else grey


def eight_coils(shape):
    angles = np.arange(8)[:, None, None] * np.pi / 4
    rows, columns = np.mgrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    maps = np.exp(rows * np.cos(angles) + columns * np.sin(angles) + 1j * angles)
    mask = random_operator("fourier", shape, RATE).mask
    return operators.MultiCoil(mask, maps / np.linalg.norm(maps, axis=0))


def scrambled(shape):
    rng, size = np.random.default_rng(0), shape[0] * shape[1]
    return operators.Hadamard(np.arange(int(RATE * size)), shape, rng.permutation(size))


def binary_matrix(shape):
    size = shape[0] * shape[1]
    draws = np.random.default_rng(0).random((int(RATE * size), size), np.float32)
    return operators.Matrix(np.round(draws), shape)


def simulated(kind, *channels):
    return lambda shape: random_operator(kind, (*shape, *channels), RATE)


INSTRUMENTS = {  # With the side that counts as large.
    "cdp": (simulated("cdp"), 512),
    "cdp, colour": (simulated("cdp", 3), 512),
    "block": (simulated("block"), 512),
    "fourier": (simulated("fourier"), 512),
    "eight coils": (eight_coils, 512),
    "hadamard": (simulated("hadamard"), 512),
    "hadamard, scrambled": (scrambled, 512),
    "gaussian": (simulated("gaussian"), 96),
    "matrix of 0 and 1": (binary_matrix, 96),
}


def instruments():
    """One image in float32: seconds for a first call and an export, then warm milliseconds"""
    header("operator", "side", "first call", "export", "Python", "SavedModel")
    for name, (make, large) in INSTRUMENTS.items():
        for side in (32, large):
            operator = make((side, side))
            y = simulate(operator, scene(operator))
            python = functools.partial(ldamp_tf.recover, y, operator, precision="float32")
            first, _ = once(python)
            with tempfile.TemporaryDirectory() as folder:
                exporting, path = once(functools.partial(export.export_recovery, folder, operator))
                loaded = tf.saved_model.load(str(path))
                request = tf.constant(wire.measurements(y, operator)[0])
                served = functools.partial(loaded.signatures["serving_default"], y=request)
                warm = seconds(python, served, repeats=7 if side == 32 else 1)
            row(name, side, f"{first:.1f}", f"{exporting:.1f}", *(f"{1000 * t:.0f}" for t in warm))


def methods():
    """Warm milliseconds for coded diffraction with the shipped weights"""
    names = ("vamp", "amp", "admm", "ldamp", "ldit")
    header("side", *names)
    for side in (32, 128, 512):
        operator = random_operator("cdp", (side, side), RATE)
        y = simulate(operator, scene(operator))
        jobs = [functools.partial(ldamp_tf.recover, y, operator, name) for name in names]
        row(side, *(f"{1000 * t:.0f}" for t in seconds(*jobs, repeats=5 if side < 512 else 1)))


def frames():
    """Seconds for a cold `ldamp-recover` of frames of 32², each with its verdict"""
    counts = (1, 1000)
    header("operator", *counts)
    for kind in ("cdp", "block", "fourier", "hadamard", "gaussian"):
        operator, cells = random_operator(kind, (32, 32), RATE), []
        y = np.stack([simulate(operator, image) for image in images("bsd/val", 32).values()])
        with tempfile.TemporaryDirectory() as folder:
            file, output = Path(folder, "y.npz"), Path(folder, "x.npy")
            for count in counts:
                ldamp_tf.save_measurements(file, y[np.arange(count) % len(y)], operator)
                job = functools.partial(common.command, "ldamp-recover", file, output=output)
                cells.append(f"{once(job)[0]:.1f}")
        row(kind, *cells)


def trainers():
    """Default flags: seconds for a run of one step, and milliseconds for each further step"""
    header("trainer", "start", "step")
    photographs = {"data": data("bsd/train")}
    tuning = {"scheme": "end_to_end", "init": "shipped", **photographs}
    for name, binary, steps, options in [
        ("denoiser", "ldamp-train", 100, photographs),
        ("SURE", "ldamp-train", 50, {"loss": "sure", "data_sigma": 5, **photographs}),
        ("layerwise", "ldamp-train", 100, {"scheme": "layerwise", **photographs}),
        ("end to end, coded diffraction", "ldamp-train", 12, {"operator": "cdp", **tuning}),
        ("AS-ISTA", "asista-train", 1000, {"lam": 1, "solver": "asista"}),
        ("searched", "asista-train", 1000, {"lam": 1}),
    ]:
        spent = []
        for count in (1, steps + 1):
            shutil.rmtree(common.runs("timed"), ignore_errors=True)
            job = functools.partial(common.train, binary, "timed", steps=count, **options)
            spent.append(once(job)[0])
        row(name, f"{spent[0]:.0f}", f"{1000 * (spent[1] - spent[0]) / steps:.0f}")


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
            cells.append(f"{once(job)[0]:.1f}")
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
    common.main(instruments, methods, frames, trainers, sparse, files)
