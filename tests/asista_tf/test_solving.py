import tracemalloc

import numpy as np
import pytest
import scipy.fft
import scipy.optimize
import scipy.sparse
import tensorflow as tf
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.linear_model import ElasticNet, Lasso, lasso_path

from asista_tf import (
    ADMM,
    LISTA,
    ImageModel,
    NotConverged,
    Searched,
    SparseModel,
    factorise,
    fit,
    load_model,
    path,
    solve,
    synthetic,
)
from asista_tf.exact import head_start, pivots
from asista_tf.exact.design import Design
from ldamp_tf import InputError

pytestmark = pytest.mark.filterwarnings("error::asista_tf.NotConverged", "error::RuntimeWarning")
MATRIX = synthetic.slides_matrix()
Y = synthetic.sample(MATRIX, 40, seed=1)[1]
FORMS = {"dense": np.asarray, "sparse": scipy.sparse.csr_array, "operator": aslinearoperator}


@pytest.fixture(params=["factor", "working sets", "compiled", "compiled, working sets"])
def either_way(request, monkeypatch):
    """The solver chooses by cost, so small problems would never try working sets."""
    monkeypatch.setattr(Design, "row_cost", 0 if "sets" in request.param else np.inf)
    if "compiled" not in request.param:
        monkeypatch.setattr(head_start, "MOST_COLUMNS", 0)


def gaps(X, Y, A, lam, nonnegative=False):
    residual = Y - X @ A.T
    objective = np.sum(np.abs(residual) ** 2, 1) / 2 + lam * np.abs(X).sum(1)
    correlation = residual @ A if isinstance(A, LinearOperator) else residual @ A.conj()
    strongest = (correlation.real if nonnegative else np.abs(correlation)).max(1)
    dual = residual * (lam / np.maximum(strongest, lam))[:, None]
    return 1 - np.sum(dual.conj() * (Y - dual / 2), 1).real / objective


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


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("name", MATRICES)
@given(seed=st.integers(0, 99), nonnegative=st.booleans())
def test_every_row_meets_its_gap(name, seed, nonnegative):
    A = MATRICES[name](np.random.default_rng(0))
    Y = synthetic.sample(A, 3, seed, nonnegative)[1]
    lams = [0.001, 0.03, 0.5] * np.abs(Y @ A.conj()).max(1)
    found = fit(Y, A, lams, 1e-6, nonnegative=nonnegative)
    np.testing.assert_allclose(gaps(found.x, Y, A, lams, nonnegative), found.gap, atol=1e-9)
    assert found.gap.max() <= 1e-6
    assert not nonnegative or found.x.min() >= 0


@pytest.mark.parametrize("name", sorted(MATRICES.keys() - {"complex"}))
@pytest.mark.parametrize("nonnegative", [False, True])
def test_the_compiled_steps_need_no_help(name, nonnegative, monkeypatch, rng):
    """The general solver would hide their faults, at many times the cost."""
    monkeypatch.delattr(head_start.HeadStart, "_general")
    A = MATRICES[name](rng)
    rows = synthetic.sample(A, 60, 0, nonnegative)[1]
    lams = np.geomspace(0.5, 1e-4, 60) * np.abs(rows @ A).max(1)
    X = solve(rows, A, lams, 1e-6, nonnegative=nonnegative)
    assert gaps(X, rows, A, lams, nonnegative).max() <= 1e-6
    X = path(rows[-1], A, lams, 1e-6, nonnegative=nonnegative)
    assert gaps(X, rows[-1], A, lams, nonnegative).max() <= 1e-6


def test_supports_too_large_for_the_compiled_steps_are_finished(monkeypatch):
    monkeypatch.setattr(pivots, "MOST_MEMBERS", 15)
    assert gaps(solve(Y, MATRIX, 10), Y, MATRIX, 10).max() <= 1e-4


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("nonnegative", "ridge"), [(False, 0), (True, 0), (False, 3)])
def test_the_solution_is_scikit_learns(form, nonnegative, ridge, rng):
    A, rows, shares = MATRIX + 2, Y[:2] + 7, rng.random(75) * (np.arange(75) > 4)
    scale = (2 + ridge) / shares.sum()
    expected = ElasticNet(
        scale, l1_ratio=2 / (2 + ridge), tol=1e-13, max_iter=10**5, positive=nonnegative
    ).fit(A, rows.T, shares)
    options = {"ridge": ridge, "sample_weights": shares, "intercept": True}
    X, intercepts = solve(rows, FORMS[form](A), 2, 1e-10, nonnegative=nonnegative, **options)
    np.testing.assert_allclose(X, expected.coef_, atol=1e-6)
    np.testing.assert_allclose(intercepts, expected.intercept_, atol=1e-5)


