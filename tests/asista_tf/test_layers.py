import numpy as np
import pytest
import pywt
import tensorflow as tf
from sklearn.linear_model import Lasso as Reference

from asista_tf import (
    ADMM,
    ASISTA,
    FISTA,
    ISTA,
    LISTA,
    ImageModel,
    Lasso,
    Searched,
    SparseModel,
    Wide,
    synthetic,
)
from asista_tf.unfolded.dictionary import Dense, factorise
from asista_tf.unfolded.images import Wavelets
from ldamp_tf.analysis.evaluation import back_project
from ldamp_tf.analysis.scores import psnr
from ldamp_tf.operators import Chain, check_adjoint, random_operator, simulate

MATRIX = synthetic.slides_matrix()
Y = synthetic.sample(MATRIX, 4, seed=1)[1].astype(np.float32)
LAM, LIPSCHITZ = 10.0, float(np.linalg.norm(MATRIX, 2) ** 2)
PROBLEM = Lasso(tf.linalg.LinearOperatorFullMatrix(np.float32(MATRIX)), LAM, LIPSCHITZ)


def f(x, step):
    return x - step * (x @ MATRIX.T - Y) @ MATRIX


def g(x, step):
    return np.sign(x) * np.maximum(np.abs(x) - LAM * step, 0)


def test_ista_lista_and_saturated_as_ista_are_the_textbook_iteration():
    x = np.zeros((4, 150))
    for _ in range(5):
        x = g(f(x, 1 / LIPSCHITZ), 1 / LIPSCHITZ)
    saturated = ASISTA(5)
    saturated.logits.assign(np.tile([[30, 0], [0, 30]], (5, 1, 1)))
    for solver in (ISTA(5), LISTA(5), saturated):
        np.testing.assert_allclose(solver.unroll(Y, PROBLEM)[0], x, atol=1e-5)


@pytest.mark.parametrize("training", [False, True])
def test_as_ista_is_the_slides_mixture(training, rng):
    solver, x = ASISTA(3), np.zeros((4, 150))
    solver.set_weights([rng.standard_normal(3), rng.standard_normal((3, 2, 2)), np.zeros(3)])
    for log_step, logits in zip(solver.steps.numpy(), solver.logits.numpy(), strict=True):
        for first, second in np.exp(logits) / np.exp(logits).sum(1, keepdims=True):
            step = np.exp(log_step) / LIPSCHITZ
            x = first * f(x, step) + second * g(x, step)
    np.testing.assert_allclose(solver.unroll(Y, PROBLEM, training=training)[0], x, atol=1e-5)


def test_a_hardened_structure_pays_only_for_the_steps_it_keeps():
    products = tf.Variable(0)

    class Counted(Dense):
        def _matvec(self, x, adjoint=False):
            products.assign_add(1)
            return super()._matvec(x, adjoint)

    solver = ASISTA(2)
    solver.logits.assign([[[1, 0], [1, 0]], [[1, 0], [0, 1]]])
    assert solver.products().sum() == 8
    solver.harden()
    x, _ = tf.function(solver.unroll, autograph=False)(
        Y, Lasso(Counted(np.float32(MATRIX)), LAM, LIPSCHITZ)
    )
    assert products.numpy() == solver.products().sum() == 6
    step = 1 / LIPSCHITZ
    np.testing.assert_allclose(x, g(f(f(f(np.zeros((4, 150)), step), step), step), step), atol=1e-5)
    assert solver.describe().splitlines()[1] == "  2: gradient(γ=1/L) → shrink(γ=1/L)"


@pytest.mark.parametrize("make", [lambda: FISTA(200), lambda: ADMM(60), lambda: Searched(80)])
def test_each_solver_ends_at_scikit_learns_solution(make, rng):
    solver = make()
    if isinstance(solver, Searched):
        solver.steps.assign(np.tile(0.05 * rng.standard_normal(7), (80, 1)))
    expected = (
        Reference(LAM / 75, fit_intercept=False, tol=1e-12).fit(MATRIX, np.float64(Y.T)).coef_
    )
    np.testing.assert_allclose(SparseModel(solver, factorise(MATRIX), LAM)(Y), expected, atol=1e-4)


@pytest.mark.parametrize(("step", "products"), [("matched", 2), ("support", 3)])
def test_the_steps_that_follow_the_support_end_at_the_solution(step, products):
    solver, chosen = Wide(30), Wide.slots[1].index(step)
    solver.logits.assign(np.tile(np.eye(4)[[0, chosen]], (30, 1, 1)))
    solver.harden()
    assert solver.products().sum() == 30 * products and step in solver.describe()
    expected = Reference(2, fit_intercept=False, tol=1e-12).fit(MATRIX.T, MATRIX[:2].sum(0) * 3)
    model = SparseModel(solver, factorise(MATRIX.T), 2 * 150)
    found = model.estimate(MATRIX[:2].sum(0, keepdims=True) * 3)
    np.testing.assert_allclose(found[0], expected.coef_, atol=1e-3)


@pytest.mark.filterwarnings("ignore:Level value")
def test_the_wavelet_basis_is_pywavelets(rng):
    image = rng.random((32, 48), np.float32)
    basis = Wavelets((*image.shape, 1))
    expected, _ = pywt.coeffs_to_array(pywt.wavedec2(image, "sym4", "periodization", level=4))
    np.testing.assert_allclose(
        basis.back_project(image.reshape(1, -1))[0, ..., 0], expected, atol=1e-4
    )
    chain = Chain(random_operator("cdp", (21, 30), 0.3), Wavelets((21, 30, 1)))
    assert check_adjoint(chain) < 1e-4


def test_wavelet_recovery_of_a_photograph(photo):
    image, operator = photo()[:, :59], random_operator("cdp", (64, 59), 0.25)
    y = simulate(operator, image)
    assert (
        psnr(ImageModel(FISTA(60)).recover(y, operator), image)
        > 27
        > psnr(back_project(y, operator), image)
    )
