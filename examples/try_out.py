"""What the two examples of extension share: a short training, scores and an export."""

import tempfile
from pathlib import Path

import numpy as np

import export
import ldamp_tf
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.files import collections
from ldamp_tf.operators import simulate
from trainers import ldamp
from trainers.recipe import Recipe

SIDE, LAYERS = 32, 2


def try_out(operator, model):
    files = collections.name_pictures()
    unseen = collections.read_pictures({"camera": files.pop("camera")}, SIDE)["camera"]
    y = simulate(operator, unseen)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "photos").mkdir()
        for name, photo in collections.read_pictures(files, 2 * SIDE).items():
            np.save(folder / "photos" / name, photo)
        model.save(folder / "start.keras")
        settings = {"init": f"{folder}/start.keras", "iterations": LAYERS, "batch_size": 4}
        recipe = Recipe(f"{folder}/photos", "end_to_end", steps=40, **settings)
        trained = ldamp.train(recipe, folder / "run", operator)
        for name, own in {"before": model, "after": trained}.items():
            image = ldamp_tf.recover(y, operator, model=own, iterations=LAYERS)
            print(f"{name}: {psnr(image, unseen):.2f} dB")
        version = export.export_recovery(folder / "served", operator, model=trained)
        print(f"exported as version {version.name}")