@pytest.mark.usefixtures("either_way")
def test_weights_scale_the_penalty_and_zero_frees_an_entry(rng):
    weights = np.r_[0, 0.5 + rng.random(149)]
    A = np.c_[np.ones(75), MATRIX[:, 1:]]
    expected = Lasso(5 / 75, tol=1e-13, max_iter=10**5).fit(A[:, 1:] / weights[1:], Y[0] + 3)
    np.testing.assert_allclose(
        solve(Y[0] + 3, A, 5, 1e-9, weights=weights),
        np.r_[expected.intercept_, expected.coef_ / weights[1:]],
        atol=1e-6,
    )


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("name", ["slides", "tall", "collinear", "zero and twin columns"])
def test_non_negative_least_squares_is_scipys(name, rng):
    A = MATRICES[name](rng)
    rows = np.vstack([rng.standard_normal((3, len(A))), A[:, :5].sum(1)])  # The last fits exactly.
    X = solve(rows, A, 0, nonnegative=True)
    expected = [scipy.optimize.nnls(A, y, maxiter=10**4)[1] for y in rows]
    misfits = np.sum((rows - X @ A.T) ** 2, 1)
    np.testing.assert_allclose(misfits, np.square(expected), 1e-9, 1e-12 * np.sum(rows[-1] ** 2))
    assert X.min() >= 0


@pytest.mark.parametrize("form", FORMS)
def test_a_complex_problem_with_orthogonal_columns_has_a_closed_form(form, rng):
    A, y = scipy.fft.fft(np.eye(16), norm="ortho")[:, 1:], rng.standard_normal(32).view(complex)
    pull = y @ A.conj()
    x, intercept = solve(y, FORMS[form](A + 1j), 1, 1e-10, intercept=True)
    np.testing.assert_allclose(x, pull * np.maximum(1 - 1 / np.abs(pull), 0), atol=1e-6)
    np.testing.assert_allclose(intercept, y.mean() - 1j * x.sum(), atol=1e-6)


@pytest.mark.usefixtures("either_way")
def test_a_path_is_scikit_learns_in_the_order_given(rng):
    lams = np.geomspace(300, 2, 25)
    expected = lasso_path(MATRIX, Y[0], alphas=lams / 75, tol=1e-13, max_iter=10**5)[1].T
    order = rng.permutation(25)
    np.testing.assert_allclose(path(Y[0], MATRIX, lams[order], 1e-9), expected[order], atol=1e-4)


def test_large_sparse_and_matrix_free_problems_are_never_made_dense(rng):
    shape, kept = (8000, 2**15), rng.choice(2**15, 8000, replace=False)
    transform = LinearOperator(
        shape,
        lambda x: scipy.fft.dct(x, norm="ortho")[kept],
        lambda y: scipy.fft.idct(np.bincount(kept, y, shape[1]), norm="ortho"),
        dtype=float,
    )
    x = rng.standard_normal(shape[1]) * (rng.random(shape[1]) < 0.01)
    for A in (scipy.sparse.random_array(shape, density=1e-3, rng=rng), transform):
        tracemalloc.start()
        found = solve(A @ x, A, 0.05)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 50e6  # The dense matrix has 2 GB.
        assert gaps(found[None], (A @ x)[None], A, 0.05) <= 1e-4


def test_a_tensorflow_operator_serves():
    operator = tf.linalg.LinearOperatorFullMatrix(MATRIX)
    assert gaps(solve(Y[:1], operator, 10), Y[:1], MATRIX, 10) <= 1e-4


def test_x_has_the_form_of_y():
    x = solve(Y[0], MATRIX, 10)
    np.testing.assert_array_equal(solve(Y[0][:, None], MATRIX, 10), x[:, None], strict=True)
    np.testing.assert_array_equal(solve(Y[:1].tolist(), MATRIX.tolist(), 10), x[None], strict=True)


def test_threads_change_nothing_and_are_given_back():
    rows = np.tile(Y, (30, 1))
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        X = solve(rows, MATRIX, 10)
        assert threadpoolctl.threadpool_info() == before
    np.testing.assert_allclose(X, np.tile(solve(Y, MATRIX, 10), (30, 1)), atol=1e-4)


def test_a_matrix_that_was_written_into_leaves_no_stale_factor():
    A, rows = MATRIX[:20].copy(), np.tile(Y[:, :20], (2, 1))
    solve(rows, A, 3)
    A *= 2
    for matrix in (A, MATRIX[:20]):
        assert gaps(solve(rows, matrix, 3), rows, matrix, 3).max() <= 1e-4


