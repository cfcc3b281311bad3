"""The slides' figures and claims, and the searched solver against hand-made ones."""

import functools

import common
import numpy as np
import tensorflow as tf
from common import data, header, images, row, runs
from matplotlib.figure import Figure

import asista_tf
from asista_tf import ADMM, FISTA, ISTA, ImageModel, synthetic
from asista_tf.unfolded.dictionary import factorise
from ldamp_tf.analysis import figures
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.inference import models
from ldamp_tf.operators import random_operator, simulate

LAMS = (10, 1, 0.1)
SEARCHED_DEPTHS = {10: 9, 1: 18, 0.1: 36}
MATRIX = synthetic.slides_matrix()


class Trial:
    """Unseen right-hand sides, their truth and their LASSO solution."""

    def __init__(self, lam, seed, count=1000):
        truth, y = synthetic.sample(MATRIX, count, seed)
        best = asista_tf.solve(y, MATRIX, lam, 1e-8)
        self.problem, self.y, unit = factorise(MATRIX).reduce(y, lam)
        self.unit, self.truth = np.float32(unit), np.float32(truth)
        self.lasso_mse = np.mean((best - truth) ** 2)
        self.optimum = self._objective(np.float32(best / unit))

    def _objective(self, x):
        return tf.reduce_mean(self.problem.objective(x, self.y) * self.unit[:, 0] ** 2)

    def _curve(self, solver, watch):
        return tf.function(
            lambda: solver.unroll(self.y, self.problem, watch=watch)[1], autograph=False
        )().numpy()

    def mse(self, solver):
        return self._curve(solver, lambda x: tf.reduce_mean((x * self.unit - self.truth) ** 2))

    def products_to_optimum(self, solver):
        excess = self._curve(solver, self._objective) / self.optimum - 1
        return first(excess < 1e-4, solver)[1]


def first(reached, solver):
    """The layers and the matrix products until a goal is first met."""
    if not np.any(reached):
        return np.inf, np.inf
    return np.argmax(reached) + 1, solver.products()[: np.argmax(reached) + 1].sum()


def trained(name, lam, steps, **options):
    return asista_tf.load_model(
        common.train("asista-train", f"{name}-{lam}", lam=lam, steps=steps, **options)
    ).solver


def tuned(candidates, lam):
    """The candidate that needs the fewest products on other rows than the ones reported on."""
    return min(candidates, key=Trial(lam, seed=2, count=256).products_to_optimum)


def tuned_admm(lam, relaxations=(1.0, 1.5, 1.7, 1.85)):
    depth = int(80 / lam**0.5)
    return tuned(
        [ADMM(depth, factor, a) for factor in np.geomspace(0.5, 2.8, 6) for a in relaxations], lam
    )


