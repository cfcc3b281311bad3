import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

from asista_tf import LISTA, NotConverged, Searched, SparseModel, load_model, solve, synthetic
from asista_tf.unfolded.dictionary import factorise
from ldamp_tf import InputError

pytestmark = pytest.mark.filterwarnings("error::asista_tf.NotConverged")
MATRIX = synthetic.slides_matrix()
Y = synthetic.sample(MATRIX, 40, seed=1)[1]


def gaps(X, Y, A, lam, nonnegative=False):
    residual = Y - X @ A.T
    objective = np.sum(np.abs(residual) ** 2, 1) / 2 + lam * np.abs(X).sum(1)
    correlation = residual @ A.conj()
    strongest = (correlation.real if nonnegative else np.abs(correlation)).max(1, keepdims=True)
    dual = residual * lam / np.maximum(strongest, lam)
    return 1 - (np.sum(np.abs(Y) ** 2, 1) - np.sum(np.abs(Y - dual) ** 2, 1)) / 2 / objective


def collinear(rng):
    return np.exp(-(((np.linspace(0, 1, 40)[:, None] - rng.random(60)) / 0.3) ** 2))


MATRICES = {
    "slides": lambda rng: MATRIX,
    "tall": lambda rng: rng.standard_normal((50, 20)),
    "one column": lambda rng: rng.standard_normal((5, 1)),
    "one row": lambda rng: rng.standard_normal((1, 5)),
    "tiny": lambda rng: 1e-12 * rng.standard_normal((30, 50)),
    "badly scaled": lambda rng: rng.standard_normal((30, 50)) * np.geomspace(1e-3, 1e3, 50),
    "zero and twin columns": lambda rng: np.hstack([np.zeros((75, 1)), MATRIX, MATRIX[:, :20]]),
    "collinear": collinear,
    "complex": lambda rng: rng.standard_normal((30, 100)).view(complex),
}


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("name", MATRICES)
@given(seed=st.integers(0, 99), share=st.sampled_from([0.001, 0.03, 0.5]))
def test_every_row_meets_its_gap(name, nonnegative, seed, share):
    A = MATRICES[name](np.random.default_rng(0))
    Y = synthetic.sample(A, 12, seed, nonnegative)[1]
    lam = share * np.median(np.abs(Y @ A.conj()).max(1))
    X = solve(Y, A, lam, 1e-6, nonnegative=nonnegative)
    assert gaps(X, Y, A, lam, nonnegative).max() <= 1.01e-6
    assert not nonnegative or X.min() >= 0


@pytest.mark.parametrize("nonnegative", [False, True])
def test_the_solution_is_scikit_learns(nonnegative):
    reference = Lasso(1 / 75, fit_intercept=False, tol=1e-12, max_iter=10**5, positive=nonnegative)
    expected = reference.fit(MATRIX, Y.T).coef_
    np.testing.assert_allclose(
        solve(Y, MATRIX, 1, 1e-9, nonnegative=nonnegative), expected, atol=1e-6
    )


def test_zero_rows_one_row_no_rows_and_many_rows():
    rows = np.tile(np.vstack([Y, np.zeros(75), 1e-200 * Y[0]]), (30, 1))
    X = solve(rows, MATRIX, 10).reshape(30, 42, 150)
    assert not X[:, 40:].any()
    np.testing.assert_allclose(X[-1, 3], solve(Y[3], MATRIX, 10), atol=1e-4)
    assert solve(Y[:0], MATRIX, 10).shape == (0, 150)
    assert not solve(Y, 0 * MATRIX, 10).any()


def test_a_model_that_blows_up_cannot_spoil_the_answer():
    solver = LISTA(60)
    solver.steps.assign(np.full(60, 6))
    model = SparseModel(solver, factorise(MATRIX), 1.0)
    assert not np.isfinite(model(Y)).all()
    assert gaps(solve(Y, MATRIX, 1, model=model), Y, MATRIX, 1).max() <= 1e-4


def test_a_model_for_another_problem_is_refused_by_name(tmp_path):
    SparseModel(Searched(5), factorise(MATRIX), 1.0).save(tmp_path / "m.keras")
    assert gaps(solve(Y, MATRIX, 1, model=tmp_path / "m.keras"), Y, MATRIX, 1).max() <= 1e-4
    with pytest.raises(InputError, match=r"m\.keras was trained for lam=1, not 2"):
        solve(Y, MATRIX, 2, model=tmp_path / "m.keras")
    with pytest.raises(InputError, match=r"m\.keras was trained for another matrix"):
        solve(Y, MATRIX[::-1], 1, model=tmp_path / "m.keras")


def test_rows_that_miss_the_tolerance_are_named():
    with pytest.warns(NotConverged, match="did not converge") as caught:
        X = solve(np.vstack([np.zeros(75), Y[:3]]), MATRIX, 1e-9, tolerance=1e-15)
    assert caught[0].message.rows.tolist() == [1, 2, 3]
    assert np.isfinite(X).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((Y[:, 1:], MATRIX, 1), "rows of 75"),
        ((Y * np.nan, MATRIX, 1), "NaN"),
        ((Y, MATRIX * np.inf, 1), "NaN"),
        ((Y, MATRIX, 0), "lam"),
        ((Y, MATRIX, 1, -1), "tolerance"),
    ],
)
def test_bad_input_is_named(arguments, words):
    with pytest.raises(InputError, match=words):
        solve(*arguments)


def test_the_command_reads_columns_and_uses_a_model(run, tmp_path, stored):
    matrix = load_model(stored / "sparse.keras").matrix()
    rows = synthetic.sample(matrix, 40, 1)[1]
    np.savez(tmp_path / "problem", Y=rows.T, A=matrix)
    run(
        "asista-solve problem.npz:Y --matrix=problem.npz:A --lam=1 "
        f"--model='{stored}/sparse.keras' --output=X.npy"
    )
    assert gaps(np.load(tmp_path / "X.npy"), rows, matrix, 1).max() <= 1e-4


def test_train_then_solve_by_command(run, tmp_path):
    np.save(tmp_path / "Y.npy", Y.T)
    trained = run("asista-train --workdir=run --steps=10 --depth=2")
    assert "2: momentum" in trained.stdout
    run(
        "asista-solve Y.npy --matrix=run/matrix.npy --lam=10 --model=run/model.keras --output=X.npy"
    )
    assert gaps(np.load(tmp_path / "X.npy"), Y, MATRIX, 10).max() <= 1e-4
