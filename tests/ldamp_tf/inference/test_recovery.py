import gc
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import tensorflow as tf

import ldamp_tf
from ldamp_tf import InputError, RecoveryError, recover
from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.files import pictures
from ldamp_tf.inference import compiled, methods

SIDE, PIXELS, ROWS = 48, 48 * 48, 700


def orthonormal(rng):
    return np.linalg.qr(rng.standard_normal((PIXELS, ROWS))).Q.T


MIXING = {
    "unnormalised": (lambda rng: 500 * rng.standard_normal((ROWS, PIXELS)), "amp"),
    "signs": (lambda rng: rng.choice([-1, 1], (ROWS, PIXELS)), "amp"),
    "complex": (lambda rng: rng.standard_normal((ROWS // 2, PIXELS * 2)).view(complex), "amp"),
    "zeros and ones": (lambda rng: rng.integers(2, size=(ROWS, PIXELS), dtype=np.uint8), "vamp"),
    "small mean": (lambda rng: 0.03 + rng.standard_normal((ROWS, PIXELS)), "vamp"),
    "orthonormal": (orthonormal, "vamp"),
    "ill-conditioned": (
        lambda rng: np.geomspace(1, 1e-3, ROWS)[:, None] * orthonormal(rng),
        "vamp",
    ),
    "repeated rows": (lambda rng: np.tile(rng.standard_normal((ROWS, PIXELS)), (2, 1)), "vamp"),
    "sparse": (
        lambda rng: scipy.sparse.random_array((ROWS, PIXELS), density=0.05, rng=rng),
        "vamp",
    ),
}


@pytest.fixture(scope="module")
def images(photo):
    return np.stack([photo(name, SIDE) for name in ("camera", "coffee", "chelsea")])


def mean_psnr(images, operator, **options):
    y = np.stack([ops.simulate(operator, image) for image in images])
    return np.mean(list(map(psnr, recover(y, operator, **options), images, strict=True)))


@pytest.fixture(scope="module")
def gaussian_psnr(images):
    return mean_psnr(images, ops.random_operator("gaussian", (SIDE, SIDE), ROWS / PIXELS))


@pytest.mark.parametrize("name", MIXING)
def test_any_random_matrix_does_as_well_as_a_gaussian_one(name, images, gaussian_psnr, rng):
    make, method = MIXING[name]
    operator = ops.Matrix(make(rng), (SIDE, SIDE))
    assert methods.suited_method(operator) == method
    assert mean_psnr(images, operator) > gaussian_psnr - 0.6


@pytest.mark.parametrize(
    ("make", "method", "least"),
    [
        (lambda rng: ops.random_operator("cdp", (SIDE, SIDE), 0.25), "vamp", 31),
        (lambda rng: ops.random_operator("cdp", (SIDE, SIDE), 0.8), "vamp", 60),
        (lambda rng: ops.random_operator("block", (SIDE, SIDE), 0.25), "blockvamp", 26),
        (lambda rng: ops.random_operator("fourier", (SIDE, SIDE), 0.25), "admm", 27),
        (lambda rng: ops.random_operator("hadamard", (SIDE, SIDE), 0.25), "admm", 23),
        (lambda rng: ops.Matrix(rng.standard_normal((3000, PIXELS)), (SIDE, SIDE)), "vamp", 60),
        (
            lambda rng: ops.Matrix(np.eye(PIXELS)[rng.random(PIXELS) < 0.4], (SIDE, SIDE)),
            "admm",
            24,
        ),
        (
            lambda rng: ops.Matrix(
                scipy.linalg.block_diag(*rng.random((SIDE, 16, SIDE))), (SIDE, SIDE)
            ),
            "admm",
            24,
        ),
        (
            lambda rng: ops.Custom(
                tf.linalg.LinearOperatorFullMatrix(orthonormal(rng)), (SIDE, SIDE)
            ),
            "vamp",
            26,
        ),
    ],
)
def test_auto_picks_what_converges(make, method, least, images, rng):
    operator = make(rng)
    assert methods.suited_method(operator) == method
    assert mean_psnr(images, operator) > least


def test_the_manual_lists_the_rules_of_auto():
    manual = (Path(__file__).parents[3] / "docs" / "methods.md").read_text()
    assert "\n".join(f"| {rule.operators} | `{rule.method}` |" for rule in methods.RULES) in manual


@pytest.mark.parametrize("kind", ["cdp", "block", "fourier"])
def test_a_result_follows_its_own_y_and_nothing_else(kind, images):
    operator = ops.random_operator(kind, (SIDE, SIDE), 0.25)
    y, other = (ops.simulate(operator, image) for image in images[:2])
    alone = recover(y, operator, precision="float32")
    batch = recover([other, 1e-9 * y, 65535 * y, 0 * y], operator, precision="float32")
    np.testing.assert_allclose(batch[1] * 1e9, alone, atol=2e-4)
    np.testing.assert_allclose(batch[2] / 65535, alone, atol=2e-4)
    assert not batch[3].any()


@pytest.mark.parametrize("kind", ["cdp", "block", "fourier", "hadamard"])
def test_unknown_noise_costs_little(kind, photo):
    image, operator = photo(size=128), ops.random_operator(kind, (128, 128), 0.25)
    y = ops.simulate(operator, image, snr_db=20)
    sigma = np.std(y - ops.simulate(operator, image))
    estimated, known, ignored = (
        psnr(recover(y, operator, noise_sigma=s), image) for s in (None, sigma, 0)
    )
    assert estimated > known - 0.4
    assert estimated > ignored + 0.3


@pytest.mark.parametrize("kind", ["cdp", "gaussian", "block"])
def test_colour_beats_three_grey_recoveries(kind, photo):
    image = photo("astronaut", 64, colour=True)[:, :57]
    operator = ops.random_operator(kind, image.shape, 0.15)
    y = ops.simulate(operator, image)
    separate = np.stack(list(map(recover, y, operator.channels, strict=True)), -1)
    assert psnr(recover(y, operator), image) > psnr(separate, image) + 1


def test_colour_with_shared_patterns_averages_the_noise(photo):
    image = photo("chelsea", 64, colour=True)
    operator = ops.Colour(ops.random_operator("cdp", (64, 64), 0.3))
    y = ops.simulate(operator, image, snr_db=15)
    separate = np.moveaxis(recover(y, operator.grey), 0, -1)
    assert psnr(recover(y, operator), image) > psnr(separate, image) + 1


def test_blocks_of_zeros_and_ones_do_as_well_as_gaussian_ones(photo, rng):
    image = photo(size=96)[None]
    gaussian, binary = rng.standard_normal((64, 256)), rng.integers(2, size=(64, 256))
    scores = [mean_psnr(image, ops.Blocks(matrix, (96, 96))) for matrix in (gaussian, binary)]
    assert scores[1] > scores[0] - 0.5 > 27


def test_missing_blocks_leave_the_others_sharp(photo, rng):
    image, matrix = photo(size=96), rng.standard_normal((80, 256))
    positions = [(r, c) for r in range(6) for c in range(6)]
    whole, holed = (ops.Blocks(matrix, image.shape, kept) for kept in (positions, positions[1:]))
    full, partial = (recover(ops.simulate(op, image), op) for op in (whole, holed))
    assert psnr(partial[16:], image[16:]) > psnr(full[16:], image[16:]) - 0.3
    assert abs(partial[:16, :16].mean() - image[:16, :16].mean()) < 0.15


def test_a_second_call_traces_nothing_and_no_operator_is_kept_alive(images, monkeypatch, traced):
    operator = ops.random_operator("cdp", (SIDE, SIDE), 0.25)
    y = ops.simulate(operator, images[0])
    first = recover(y, operator)
    monkeypatch.setattr(compiled.Compiled, "_trace", None)
    monkeypatch.setattr(methods, "suited_method", None)
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(recover, [y] * 4, [operator] * 4):
            np.testing.assert_array_equal(again, first)
    reference = weakref.ref(operator)
    del operator
    gc.collect()
    assert reference() is None


def test_divergence_is_an_error(images, rng):
    operator = ops.Matrix(rng.integers(2, size=(ROWS, PIXELS)), (SIDE, SIDE))
    with pytest.raises(RecoveryError, match="ldamp diverged"):
        recover(ops.simulate(operator, images[0]), operator, "ldamp")


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (np.ones(15, complex), {}, "shape"),
        (np.ones(16), {}, "keep their phase"),
        (np.full(16, np.nan, complex), {}, "NaN"),
        (np.ones(16, complex), {"method": "best"}, "expected auto"),
        (np.ones(16, complex), {"iterations": 0}, "iterations"),
        (np.ones(16, complex), {"model": "nowhere.keras"}, "does not exist"),
        (np.ones(16, complex), {"precision": "int8"}, "precision"),
    ],
)
def test_bad_arguments_are_named(y, options, words):
    with pytest.raises(InputError, match=words):
        recover(y, ops.random_operator("cdp", (8, 8), 0.25), **options)


def test_the_authors_weights_give_the_papers_figure(data):
    files = sorted((data / "paper7").glob("*.png"))
    images = {file.stem: pictures.square(pictures.read_picture(file), 128) for file in files}
    trials = ldamp_tf.evaluate(images, "cdp", [0.1], ["ldamp"], data / "authors-dncnn")
    assert np.mean([trial.psnr for trial in trials]) == pytest.approx(25.3, abs=0.3)


@pytest.mark.parametrize("kind", ["cdp", "block", "fourier"])
def test_the_large_model_is_better(kind, photo):
    image, operator = photo("astronaut", 66), ops.random_operator(kind, (66, 66), 0.25)
    y = ops.simulate(operator, image)
    assert psnr(recover(y, operator, model="large"), image) > psnr(recover(y, operator), image)


def test_a_folder_called_large_is_the_users_own(tmp_path, monkeypatch, stored):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "large").mkdir()
    shutil.copy(stored / "network.keras", "large/model.keras")
    assert isinstance(ldamp_tf.load_model("large"), ldamp_tf.Network)


@pytest.mark.parametrize("kind", ["fourier", "hadamard"])
def test_admm_gains_by_its_twin_and_stays_stable_for_many_layers(kind, photo, unet):
    image, operator = photo("astronaut"), ops.random_operator(kind, (64, 64), 0.15)
    y = ops.simulate(operator, image)
    settings = ({}, {"model": unet.white}, {"iterations": 100})
    default, plain, long = (psnr(recover(y, operator, **own), image) for own in settings)
    assert default > plain + 0.1 and long > default - 0.7
