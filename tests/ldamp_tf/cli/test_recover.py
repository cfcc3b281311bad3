import subprocess
import threading
import time

import numpy as np
import pytest
from PIL import Image

from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.cli import watching

FLAGS = "--hadamard=coarse_to_fine --shape=16x16 --iterations=3"


@pytest.fixture
def scenes(tmp_path, photo):
    (tmp_path / "in").mkdir()
    operator = ops.random_operator("hadamard", (16, 16), 0.6)
    scenes = {name: photo(name, 16) for name in ("camera", "coffee")}
    for name, scene in scenes.items():
        np.savetxt(tmp_path / "in" / f"{name}.csv", ops.simulate(operator, scene))
    (tmp_path / "in" / "broken.csv").write_text("no numbers")
    return scenes


def test_one_bad_file_among_many_spoils_only_itself(run, tmp_path, scenes):
    files = "in/camera.csv in/broken.csv in/coffee.csv"
    result = run(f"ldamp-recover {files} {FLAGS} --output={{name}}.npy --figure={{name}}.png", 1)
    assert "broken.csv" in result.stderr and "1 of 3" in result.stderr
    for name, scene in scenes.items():
        assert psnr(np.load(tmp_path / f"{name}.npy"), scene) > 24
        assert np.ptp(Image.open(tmp_path / f"{name}.png")) > 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("in/camera.csv in/coffee.csv --output=x.png", "{name}"),
        ("in/camera.csv camera.csv --output={name}.png", "twice"),
        ("--watch=in --output=in/{name}.npy", "elsewhere"),
    ],
)
def test_results_never_replace_each_other(line, words, run, scenes):
    assert words in run(f"ldamp-recover {line} {FLAGS}", 1).stderr


def test_a_figure_needs_no_other_output(run, tmp_path, scenes):
    run(f"ldamp-recover in/camera.csv {FLAGS} --save_measurements=m.npz --figure=f.png")
    assert np.ptp(Image.open(tmp_path / "f.png")) > 0


def test_watching_recovers_what_is_there_and_what_comes(binary, tmp_path, scenes):
    (tmp_path / "in" / "coffee.csv").rename(tmp_path / "later.csv")
    line = [binary("ldamp-recover"), "--watch=in", "--output={name}.npy", *FLAGS.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["timeout", "90", *line], cwd=tmp_path, **pipes) as watcher:
        assert watcher.stdout.readline().startswith("camera.npy")
        (tmp_path / "later.csv").rename(tmp_path / "in" / "coffee.csv")
        assert watcher.stdout.readline().startswith("coffee.npy")
        watcher.terminate()
        assert "broken.csv" in watcher.stderr.read()
    assert psnr(np.load(tmp_path / "coffee.npy"), scenes["coffee"]) > 24


def test_a_watched_file_is_taken_only_once_it_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "PAUSE", 0.01)

    def write():
        with (tmp_path / "scan.csv").open("w") as file:
            for _ in range(10):
                print(1, file=file, flush=True)
                time.sleep(0.03)

    (tmp_path / ".hidden").write_text("1")
    threading.Thread(target=write).start()
    assert next(watching.finished_files(tmp_path)).read_text() == "1\n" * 10