def test_zero_rows_one_row_no_rows_and_many_rows():
    rows = np.tile(np.vstack([Y, np.zeros(75), 1e-200 * Y[0]]), (30, 1))
    X = solve(rows, MATRIX, 10).reshape(30, 42, 150)
    assert not X[:, 40:].any()
    np.testing.assert_allclose(X[-1, 3], solve(Y[3], MATRIX, 10), atol=1e-4)
    assert solve(Y[:0], MATRIX, 10).shape == (0, 150)
    assert not solve(Y, 0 * MATRIX, 10).any()
    np.testing.assert_allclose(solve(1e200 * Y[3], MATRIX, 1e201) / 1e200, X[0, 3], atol=1e-4)


def test_a_model_that_blows_up_cannot_spoil_the_answer():
    solver = LISTA(60)
    solver.steps.assign(np.full(60, 6))
    model = SparseModel(solver, factorise(MATRIX), 1.0)
    assert not np.isfinite(model(Y)).all()
    assert gaps(solve(Y, MATRIX, 1, model=model), Y, MATRIX, 1).max() <= 1e-4


def test_a_model_for_another_problem_is_refused_by_name(tmp_path):
    SparseModel(Searched(5), factorise(MATRIX), 1.0).save(tmp_path / "m.keras")
    assert gaps(solve(Y, MATRIX, 1, model=tmp_path / "m.keras"), Y, MATRIX, 1).max() <= 1e-4
    with pytest.raises(InputError, match=r"m\.keras was trained for `lam=1`, not 2"):
        solve(Y, MATRIX, 2, model=tmp_path / "m.keras")
    with pytest.raises(InputError, match=r"m\.keras was trained for another matrix"):
        solve(Y, MATRIX[::-1], 1, model=tmp_path / "m.keras")


def test_an_image_model_loads_but_solves_no_vectors(tmp_path):
    ImageModel(ADMM(3), lam=0.25).save(tmp_path / "m.keras")
    assert load_model(tmp_path / "m.keras").lam == 0.25
    with pytest.raises(InputError, match="trained on images"):
        solve(Y, MATRIX, 0.25, model=tmp_path / "m.keras")


@pytest.mark.usefixtures("either_way")
def test_rows_that_miss_the_tolerance_are_named():
    with pytest.warns(NotConverged, match="did not converge") as caught:
        X = solve(np.vstack([np.zeros(75), Y[:3]]), MATRIX, 1e-9, tolerance=1e-15)
    assert caught[0].message.rows.tolist() == [1, 2, 3]
    assert np.isfinite(X).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"Y": Y[:, 1:]}, "rows of 75"),
        ({"Y": Y * np.nan}, "NaN"),
        ({"A": MATRIX * np.inf}, "NaN"),
        ({"A": scipy.sparse.csr_array(MATRIX * np.nan)}, "NaN"),
        ({"A": "A.npy"}, "expected numbers"),
        ({"lam": 0}, "`lam` is 0"),
        ({"lam": -1, "nonnegative": True}, "`lam` is -1"),
        ({"lam": [1, 2]}, "`lam` .* each of the 40 rows"),
        ({"tolerance": -1}, "`tolerance`"),
        ({"ridge": np.inf}, "`ridge`"),
        ({"weights": np.ones(75)}, "`weights` .* 150 columns"),
        ({"sample_weights": np.zeros(75)}, "`sample_weights` are all zero"),
        ({"model": "m.keras", "intercept": True}, "plain LASSO"),
    ],
)
def test_bad_input_is_named(arguments, words):
    with pytest.raises(InputError, match=words):
        solve(**{"Y": Y, "A": MATRIX, "lam": 1} | arguments)


def test_the_command_keeps_a_matrix_sparse(run, tmp_path):
    scipy.sparse.save_npz(tmp_path / "A.npz", 2 * scipy.sparse.eye_array(10**5, format="csr"))
    np.save(tmp_path / "y.npy", y := np.linspace(-1, 1, 10**5))
    run("asista-solve y.npy --matrix=A.npz --lam=0 --nonnegative --output=x.npy")
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), np.maximum(y / 2, 0), atol=1e-9)


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("m.npy", "asista-solve Y.npy --matrix=A.npy --lam=1 --model=m.npy --output=m.npy"),
        ("checkpoint.npz", "asista-train --matrix=checkpoint.npz --workdir=."),
        ("matrix.npy", "asista-train --workdir=."),
    ],
)
def test_no_command_writes_over_a_users_file(file, line, run, tmp_path):
    with (tmp_path / file).open("wb") as stream:
        np.save(stream, Y)
    assert "overwritten" in run(line, status=1).stderr
    np.testing.assert_array_equal(np.load(tmp_path / file), Y)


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