def slides():
    """Iterations / products until the MSE is within 5% of the LASSO's (their ratio at the end)"""
    figure = Figure((13, 15), layout="constrained")
    panels = figure.subplots(5, 3).T
    header("λ", "ISTA", "LISTA", "AS-ISTA", "AS-ISTA, hardened", "FISTA", "ADMM")
    for lam, (by_layer, by_cost, steps, structure, fixed) in zip(LAMS, panels, strict=True):
        trial, deep = (
            Trial(lam, seed=1),
            {"depth": {10: 30, 1: 60, 0.1: 100}[lam], "batch_size": 32},
        )
        solvers = {
            "ISTA": ISTA(10_000 if lam < 1 else 1500),
            "LISTA": trained("lista", lam, 2500, solver="lista", **deep),
            "AS-ISTA": trained("asista", lam, 2500, solver="asista", **deep),
            "AS-ISTA, hardened": trained(
                "hardened", lam, 2500, solver="asista", harden=True, **deep
            ),
            "FISTA": FISTA(500),
            "ADMM": ADMM(200),
        }
        cells = []
        for name, solver in solvers.items():
            mse = trial.mse(solver)
            layers, products = first(mse <= 1.05 * trial.lasso_mse, solver)
            reached = f"{layers} / {products}" if layers < np.inf else f"not in {solver.depth}"
            cells.append(f"{reached} ({mse[-1] / trial.lasso_mse:.2f})")
            by_layer.semilogy(range(1, 101)[: len(mse)], mse[:100], label=name)
            by_cost.semilogy(np.cumsum(solver.products())[:200], mse[:200])
        row(lam, *cells)
        for name in ("LISTA", "AS-ISTA"):
            steps.plot(np.exp(solvers[name].steps.numpy()), label=name)
        structure.plot(solvers["AS-ISTA"].structure()[:, :, 0], label=["in r", "in x"])
        for factor in (0.25, 0.5, 1, 1.9, 2.3):
            fixed.semilogy(np.minimum(trial.mse(ISTA(100, factor)), 1), label=f"γ = {factor} / L")
        for panel in (by_layer, by_cost, fixed):
            panel.axhline(trial.lasso_mse, color="grey", linestyle=":")
            panel.set(ylabel="MSE", ylim=(trial.lasso_mse / 2, 0.3))
        by_layer.set(title=f"λ = {lam}", xlabel="iteration")
        by_cost.set(xlabel="matrix products")
        steps.set(xlabel="iteration", ylabel="learned step γ, in 1 / L")
        structure.set(xlabel="iteration", ylabel="weight of the gradient step", ylim=(0, 1))
        fixed.set(xlabel="iteration of plain ISTA")
    for panel in panels[0, [0, 2, 3, 4]]:
        panel.legend()
    figures.save(figure, runs("slides.png"))


def searched():
    """Matrix products until the mean objective is within 10⁻⁴ of the optimum"""
    header("λ", "FISTA with restarts", "ADMM, tuned ρ", "ADMM, tuned ρ and relaxation", "searched")
    for lam in LAMS:
        solvers = [
            tuned([FISTA(int(300 / lam**0.5), factor) for factor in (1, 1.3, 1.6, 2)], lam),
            tuned_admm(lam, [1.0]),
            tuned_admm(lam),
            trained("searched", lam, 4000, depth=SEARCHED_DEPTHS[lam]),
        ]
        row(lam, *map(Trial(lam, seed=1).products_to_optimum, solvers))


def in_solve():
    """Microseconds a row in `solve`, certificate included, on 4,000 rows of the slides' problem"""
    y = synthetic.sample(MATRIX, 4000, seed=1)[1]
    header("λ", "model", "layers", "no model", "with it", "its layers alone", "wrong entries")
    for lam, kind, depth in [
        (10, "searched", 6),
        (1, "searched", 14),
        (1, "wide", 14),
        (0.1, "searched", 24),
    ]:
        options = {"lam": lam, "solver": kind, "depth": depth, "steps": 800}
        model = asista_tf.load_model(common.train("asista-train", f"short-{kind}-{lam}", **options))
        plain = functools.partial(asista_tf.solve, y, MATRIX, lam)
        jobs = (plain, functools.partial(plain, model=model), functools.partial(model.estimate, y))
        times = [f"{1e6 * spent / len(y):.0f}" for spent in common.seconds(*jobs, repeats=3)]
        row(lam, kind, depth, *times, np.sum((model.estimate(y) != 0) ^ (plain() != 0), 1).mean())


def wavelets():
    """The paper's seven images at 128², coded diffraction at 0.25, in a wavelet basis"""
    operator, pictures = random_operator("cdp", (128, 128), 0.25, seed=1), images("paper7", 128)
    y = np.stack([simulate(operator, image) for image in pictures.values()])
    learned = common.train("asista-train", "wavelets", images=data("bsd/train"), steps=600, depth=8)
    header("solver", "layers", "dB")
    for model in (*map(ImageModel, (FISTA(8), ADMM(8), FISTA(200))), models.read_keras(learned)):
        scores = map(psnr, model.recover(y, operator), pictures.values(), strict=True)
        row(type(model.solver).__name__, model.solver.depth, np.mean(list(scores)))


if __name__ == "__main__":
    common.main(slides, searched, in_solve, wavelets)
