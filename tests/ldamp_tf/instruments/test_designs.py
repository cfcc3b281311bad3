import io
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio as psnr

import ldamp_tf
from ldamp_tf import InputError, Instrument
from ldamp_tf.core.errors import InputNote
from ldamp_tf.files import designs
from ldamp_tf.instruments.designed_patterns import as_shown
from ldamp_tf.linalg import hadamard_matrices
from ldamp_tf.operators import Designed, check_adjoint, random_operator, simulate


def stack_of(design, readings="signed"):
    return np.concatenate([*as_shown(design, readings)])


@pytest.mark.parametrize(("least", "order"), [(1, 1), (3, 4), (9, 12), (37, 40), (144, 144)])
def test_hadamard_matrices_of_other_orders(least, order):
    matrix = hadamard_matrices.at_least(least).astype(int)
    np.testing.assert_array_equal(matrix @ matrix.T, order * np.eye(order))
    assert (matrix[0] == 1).all()


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("shape", "rate"), [((24, 32), 0.2), ((13, 21), 0.5), ((16, 16), 1), ((2, 3), 0.01)]
)
def test_the_stack_is_the_operator(shape, rate, binary, rng):
    design, scene = Designed.best(shape, rate, binary), rng.random(shape)
    stack = stack_of(design)
    assert stack.shape == (max(round(rate * scene.size), 1), *shape)
    np.testing.assert_allclose(simulate(design, scene), (stack * scene).sum((1, 2)), atol=1e-3)
    np.testing.assert_allclose(stack[0], 1, atol=1e-5)
    assert check_adjoint(design) < 1e-4
    assert not binary or np.isin(stack, (-1, 1)).all()
    if not binary or shape[0] % 8 == 0:
        rows = stack.reshape(len(stack), -1).astype(float)
        np.testing.assert_allclose(rows @ rows.T / scene.size, np.eye(len(rows)), atol=1e-4)


def test_noise_moves_the_budget_to_coarse_patterns():
    stacks = [stack_of(Designed.best((32, 32), 0.2, snr_db=db)) for db in (None, 10)]
    quiet, noisy = (np.mean(np.diff(stack) ** 2) for stack in stacks)
    assert noisy < 0.8 * quiet


def test_from_the_command_through_mirrors_to_a_better_picture(run, tmp_path, photo):
    run("ldamp-design --shape=48x48 --rate=0.2 --binary --output=d.npz --stack=p.tif")
    scene, stack = photo(size=48), tifffile.imread(tmp_path / "p.tif")
    assert stack.dtype == bool and stack.shape == (461, 48, 48)
    with pytest.warns(InputNote, match="binary"):
        problem = Instrument(design=tmp_path / "d.npz").interpret((stack * scene).sum((1, 2)))
    ldamp_tf.save_measurements(tmp_path / "m.npz", *problem)
    found = ldamp_tf.recover(*ldamp_tf.load_measurements(tmp_path / "m.npz"))
    plain = random_operator("hadamard", (48, 48), 0.2)
    assert psnr(scene, found) > psnr(scene, ldamp_tf.recover(simulate(plain, scene), plain)) + 1


@pytest.mark.parametrize("binary", [False, True])
def test_pairs_and_files(binary, tmp_path, rng):
    design, scene = Designed.best((16, 16), 0.3, binary), rng.random((16, 16))
    designs.write_design(tmp_path / "d.npz", (16, 16), design.stored_arrays())
    designs.write_stack(tmp_path / "p.npy", as_shown(design, "differential"), 154)
    stack, camera = np.load(tmp_path / "p.npy"), Instrument(design=tmp_path / "d.npz")
    assert stack.min() == 0
    with pytest.warns(InputNote, match="differential"):
        y, _ = camera.interpret((stack * scene).sum((1, 2)))
    np.testing.assert_allclose(y, simulate(design, scene), atol=1e-3)
    with pytest.raises(InputError, match=r"gives \(77,\)"):
        camera.interpret(y[1:])
    with pytest.raises(InputError, match="not the output of ldamp-design"):
        Instrument(design=tmp_path / "p.npy").interpret(y)
    if binary:
        designs.write_stack(tmp_path / "p.zip", as_shown(design, "differential"), 154)
        with zipfile.ZipFile(tmp_path / "p.zip") as archive:
            np.testing.assert_array_equal(Image.open(io.BytesIO(archive.read("007.bmp"))), stack[7])


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--rate=2", "at most 1"), ("--rate=0.1 --stack=p.zip", "give --binary")],
)
def test_the_command_names_mistakes(flags, words, run, tmp_path):
    assert words in run(f"ldamp-design --shape=8x8 --output=d.npz {flags}", 1).stderr
    assert not (tmp_path / "d.npz").exists()
