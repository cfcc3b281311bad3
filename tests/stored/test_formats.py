"""What users stored with a release opens whole, and what a later one stores is refused by name."""

import copy
import json
import shutil
import zipfile

import keras
import numpy as np
import pytest

import asista_tf
import ldamp_tf
from ldamp_tf import InputError
from ldamp_tf.denoisers import Ensemble, GatedUNet, UNet
from ldamp_tf.iterations import VAMP
from ldamp_tf.operators import simulate
from trainers.engine.workdir import Workdir
from trainers.ldamp import FIRST_MODEL, train
from trainers.recipe import Recipe


@pytest.fixture(scope="module")
def expected(stored):
    return dict(np.load(stored / "expected.npz"))


@pytest.mark.parametrize(
    "name", ["matrix", "cdp", "fourier", "multicoil", "block", "hadamard", "colour"]
)
def test_a_measurement_file_still_measures_its_image(name, stored, expected):
    y, operator = ldamp_tf.load_measurements(stored / f"{name}.npz")
    image = np.stack([expected["image"]] * 3, -1) if name == "colour" else expected["image"]
    np.testing.assert_allclose(simulate(operator, image), y, atol=1e-5 * np.abs(y).max())


def test_models_still_give_their_answers(stored, expected):
    noisy, sigma = expected["image"][None, ..., None], np.float32([0.1])
    answers = {
        "denoiser": ldamp_tf.load_model(stored / "denoiser.keras")(noisy, sigma),
        "network": ldamp_tf.load_model(stored / "network.keras").layer(1).denoiser(noisy, sigma),
        "sparse": asista_tf.load_model(stored / "sparse.keras")(expected["y"]),
    }
    for name, answer in answers.items():
        np.testing.assert_allclose(answer, expected[name], atol=1e-4, err_msg=name)


@pytest.mark.parametrize("name", ["bound", "bound-channels", "bound-colour", "bound-coils"])
def test_a_bound_model_still_gives_its_answer(name, stored):
    answers = np.load(stored / "bound.npz")
    found = keras.saving.load_model(stored / f"{name}.keras")(answers[f"{name}.y"])
    np.testing.assert_allclose(found, answers[name], atol=1e-3)


def test_a_checkpoint_still_resumes(stored, expected, run, tmp_path):
    shutil.copytree(stored / "run", tmp_path / "run")
    (tmp_path / "photos").mkdir()
    np.save(tmp_path / "photos" / "camera", expected["image"])
    settings = json.loads((stored / "run" / "settings.json").read_text())
    settings["data"] = str((tmp_path / "photos").resolve())
    (tmp_path / "run" / "settings.json").write_text(json.dumps(settings))
    result = run(
        "ldamp-train --workdir=run --data=photos --scheme=layerwise --method=ldamp --iterations=2 "
        "--denoiser=dncnn --depth=3 --width=4 --patch=16 --batch_size=4 --steps=10"
    )
    assert "Resuming run at step 8" in result.stderr
    resumed, before = (ldamp_tf.load_model(p) for p in (tmp_path / "run", stored / "network.keras"))
    np.testing.assert_equal(resumed.layer(0).get_weights(), before.layer(0).get_weights())


@pytest.fixture
def recipe(expected, tmp_path):
    (tmp_path / "photos").mkdir()
    np.save(tmp_path / "photos" / "camera", expected["image"])
    return Recipe(str(tmp_path / "photos"), patch=16, batch_size=2, steps=1)


@pytest.mark.parametrize(
    ("init", "denoiser", "make"),
    [
        ("shipped", "unet", UNet),
        ("large", "large", lambda: Ensemble(GatedUNet((64, 96, 160), (2, 3, 5), (48, 96, 160)))),
    ],
)
def test_a_run_from_weights_that_were_once_shipped_resumes(init, denoiser, make, recipe, tmp_path):
    make().save(start := tmp_path / "start.keras")
    before = ldamp_tf.load_model(train(copy.replace(recipe, init=str(start)), tmp_path / "run"))
    (tmp_path / "run" / FIRST_MODEL).unlink()
    settings = tmp_path / "run" / "settings.json"
    written = {**json.loads(settings.read_text()), "init": init, "denoiser": denoiser}
    settings.write_text(json.dumps(written))
    after = ldamp_tf.load_model(train(copy.replace(recipe, init=init), tmp_path / "run"))
    np.testing.assert_equal(after.get_weights(), before.get_weights())


def test_a_run_keeps_the_layers_that_it_began_with(recipe, tmp_path, monkeypatch):
    small = {"denoiser": "dncnn", "depth": 2, "width": 2}
    recipe = copy.replace(recipe, scheme="layerwise", operator="cdp", **small)
    for default, holds_first in ((2, False), (1, True), (1, True)):
        monkeypatch.setattr(VAMP, "default_depth", default)
        network = ldamp_tf.load_model(train(recipe, tmp_path / "run"))
        assert network.depth == len(network.iterations) == 2
        if not holds_first:
            (tmp_path / "run" / FIRST_MODEL).unlink()


def test_an_ensemble_still_gives_its_answer(stored, expected):
    model, noisy = (
        ldamp_tf.load_model(stored / "ensemble.keras"),
        expected["image"][None, ..., None],
    )
    answer = np.load(stored / "ensemble.npy")
    np.testing.assert_allclose(model(noisy, np.float32([0.1])), answer, atol=1e-4)


def test_gated_models_still_give_their_answers(stored, expected):
    pair, answers = ldamp_tf.load_model(stored / "pair.keras"), np.load(stored / "pair.npy")
    noisy = expected["image"][None, ..., None]
    for is_white, answer in zip((True, False), answers, strict=True):
        assert pair.specialist(is_white).expects_white_noise == is_white
        np.testing.assert_allclose(pair.specialist(is_white)(noisy, 0.1 + noisy), answer, atol=1e-4)


def test_a_newer_format_is_refused_by_name(stored, tmp_path):
    np.savez(tmp_path / "m.npz", **{**np.load(stored / "cdp.npz"), "format": 3})
    np.savez(tmp_path / "checkpoint.npz", header=json.dumps({"format": 2}))
    with zipfile.ZipFile(tmp_path / "new.keras", "w") as archive:
        archive.writestr("config.json", json.dumps({"config": {"format": 3}}))
    for name, load in {
        "m.npz": ldamp_tf.load_measurements,
        "new.keras": ldamp_tf.load_model,
        "checkpoint.npz": lambda path: Workdir(path.parent).load(),
    }.items():
        with pytest.raises(InputError, match=f"{name} has format [23].*upgrade"):
            load(tmp_path / name)
