"""The SavedModel against the Python call, both in float32; its memory; and the client's start."""

import functools
import resource
import socket
import subprocess
import tempfile
from pathlib import Path

import common
import numpy as np
import tensorflow as tf
from common import header, images, row, seconds

import asista_tf
import export
import ldamp_tf
from asista_tf import synthetic
from export import wire
from ldamp_tf.operators import random_operator, simulate

GB = 2**30 / 1e9  # In a GiB.


def compare(name, version, python, y, encode, batches):
    loaded = tf.saved_model.load(str(version))
    size = sum(file.stat().st_size for file in version.rglob("*") if file.is_file())
    for batch in batches:
        rows = y[np.arange(batch) % len(y)]
        served, direct = seconds(
            functools.partial(loaded.signatures["serving_default"], y=tf.constant(encode(rows))),
            functools.partial(python, rows),
            repeats=7 if batch == 1 else 3,
        )
        row(
            name,
            f"{size / 1e6:.1f}",
            batch,
            f"{1000 * served:.1f}",
            f"{batch / served:.0f}",
            served / direct,
        )


def latency():
    """Images of 128² at rate 0.25 with their verdict, and the slides' problem at λ = 1"""
    header("model", "MB", "batch", "ms", "items a second", "time over Python's")
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("cdp", "fourier"):
            operator = random_operator(kind, (128, 128), 0.25)
            y = np.stack([simulate(operator, image) for image in images("paper7", 128).values()])
            python = functools.partial(ldamp_tf.examine, operator=operator, precision="float32")
            version = export.export_recovery(folder, operator)
            compare(
                kind,
                version,
                python,
                y,
                lambda y, own=operator: wire.measurements(y, own)[0],
                (1, 8),
            )
        model = common.train(
            "asista-train", "short-searched-1", lam=1, steps=800, depth=14, solver="searched"
        )
        matrix = synthetic.slides_matrix()
        python = functools.partial(asista_tf.solve, A=matrix, lam=1, model=model)
        y = synthetic.sample(matrix, 4096, 1)[1]
        compare(
            "sparse", export.export_sparse(folder, model), python, y, wire.encode, (1, 256, 4096)
        )


def peak_of(version, y):
    np.save(request := Path(version).parent / "y.npy", y)
    return common.peak_gib(
        "import numpy, tensorflow\n"
        f"model = tensorflow.saved_model.load({str(version)!r})\n"
        f"assert numpy.all(model.serve(numpy.load({str(request)!r}))['valid'])"
    )


def memory():
    """Peak GB of a process that loads an export and answers one request, TensorFlow included"""
    header("request", "GB")
    with tempfile.TemporaryDirectory() as folder:
        matrix = np.random.default_rng(0).standard_normal((250, 500)) / 250**0.5
        model = asista_tf.SparseModel(asista_tf.ADMM(10), asista_tf.factorise(matrix), 0.1)
        y = wire.encode(synthetic.sample(matrix, 4096, 1)[1])
        row("4,096 rows of 250×500", peak_of(export.export_sparse(folder, model), y) * GB)

        # Layers run in a loop, so two need the memory of all.
        operator, photos = random_operator("cdp", (1024, 1024), 0.25), images("paper7", 1024)
        y = np.stack([simulate(operator, image) for image in photos.values()])
        y = wire.measurements(y[np.arange(32) % len(y)], operator)[0]
        version = export.export_recovery(folder, operator, iterations=2)
        row("32 frames of 1024²", peak_of(version, y) * GB)


def client():
    """Processor seconds of `ldamp-client`, up to its report that nothing listens"""
    header("protocol", "seconds")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        operator = random_operator("cdp", (64, 64), 0.25)
        ldamp_tf.save_measurements(f"{folder}/m.npz", simulate(operator, np.eye(64)), operator)
        for scheme in ("http", "grpc"):
            server = f"--server={scheme}://127.0.0.1:{unused.getsockname()[1]}"
            line = [common.binary("ldamp-client"), "m.npz", server, "--output=x.png"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            assert (
                "127.0.0.1"
                in subprocess.run(line, cwd=folder, capture_output=True, text=True).stderr
            )
            row(scheme, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


if __name__ == "__main__":
    common.main(latency, memory, client)
