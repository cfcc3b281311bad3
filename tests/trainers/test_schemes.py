import keras
import numpy as np
import pytest
import tensorflow as tf
from catalogue import exhaustive

import ldamp_tf
from asista_tf import ASISTA, solve, synthetic
from ldamp_tf import InputError, Network
from ldamp_tf import operators as ops
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.denoisers import Bank, GatedUNet, UNet
from ldamp_tf.iterations import ADMM
from trainers import asista, ldamp
from trainers.engine import loop
from trainers.engine.workdir import Workdir
from trainers.growth import grown
from trainers.image import denoiser_losses, stages
from trainers.recipe import Recipe, SparseRecipe
from trainers.sparse import darts

SMALL = {"patch": 16, "batch_size": 4, "depth": 3, "width": 8}


def test_a_briefly_trained_denoiser_recovers_an_unseen_photograph(tmp_path, photos, photo):
    start = tmp_path / "random.keras"
    keras.utils.set_random_seed(0)
    UNet((16,), (1,)).save(start)
    recipe = Recipe(str(photos), init=str(start), steps=150, patch=32, learning_rate=0.01)
    tiny_unet = ldamp.train(recipe, tmp_path / "run")
    image, operator = photo("chelsea"), ops.random_operator("cdp", (64, 64), 0.2)
    y = ops.simulate(operator, image)
    assert psnr(ldamp_tf.recover(y, operator, model=tiny_unet), image) > 27
    events = [
        e
        for file in (tiny_unet.parent / "logs").iterdir()
        for e in tf.data.TFRecordDataset(str(file))
    ]
    values = [v for e in events for v in tf.compat.v1.Event.FromString(e.numpy()).summary.value]
    assert {"denoiser", "denoiser/loss", "denoiser/validation"} <= {value.tag for value in values}


