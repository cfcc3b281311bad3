"""The SavedModel against the Python call, both in float32."""

import functools
import tempfile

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


def compare(name, version, python, y, encode, batches):
    loaded = tf.saved_model.load(str(version))
    size = sum(file.stat().st_size for file in version.rglob("*") if file.is_file())
    for batch in batches:
        rows = y[np.arange(batch) % len(y)]
        served, direct = seconds(
            functools.partial(loaded.signatures["serving_default"], y=tf.constant(encode(rows))),
            functools.partial(python, rows),
            repeats=15 if batch == 1 else 5,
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
    """Images of 128² at rate 0.25, and the slides' problem at λ = 1"""
    header("model", "MB", "batch", "ms", "items a second", "time over Python's")
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("cdp", "gaussian", "block", "fourier"):
            operator = random_operator(kind, (128, 128), 0.25)
            y = np.stack([simulate(operator, image) for image in images("paper7", 128).values()])
            python = functools.partial(ldamp_tf.recover, operator=operator, precision="float32")
            version = export.export_recovery(folder, operator)
            compare(
                kind,
                version,
                python,
                y,
                lambda y, own=operator: wire.measurements(y, own)[0],
                (1, 8, 32),
            )
        model = common.train("asista-train", "searched-1", lam=1, steps=4000, depth=18)
        matrix = synthetic.slides_matrix()
        python = functools.partial(asista_tf.solve, A=matrix, lam=1, model=model)
        y = synthetic.sample(matrix, 4096, 1)[1]
        compare(
            "sparse", export.export_sparse(folder, model), python, y, wire.encode, (1, 256, 4096)
        )


if __name__ == "__main__":
    common.main(latency)
