"""Every command, on damaged files and in hostile places. ABUSE_ROUNDS asks for more damage."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import forked
import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

import asista_tf
import ldamp_tf
from ldamp_tf import operators
from ldamp_tf.core import limits
from ldamp_tf.core.cache import Latest
from ldamp_tf.inference import compiled

ROUNDS = int(os.environ.get("ABUSE_ROUNDS", 1))
QUICK = "--model=denoiser.keras --iterations=1"
# The files that a command reads stand in braces. All that it writes starts with "out".
COMMANDS = [
    "ldamp-measure {photo.png} --output=out.npz",
    "ldamp-measure {photo.tif} --output=out.npz",
    f"ldamp-recover {{cdp.npz}} {QUICK} --output=out.npy",
    f"ldamp-recover {{block.npz}} {QUICK} --output=out.npy",
    "ldamp-recover cdp.npz --model={denoiser.keras} --iterations=1 --output=out.npy",
    f"ldamp-recover {{y.csv}} --matrix={{A.mat}} --shape=4x5 {QUICK} --output=out.npy",
    f"ldamp-recover {{kspace.npy}} --mask={{mask.h5}} {QUICK} --output=out.npy",
    f"ldamp-evaluate {{photo.png}} --size=16 --rates=0.3,0.5,0.7 {QUICK} --json=out.json",
    f"ldamp-export --measurements={{fourier.npz}} {QUICK} --output=out",
    "ldamp-train --data={photo.png} --init=denoiser.keras --patch=8 --steps=1 --workdir=out",
    "asista-solve {Y.npy} --matrix={A.mat} --lam=1 --model={sparse.keras} --output=out.npy",
    "asista-train --matrix={A.mat} --measurements={Y.npy} --depth=1 --steps=1 --workdir=out",
]
WRITERS = [COMMANDS[index].replace("{", "").replace("}", "") for index in (0, 2, 7, 8, 9, 10)]


@pytest.fixture
def folder(tmp_path, stored, rng):
    folder = tmp_path / "mes données à l'été"
    shutil.copytree(stored, folder)
    matrix, photo = asista_tf.load_model(stored / "sparse.keras").matrix(), rng.random((16, 16))
    Image.fromarray(np.uint8(255 * photo)).save(folder / "photo.png")
    tifffile.imwrite(folder / "photo.tif", photo)
    scipy.io.savemat(folder / "A.mat", {"A": matrix})
    np.savetxt(folder / "y.csv", matrix @ rng.random(20))
    np.save(folder / "Y.npy", rng.random((30, 20)) @ matrix.T)
    np.save(folder / "kspace.npy", np.fft.fft2(photo))
    with h5py.File(folder / "mask.h5", "w") as file:
        file["mask"] = photo > 0.3
    return folder


def damages(content, others, rng):
    yield "cut", content[: rng.integers(len(content))]
    yield "another kind", others[rng.integers(len(others))].read_bytes()
    for name, value in {"garbled": rng.bytes(4), "huge": b"\xff\xff\xff\x7f"}.items():
        at = rng.integers(min(len(content), 400))
        yield f"{name} at {at}", content[:at] + value + content[at + 4 :]


def assert_clean_end(result, folder, context=""):
    """Success, or a short message and nothing left behind that looks like a result."""
    context = f"{context}\n{result.stderr}"
    assert result.status in (0, 1, 3, 130) and "Traceback" not in result.stderr, context
    assert not list(folder.rglob(".partial-*")), context
    results = [*folder.glob("out.*"), *folder.glob("out/model.keras"), *folder.glob("out/1")]
    assert bool(results) == (result.status in (0, 3)), context
    assert result.status != 1 or result.stderr.splitlines()[-1].startswith("error: "), context
    if (folder / "out.npy").exists():
        assert np.isfinite(np.load(folder / "out.npy")).all(), context
    shutil.rmtree(folder / "out", ignore_errors=True)
    for file in folder.glob("out.*"):
        file.unlink()


@pytest.mark.parametrize("index", range(len(COMMANDS)))
def test_damaged_files(index, folder):
    rng, line = np.random.default_rng(index), COMMANDS[index]
    others = sorted(folder.glob("*.*"))
    names = [part.split("}")[0] for part in line.split("{")[1:]]
    for name in names * ROUNDS:
        content = (folder / name).read_bytes()
        kinds = list(damages(content, others, rng))
        for kind, damaged in kinds if ROUNDS > 1 or "out.np" in line else kinds[:1]:
            (folder / name).write_bytes(damaged)
            result = forked.run(line.replace("{", "").replace("}", ""), folder)
            assert_clean_end(result, folder, f"{name}, {kind}")
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("line", WRITERS, ids=lambda line: line.split()[0])
@pytest.mark.parametrize("trouble", [forked.fill_disk, forked.interrupt_writes])
def test_a_write_that_fails_leaves_nothing(line, trouble, folder):
    result = forked.run(line, folder, trouble)
    assert result.status != 0
    assert_clean_end(result, folder)


@pytest.mark.exhaustive
@pytest.mark.parametrize("line", [WRITERS[0], f"{WRITERS[3]} --noverdict"], ids=["file", "export"])
def test_the_next_write_clears_what_a_killed_one_left(line, folder):
    assert forked.run(line, folder, forked.kill_writes).status == -signal.SIGKILL
    assert list(folder.rglob(".partial-*"))
    assert_clean_end(forked.run(line, folder), folder)


def test_a_read_only_folder_is_named_before_any_work(folder):
    folder.chmod(0o555)
    result = forked.run(WRITERS[1], folder, forked.lose_privileges)
    assert "read-only" in result.stderr
    assert_clean_end(result, folder)


def test_a_full_disk_keeps_the_old_result(folder):
    (folder / "out.npz").write_text("precious")
    assert forked.run(WRITERS[0], folder, forked.fill_disk).status == 1
    assert (folder / "out.npz").read_text() == "precious"


def test_threads_with_changing_sizes_share_a_bounded_cache(stored, photo, traced, monkeypatch):
    monkeypatch.setattr(compiled, "_graphs", Latest(2))

    def recover(side, precision="float32"):
        operator = operators.random_operator("cdp", (side, side), 0.5)
        y = operators.simulate(operator, photo(size=side))
        model = stored / "denoiser.keras"
        return ldamp_tf.recover(y, operator, "vamp", model, 2, precision=precision)

    with ThreadPoolExecutor(4) as pool:
        images = list(pool.map(recover, [9, 10, 9, 11], ["float32", "bfloat16"] * 2))
    assert len(compiled._graphs._values) == 2
    np.testing.assert_allclose(images[0], recover(9), atol=1e-6)
    np.testing.assert_array_equal(images[0], images[2])


def test_an_image_beyond_memory_is_refused_before_it_is_traced(monkeypatch):
    monkeypatch.setattr(limits, "BYTES_PER_PIXEL", 2**50)
    with pytest.raises(ldamp_tf.InputError, match="memory"):
        ldamp_tf.recover(np.ones(16, complex), operators.random_operator("cdp", (8, 8), 0.25))