@pytest.mark.parametrize("name", exhaustive(["ldit-dncnn"], ["ldamp-dncnn", "auto-gated"]))
def test_unrolled_training_from_scratch_improves_each_stage(
    name, photos, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(ldamp, "GatedUNet", lambda: GatedUNet((8,), (1,), (8,)))
    method, denoiser = name.split("-")
    recipe = Recipe(
        str(photos), "end_to_end", method=method, denoiser=denoiser, iterations=2, steps=32, **SMALL
    )
    model = ldamp_tf.load_model(ldamp.train(recipe, tmp_path))
    assert isinstance(model, Network) and len(model.iterations) == 2
    lines = [line.split() for line in capsys.readouterr().err.splitlines() if "→" in line]
    assert [line[0] for line in lines] == ["layer", "layer", "end"]
    assert all(float(line[-4]) < float(line[-6]) for line in lines)


def test_layerwise_training_leaves_earlier_layers_frozen(photos, tmp_path, monkeypatch):
    after_first, copier = [], stages._copier

    def spying(layers, index):
        return lambda: (after_first.append(layers[0].get_weights()), copier(layers, index)())

    monkeypatch.setattr(stages, "_copier", spying)
    recipe = Recipe(
        str(photos), "layerwise", method="ldamp", denoiser="dncnn", iterations=2, steps=16, **SMALL
    )
    first, second = ldamp_tf.load_model(ldamp.train(recipe, tmp_path)).iterations
    for kept, before, own in zip(
        first.get_weights(), after_first[1], second.get_weights(), strict=True
    ):
        np.testing.assert_array_equal(kept, before)
        assert not np.array_equal(own, before)


INSTRUMENTS = {
    "block": lambda rng: ops.Blocks(rng.standard_normal((40, 144)), (20, 16)),
    "hadamard": lambda rng: ops.random_operator("hadamard", (16, 16), 0.3),
    "coils": lambda rng: ops.MultiCoil(
        rng.random((16, 16)) < 0.4, rng.standard_normal((2, 16, 32)).view(complex)
    ),
    "fourier": lambda rng: ops.random_operator("fourier", (16, 16), 0.3),
    "own": lambda rng: ops.Custom(
        tf.linalg.LinearOperatorFullMatrix(rng.standard_normal((80, 256))), (16, 16)
    ),
}


@pytest.mark.parametrize("name", exhaustive(INSTRUMENTS, ["block", "coils"]))
def test_fine_tuning_for_an_instrument(name, photos, tmp_path, rng, capsys):
    keras.utils.set_random_seed(0)
    UNet((8,), (1,)).save(tmp_path / "start.keras")
    recipe = Recipe(
        str(photos),
        "end_to_end",
        init=str(tmp_path / "start.keras"),
        iterations=2,
        steps=15,
        snr_db=25,
        batch_size=4,
        learning_rate=3e-3,
    )
    tuned = ldamp_tf.load_model(ldamp.train(recipe, tmp_path / "run", INSTRUMENTS[name](rng)))
    assert len(tuned.iterations) == 1
    *_, before, _, after, _, _, _ = capsys.readouterr().err.split()
    assert float(after) < float(before)


def test_training_on_mixed_operators_makes_a_twin_for_admm(photos, tmp_path, capsys):
    keras.utils.set_random_seed(0)
    GatedUNet((8,), (1,), (8,)).save(start := tmp_path / "start.keras")
    options = {"iterations": 2, "steps": 15, "learning_rate": 3e-3, **SMALL}
    recipe = Recipe(str(photos), "end_to_end", operator="mixed", init=str(start), **options)
    (layer,) = ldamp_tf.load_model(ldamp.train(recipe, tmp_path / "run")).iterations
    assert isinstance(layer, ADMM) and not layer.denoiser.expects_white_noise
    *_, before, _, after, _, _, _ = capsys.readouterr().err.split()
    assert float(after) < float(before)


def test_a_grown_network_answers_as_before_and_all_of_it_learns(rng):
    small = GatedUNet((4, 6), (1, 1), (3, 5))
    small.set_weights([0.2 * rng.standard_normal(weight.shape) for weight in small.weights])
    large = grown(small, (7, 8), (2, 3), (4, 8))
    noisy, sigma = 0.1 + rng.random((2, 1, 32, 32, 1), np.float32)
    np.testing.assert_allclose(*(net.posterior(noisy, sigma) for net in (large, small)), atol=1e-5)
    for _ in range(2):
        with tf.GradientTape() as tape:
            loss = sum(map(tf.reduce_mean, large.posterior(noisy, sigma)))
        gradients = tape.gradient(loss, large.weights)
        keras.optimizers.SGD(1.0).apply(gradients, large.weights)
    assert all(np.all(gradient) for gradient in gradients)
    with pytest.raises(InputError, match="gates"):
        grown(small, (7, 8), (2, 3), (4, 4))


def test_the_papers_bins_and_preset(photos, tmp_path):
    recipe = Recipe(str(photos), bins=True, preset="paper", denoiser="dncnn", steps=20, **SMALL)
    bank = ldamp_tf.load_model(ldamp.train(recipe, tmp_path))
    assert isinstance(bank, Bank) and len(bank.members) == 10
    assert len({member.first.kernel.numpy().tobytes() for member in bank.members}) > 5


@pytest.mark.parametrize("sigma", [0.1, 0.15])
def test_sure_equals_the_true_error_without_seeing_it(unet, photo, rng, sigma):
    clean = np.repeat(photo(size=256)[None, ..., None], 4, 0)
    inherent, noise = rng.standard_normal((2, *clean.shape), np.float32)
    batch = {
        "image": clean + 0.1 * inherent,
        "noise": noise,
        "probe": np.float32(rng.choice([-1, 1], clean.shape)),
    }
    level = tf.fill([4, 1, 1, 1], sigma)
    estimate = np.mean(denoiser_losses.sure(unet, batch, level, False, 0.1)) * sigma**2
    noisy = batch["image"] + np.float32(np.sqrt(sigma**2 - 0.1**2)) * noise
    assert estimate == pytest.approx(np.mean((unet(noisy, level) - clean) ** 2), rel=0.12)


def test_darts_moves_steps_and_structure_in_turn(tmp_path):
    solver, moves = ASISTA(1), []

    def loss(batch, depth, training):
        return tf.reduce_sum((solver.steps - 1) ** 2) + tf.reduce_sum((solver.logits - 1) ** 2)

    class Watched(loop.Budget):
        def spent(self, steps, seconds):
            moves.append((float(solver.steps[0]), float(solver.logits[0, 0, 0])))
            return super().spent(steps, seconds)

    model = ldamp_tf.denoisers.DnCNN(2, 1)
    search = darts.plan(solver, loss, {}, 0.01, harden=False, xla=False)[:1]
    loop.train(
        model,
        search,
        lambda _: tf.data.Dataset.from_tensors({"y": [0.0]}).repeat(),
        Watched(steps=4),
        Workdir(tmp_path),
    )
    changed = np.diff(list(dict.fromkeys(moves)), axis=0) != 0
    assert changed.tolist() == [[True, False], [False, True]] * 2


AWKWARD = {
    "small": ("asista", lambda rng: rng.standard_normal((30, 50))),
    "badly scaled": (
        "lista",
        lambda rng: 1e6 * rng.standard_normal((30, 50)) * np.geomspace(1e-3, 1, 50),
    ),
    "collinear": ("searched", lambda rng: 1 + 1e-3 * rng.standard_normal((30, 50))),
}


@pytest.mark.parametrize("name", exhaustive(AWKWARD, ["small"]))
def test_a_sparse_solver_ends_better_than_it_began(name, tmp_path, rng):
    kind, make = AWKWARD[name]
    A = make(rng)
    Y = synthetic.sample(A, 500, seed=3)[1]
    lam = 0.01 * np.median(np.abs(Y @ A).max(1))
    model = asista.train(SparseRecipe(lam, kind, depth=2, steps=120), tmp_path, A, Y[:400])

    def objective(X):
        return np.mean(np.sum((Y[400:] - X @ A.T) ** 2, 1) / 2 + lam * np.abs(X).sum(1))

    trained = objective(model(Y[400:]).numpy())
    model.solver = type(model.solver)(2)
    best, untrained = objective(solve(Y[400:], A, lam)), objective(model(Y[400:]).numpy())
    assert trained - best < 0.8 * (untrained - best)


def test_a_wild_learning_rate_leaves_the_starting_algorithm(tmp_path):
    model = asista.train(
        SparseRecipe(solver="lista", depth=2, steps=40, learning_rate=100.0, loss="mse"), tmp_path
    )
    assert np.abs(model.solver.steps.numpy()).max() < 10


def test_a_wavelet_solver_learns_from_images(photos, photo, tmp_path):
    asista.train(SparseRecipe(images=str(photos), depth=1, steps=30, batch_size=2), tmp_path)
    model = ldamp_tf.inference.models.read_keras(tmp_path)
    image, operator = photo("chelsea"), ops.random_operator("cdp", (64, 64), 0.25, seed=5)
    y = ops.simulate(operator, image)
    trained = psnr(model.recover(y, operator), image)
    model.solver = type(model.solver)(1)
    assert trained > psnr(model.recover(y, operator), image) + 0.3
