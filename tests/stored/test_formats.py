"""What users stored with a release opens whole, and what a later one stores is refused by name."""

import dataclasses
import json
import shutil
import zipfile

import keras
import numpy as np
import pytest

import asista_tf
import ldamp_tf
from ldamp_tf import InputError
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.denoisers import Ensemble, UNet
from ldamp_tf.iterations import VAMP
from ldamp_tf.operators import simulate
from trainers.engine.workdir import Workdir
from trainers.ldamp import train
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
    y = np.load(stored / "cdp.npz")["y"].view(np.float32).reshape(1, -1, 2)
    image = keras.saving.load_model(stored / "bound.keras")(y)[0, ..., 0]
    assert psnr(image, expected["image"]) > 22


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


@pytest.mark.parametrize("init", [None, "shipped"])
def test_a_run_on_the_first_default_denoiser_resumes_with_it(init, expected, tmp_path):
    (tmp_path / "photos").mkdir()
    np.save(tmp_path / "photos" / "camera", expected["image"])
    recipe = Recipe(str(tmp_path / "photos"), denoiser="unet", patch=16, batch_size=2, steps=1)
    before = ldamp_tf.load_model(train(recipe, tmp_path / "run"))
    # Version 0.1 wrote "unet" whenever the flag was not given, also beside --init.
    settings = tmp_path / "run" / "settings.json"
    settings.write_text(json.dumps({**json.loads(settings.read_text()), "init": init}))
    recipe = dataclasses.replace(recipe, denoiser=None, init=init)
    after = ldamp_tf.load_model(train(recipe, tmp_path / "run"))
    assert type(after) is UNet
    np.testing.assert_equal(after.get_weights(), before.get_weights())


def test_a_run_keeps_the_layers_that_it_began_with(expected, tmp_path, monkeypatch):
    (tmp_path / "photos").mkdir()
    np.save(tmp_path / "photos" / "camera", expected["image"])
    small = {"denoiser": "dncnn", "depth": 2, "width": 2, "patch": 16, "batch_size": 2, "steps": 1}
    recipe = Recipe(str(tmp_path / "photos"), "layerwise", operator="cdp", **small)
    for default in (2, 1):
        monkeypatch.setattr(VAMP, "default_depth", default)
        network = ldamp_tf.load_model(train(recipe, tmp_path / "run"))
        assert network.depth == len(network.iterations) == 2


def test_a_run_on_the_first_large_model_resumes_with_it(expected, tmp_path):
    (tmp_path / "photos").mkdir()
    np.save(tmp_path / "photos" / "camera", expected["image"])
    Ensemble(ldamp_tf.load_model().white).save(start := tmp_path / "start.keras")
    recipe = Recipe(str(tmp_path / "photos"), init=str(start), patch=16, batch_size=2, steps=1)
    before = ldamp_tf.load_model(train(recipe, tmp_path / "run"))
    settings = tmp_path / "run" / "settings.json"
    settings.write_text(json.dumps({**json.loads(settings.read_text()), "init": "large"}))
    after = ldamp_tf.load_model(train(dataclasses.replace(recipe, init="large"), tmp_path / "run"))
    np.testing.assert_equal(after.get_weights(), before.get_weights())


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
    np.savez(tmp_path / "m.npz", **{**np.load(stored / "cdp.npz"), "format": 2})
    np.savez(tmp_path / "checkpoint.npz", header=json.dumps({"format": 2}))
    with zipfile.ZipFile(tmp_path / "new.keras", "w") as archive:
        archive.writestr("config.json", json.dumps({"config": {"format": 2}}))
    for name, load in {
        "m.npz": ldamp_tf.load_measurements,
        "new.keras": ldamp_tf.load_model,
        "checkpoint.npz": lambda path: Workdir(path.parent).load(),
    }.items():
        with pytest.raises(InputError, match=f"{name} has format 2.*upgrade"):
            load(tmp_path / name)
