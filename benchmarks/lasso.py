"""`asista_tf.solve` against scikit-learn and celer, all at a certified gap of 10⁻⁴ in every row."""

import functools
import time
import warnings

import celer
import common
import numpy as np
from common import data, header, row, runs, seconds
from sklearn.linear_model import lars_path_gram, lasso_path

import asista_tf
from asista_tf import synthetic
from asista_tf.unfolded.dictionary import factorise
from ldamp_tf.files.arrays import read_array

TOLERANCE = 1e-4
PEER_SECONDS = 1.5  # Peers solve one row at a time, so a sample of the rows gives their rate.
warnings.filterwarnings("ignore", module="sklearn|celer")


def problems():
    slides = synthetic.slides_matrix()
    for lam in (10, 1, 0.1):
        yield f"slides, λ = {lam}", synthetic.sample(slides, 10_000, 1)[1], slides, lam, False
    matrix = read_array(data("lista/D.mat"))
    y = read_array(data("lista/xtest_n500_p10.npy")).T @ matrix.T
    for lam in (0.1, 0.01):
        yield f"lista, λ = {lam}", y, matrix, lam, False
    scene = read_array(f"{data('unmixing/samson_1.mat')}:V").T
    library = read_array(f"{data('unmixing/spectral_library_samson.mat')}:A")
    yield "unmixing, λ = 0.005", scene, library, 0.005, True


def peers(matrix, lam, positive):
    """Each peer's leanest entry: a shared Gram matrix, no input checks, and the gap's own bound."""
    columns, gram, alpha = np.asfortranarray(matrix), matrix.T @ matrix, lam / len(matrix)

    def descent(y, tol):
        options = {"precompute": gram, "Xy": y @ matrix, "check_input": False, "max_iter": 10**6}
        return lasso_path(columns, y, alphas=[alpha], tol=tol, positive=positive, **options)[1][
            :, 0
        ]

    def lars(y, tol):
        options = {"alpha_min": alpha, "method": "lasso", "return_path": False, "max_iter": 5000}
        return lars_path_gram(y @ matrix, gram, n_samples=len(y), positive=positive, **options)[2]

    def working_sets(y, tol):
        return celer.celer_path(columns, y, "lasso", alphas=[alpha], tol=tol, positive=positive)[1][
            :, 0
        ]

    return {"scikit-learn descent": descent, "scikit-learn LARS": lars, "celer": working_sets}


def peer_seconds(peer, y, bounds, problem):
    """Seconds a row at the loosest setting that certifies 95% of the sample, if one does."""
    for slack in (1, 0.1, 1e-2, 1e-4, 1e-6):
        start, answers = time.perf_counter(), []
        for own, bound in zip(y, bounds, strict=True):
            answers.append(peer(own, slack * bound))
            if time.perf_counter() - start > PEER_SECONDS:
                break
        spent = time.perf_counter() - start
        if np.quantile(problem.gap(np.array(answers), y[: len(answers)])[0], 0.95) <= TOLERANCE:
            return spent / len(answers)
    return None


def many_rows():
    """Warm microseconds a row; a dash where a peer could not be brought to the gap"""
    header(
        "problem",
        "rows",
        "ours",
        "scikit-learn descent",
        "scikit-learn LARS",
        "celer",
        "speed-up",
        "ours for one row",
    )
    for name, y, matrix, lam, positive in problems():
        y = np.random.default_rng(0).permutation(np.ascontiguousarray(y))
        problem = factorise(matrix, positive).problem(np.float64(lam))
        solve = functools.partial(asista_tf.solve, A=matrix, lam=lam, nonnegative=positive)
        x = solve(y)
        assert np.max(problem.gap(x, y)[0]) <= TOLERANCE
        whole, one = seconds(
            lambda y=y, solve=solve: solve(y), lambda y=y, solve=solve: solve(y[0]), repeats=3
        )
        bounds = TOLERANCE * problem.objective(x, y).numpy() / np.sum(y**2, 1)
        rates = [
            peer_seconds(peer, y, bounds, problem) for peer in peers(matrix, lam, positive).values()
        ]
        cells = [f"{1e6 * rate:.0f}" if rate else "–" for rate in (whole / len(y), *rates)]
        row(
            name,
            len(y),
            *cells,
            f"{min(filter(None, rates)) * len(y) / whole:.1f}×",
            f"{1e6 * one:.0f}",
        )


def cold_and_large():
    """The slides' problem at λ = 10"""
    matrix = synthetic.slides_matrix()
    np.save(runs("A.npy"), matrix)
    np.save(runs("Y.npy"), synthetic.sample(matrix, 10_000, 1)[1])
    flags = {"matrix": runs("A.npy"), "lam": 10, "output": runs("X.npy")}
    (cold,) = seconds(lambda: common.command("asista-solve", runs("Y.npy"), **flags), repeats=2)
    code = "import asista_tf, numpy as np\n"
    code += "asista_tf.solve(np.tile(np.load({!r}), ({}, 1)), np.load({!r}), 10)"
    header("cold command on 10⁴ rows, seconds", "GiB beyond Y and X: 10⁴ rows", "10⁶ rows")
    peaks = [
        common.peak_gib(code.format(str(runs("Y.npy")), copies, str(runs("A.npy"))))
        - copies * 1e4 * 225 * 8 / 2**30
        for copies in (1, 100)
    ]
    row(cold, *peaks)


if __name__ == "__main__":
    common.main(many_rows, cold_and_large)
