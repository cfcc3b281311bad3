import json
import re
import subprocess
import sys

import forked
import numpy as np
import pytest
import scipy.io
from PIL import Image

import ldamp_tf
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.cli import shared_flags
from ldamp_tf.inference import methods
from ldamp_tf.operators import registry
from trainers.engine.workdir import Workdir


@pytest.mark.parametrize("name", forked.BINARIES)
def test_help_shows_an_example_and_loads_no_tensorflow(name, binary):
    command = [sys.executable, "-X", "importtime", binary(name), "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"  {name} " in result.stdout and "Flags:\n  --" in result.stdout
    assert "tensorflow" not in result.stderr


def test_flags_offer_what_the_library_has():
    assert set(shared_flags.METHODS) == {"auto", *methods.METHODS}
    assert set(shared_flags.OPERATORS) == set(registry.SIMULATED)


def test_from_photograph_to_measurements_and_back(run, binary, tmp_path, photo):
    image = np.uint8(photo("coffee", 70, colour=True)[:45] * 255)
    Image.fromarray(image).save(tmp_path / "in.png")
    measured = run("ldamp-measure in.png --operator=cdp --rate=0.25 --output=m.npz")
    flags = ["--output=x.png", "--reference=in.png", "--uncertainty=u.npy"]
    recovered = subprocess.run(
        [binary("ldamp-recover"), "m.npz", *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert measured.stderr == recovered.stderr == ""
    found = psnr(np.asarray(Image.open(tmp_path / "x.png")) / 255, image / 255)
    assert found > 32
    assert float(re.search(r": PSNR (\S+)", recovered.stdout)[1]) == pytest.approx(found, abs=0.2)
    assert "trustworthy" in recovered.stdout
    assert np.load(tmp_path / "u.npy").shape == image.shape


def test_a_labs_matlab_file_comes_back_in_its_own_units(run, tmp_path, photo, rng):
    image, matrix = photo(size=48)[:, :40], rng.integers(2, size=(700, 48 * 40), dtype=np.uint8)
    counts = np.uint32(np.round(matrix @ image.ravel("F") * 3000))
    scipy.io.savemat(tmp_path / "lab.mat", {"patterns": matrix.T, "counts": counts})
    run(
        "ldamp-recover lab.mat --matrix=lab.mat --shape=48x40 --order=F --output=x.npy "
        "--save_measurements=m.npz"
    )
    result = np.load(tmp_path / "x.npy")
    assert psnr(result / 3000, image) > 26
    np.testing.assert_allclose(
        ldamp_tf.recover(*ldamp_tf.load_measurements(tmp_path / "m.npz")), result, atol=30
    )
    refused = run(
        "ldamp-recover lab.mat --matrix=lab.mat --shape=48x40 --strict --output=no.npy", 1
    )
    assert "--order" in refused.stderr and not (tmp_path / "no.npy").exists()


def test_evaluate_writes_records_and_figures(run, tmp_path):
    result = run(
        "ldamp-evaluate --size=32 --rates=0.3 --method=auto,ldit --iterations=3 "
        "--json=r.json --figure=r.png --state_evolution=s.png"
    )
    records = json.loads((tmp_path / "r.json").read_text())
    assert len(records) == 10
    assert list(records[0]) == ["image", "operator", "rate", "method", "psnr", "ssim", "seconds"]
    assert f"{records[0]['psnr']:.2f}" in result.stdout and result.stderr == ""
    assert all(np.ptp(Image.open(tmp_path / name)) > 0 for name in ("r.png", "s.png"))


def test_blocks_that_overhang_report_their_true_rate(photo, stored):
    model = stored / "denoiser.keras"
    (trial,) = ldamp_tf.evaluate({"": photo(size=40)}, "block", [0.25], ["ldit"], model, 1)
    assert trial.rate == 4 * 272 / 40**2


def test_a_users_own_settings_are_not_overwritten(tmp_path):
    (tmp_path / "settings.json").write_text('{"steps": 3}')
    with pytest.raises(ldamp_tf.InputError, match="overwritten"):
        Workdir(tmp_path).claim({"steps": 1, "rate": 0.1, "data": "photos"}).__enter__()
    assert (tmp_path / "settings.json").read_text() == '{"steps": 3}'


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ldamp-recover gone.npz --output=x.png", "gone.npz does not exist"),
        ("ldamp-recover cut.npz --output=x.png", "truncated"),
        ("ldamp-recover nan.npz --output=x.png", "NaN"),
        ("ldamp-recover short.npz --output=x.png", "y has shape (3,)"),
        ("ldamp-recover good.npz --output=x.doc", ".png"),
        ("ldamp-recover good.npz --output=nowhere/x.png", "nowhere"),
        ("ldamp-recover good.npz", "--output"),
        ("ldamp-recover good.npz --output=big.png --reference=big.png", "overwritten"),
        ("ldamp-recover good.npz --output=x.png --metod=ldamp", "metod"),
        ("ldamp-evaluate --model=good.npz --json=good.npz", "overwritten"),
        ("ldamp-evaluate --model=. --json=good.npz", "overwritten"),
        ("ldamp-recover good.npz --output=x.png --block=3", "--block needs --matrix"),
        ("ldamp-measure big.png --rate=0 --output=m.npz", "rate is 0"),
        ("ldamp-measure big.png --operator=gaussian --output=m.npz", "GiB"),
        ("ldamp-evaluate --rates=0.1,1.2 --json=r.json", "rate is 1.2"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(line, words, run, tmp_path):
    fields = {"format": 1, "operator": "matrix", "shape": (2, 2), "matrix": np.eye(2, 4)}
    for name, y in {"good": [1, 2], "nan": [1, np.nan], "short": [1, 2, 3]}.items():
        np.savez(tmp_path / name, y=y, **fields)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:300])
    Image.new("L", (2000, 2000)).save(tmp_path / "big.png")
    before = set(tmp_path.iterdir())
    result = run(line, status=1)
    assert words in result.stderr and result.stderr.count("\n") == 1
    assert set(tmp_path.iterdir()) == before
