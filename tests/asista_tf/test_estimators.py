import inspect

import numpy as np
import pytest
import scipy.sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from asista_tf import estimators

X, y = load_diabetes(return_X_y=True)
EXACT = {"tol": 1e-12, "max_iter": 10**5}


def both(name, **options):
    return [getattr(home, name)(**options, **EXACT) for home in (estimators, linear_model)]


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", estimators.__all__)
def test_scikit_learn_accepts_it_as_one_of_its_own(name):
    ours, theirs = (getattr(home, name) for home in (estimators, linear_model))
    assert ours().get_params() == theirs().get_params()
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)
    check_estimator(ours(alphas=8) if name == "LassoCV" else ours())


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "options", "targets"),
    [
        ("Lasso", {"alpha": 0.1}, y[:, None]),
        ("Lasso", {"alpha": 0.1, "positive": True, "fit_intercept": False}, np.c_[y, -y]),
        ("ElasticNet", {"alpha": 0.01, "l1_ratio": 0.7}, np.c_[y, -y]),
        ("LassoCV", {"alphas": 20, "cv": 3}, y),
        ("LassoCV", {"alphas": [0.1, 1, 0.01], "positive": True}, y),
    ],
)
def test_it_fits_as_scikit_learn_does(name, options, targets, form, rng):
    data, weights = form(X + 0.01), rng.random(len(y))
    ours, theirs = (model.fit(data, targets, weights) for model in both(name, **options))
    for field in ["coef_", "intercept_"] + ["alpha_", "alphas_", "mse_path_"] * (name == "LassoCV"):
        np.testing.assert_allclose(
            getattr(ours, field), getattr(theirs, field), 1e-6, 1e-6, strict=True
        )
    np.testing.assert_allclose(ours.predict(data), theirs.predict(data), 1e-6, 1e-6, strict=True)


def test_a_grid_search_over_a_pipeline_scores_the_same():
    ours, theirs = (
        GridSearchCV(
            make_pipeline(PolynomialFeatures(), StandardScaler(), model),
            {"lasso__alpha": [1, 3, 10]},
            cv=2,
        ).fit(X, y)
        for model in both("Lasso")
    )
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), 1e-6)


def test_an_early_stop_warns_with_a_true_gap_and_a_warm_start_goes_on(rng):
    data = 1 + 0.05 * rng.standard_normal((30, 20))
    target = data @ rng.standard_normal(20)

    def objective(model):
        return np.mean((target - model.predict(data)) ** 2) / 2 + 1e-3 * np.abs(model.coef_).sum()

    best = objective(linear_model.Lasso(1e-3, fit_intercept=False, **EXACT).fit(data, target))
    model = estimators.Lasso(1e-3, fit_intercept=False, max_iter=3, warm_start=True)
    with pytest.warns(ConvergenceWarning):
        first = objective(model.fit(data, target))
        assert 0 < first - best <= model.dual_gap_
        assert objective(model.fit(data, target)) < first


@pytest.mark.parametrize(
    "options", [{"alpha": -1}, {"l1_ratio": 2}, {"tol": "low"}, {"max_iter": 0}]
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        estimators.ElasticNet(**options).fit(X, y)
