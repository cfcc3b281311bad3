"""`asista_tf` beside scikit-learn, celer and SPAMS, at a duality gap of 10⁻⁴ in every row.

All get the threads that BLAS has, which OMP_NUM_THREADS sets. Gaps are checked here, from x alone.
"""

import functools
import tracemalloc
import warnings

import celer
import common
import numpy as np
import scipy.sparse
import spams
import threadpoolctl
from common import data, header, row
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV

import asista_tf
from asista_tf import estimators, synthetic
from ldamp_tf.files.arrays import read_array

TOLERANCE = 1e-4
PEER_SECONDS = 0.4  # Peers take their rows one by one, so a sample of this length gives their rate.
SLACKS = (1, 0.3, 0.1, 1e-2, 1e-4)
THREADS = max(library["num_threads"] for library in threadpoolctl.threadpool_info())
warnings.filterwarnings("ignore", module="sklearn|celer")


def timed(job, repeats=1):
    """The least time of some runs, and the result."""
    times = []
    for _ in range(repeats):
        start, result = common.clock(), job()
        times.append(common.clock() - start)
    return min(times), result


def certify(x, y, matrix, lam, positive=False):
    """The worst relative gap; and the `tol` that asks scikit-learn for 10⁻⁴ in every row."""
    x, y = np.atleast_2d(x, y)
    residual = y - x @ matrix.T
    objective = np.sum(residual**2, 1) / 2 + lam * np.abs(x).sum(1)
    pull = residual @ matrix
    dual = residual * (lam / np.maximum((pull if positive else np.abs(pull)).max(1), lam))[:, None]
    gap = 1 - np.sum(dual * (y - dual / 2), 1) / objective
    return gap.max(), TOLERANCE * np.min(objective / np.sum(y**2, 1))


def at_the_gap(solver, check, tol, repeats=1):
    """Seconds at the loosest `tol` whose answer is certified, if one is."""
    for slack in SLACKS:
        spent, x = timed(functools.partial(solver, slack * tol))
        if check(x)[0] <= TOLERANCE:
            again = [timed(functools.partial(solver, slack * tol))[0] for _ in range(repeats - 1)]
            return min([spent, *again])
    return None


def batch_problems():
    slides = synthetic.slides_matrix()
    for lam in (10, 1, 0.1):
        yield f"slides, λ = {lam}", synthetic.sample(slides, 5000, 1)[1], slides, lam, False
    matrix = np.float64(read_array(data("lista/D.mat")))
    y = read_array(data("lista/xtest_n500_p10.npy")).T @ matrix.T
    for lam in (0.1, 0.01):
        yield f"lista, λ = {lam}", y, matrix, lam, False
    scene = read_array(f"{data('unmixing/samson_1.mat')}:V").T
    library = read_array(f"{data('unmixing/spectral_library_samson.mat')}:A")
    yield "unmixing, λ = 0.005", scene, library, 0.005, True


def batch_peers(matrix, lam, positive):
    """Each as (rows, tol) → x."""
    columns = np.asfortranarray(matrix)
    options = {"alpha": lam / len(matrix), "fit_intercept": False, "positive": positive}

    def descent(y, tol, precompute):
        model = linear_model.Lasso(tol=tol, precompute=precompute, max_iter=10**6, **options)
        return model.fit(columns, y.T).coef_

    def lars(y, _):
        return linear_model.LassoLars(fit_path=False, **options).fit(columns, y.T).coef_

    def working_sets(y, tol):
        return [celer.Lasso(tol=tol, **options).fit(columns, own).coef_ for own in y]

    def homotopy(y, _):
        rows = np.asfortranarray(y.T)
        return spams.lasso(rows, columns, lambda1=lam, pos=positive, numThreads=THREADS).toarray().T

    return {
        "Lasso": functools.partial(descent, precompute=False),
        "Lasso, Gram": functools.partial(descent, precompute=True),
        "LassoLars": lars,
        "celer": working_sets,
        "SPAMS": homotopy,
    }


def peer_rate(peer, y, x, *problem):
    """Seconds a row, on as many rows as fit `PEER_SECONDS`."""
    count = 2
    while True:
        sample, tol = y[:count], certify(x[:count], y[:count], *problem)[1]
        check = functools.partial(lambda own, found: certify(found, own, *problem), sample)
        spent = at_the_gap(functools.partial(peer, sample), check, tol, 3 if count > 2 else 1)
        if not spent or spent > PEER_SECONDS / 2 or count == len(y):
            return spent and spent / count
        count = min(int(count * min(PEER_SECONDS / spent, 16)), len(y))


def batches():
    """Microseconds a row, with the set-up; a dash where a peer could not be brought to the gap"""
    names = batch_peers(np.eye(1), 1, False)
    header("problem", "rows", "ours", *names, "over scikit-learn's best", "over the best peer")
    for name, y, matrix, lam, positive in batch_problems():
        rng = np.random.default_rng(0)
        y, problem = rng.permutation(np.ascontiguousarray(y)), (matrix, lam, positive)

        def ours(y=y, matrix=matrix, lam=lam, positive=positive, rng=rng):
            order = rng.permutation(matrix.shape[1])  # So that no factor is found in the cache.
            x = asista_tf.solve(y, matrix[:, order], lam, nonnegative=positive)
            return x, order

        spent, (x, order) = timed(ours, 3)
        x, own = x[:, np.argsort(order)], spent / len(y)
        assert certify(x, y, *problem)[0] <= TOLERANCE
        rates = [peer_rate(peer, y, x, *problem) for peer in batch_peers(*problem).values()]
        cells = [f"{1e6 * rate:.0f}" if rate else "–" for rate in (own, *rates)]
        leads = [f"{min(filter(None, some)) / own:.1f}×" for some in (rates[:3], rates)]
        row(name, len(y), *cells, *leads)


def drawn(shape, entries, share, seed, density=None, positive=False):
    """A new matrix, one y with 5% of noise, and λ as a share of the least that gives zero."""
    rng = np.random.default_rng(seed)
    if density:
        draw = {"rng": rng, "data_sampler": lambda size: rng.standard_normal(size)}
        matrix = scipy.sparse.random_array(shape, density=density, format="csc", **draw)
    else:
        matrix = rng.standard_normal(shape)
    x = np.zeros(shape[1])
    x[rng.choice(len(x), entries, replace=False)] = rng.standard_normal(entries)
    y = matrix @ (np.abs(x) if positive else x)
    y += 0.05 * y.std() * rng.standard_normal(len(y))
    return y, matrix, share * np.abs(y @ matrix).max()


def one_fit(y, matrix, lam, positive):
    options = {"alpha": lam / len(y), "fit_intercept": False, "positive": positive}

    def peer(kind, **more):
        return lambda tol: kind(tol=tol, **options, **more).fit(matrix, y).coef_

    def homotopy(_):
        given = np.asfortranarray(y[:, None]), np.asfortranarray(matrix)
        return spams.lasso(*given, lambda1=lam, pos=positive, numThreads=THREADS).toarray().T

    return (
        lambda: asista_tf.solve(y, matrix, lam, nonnegative=positive),
        lambda x: certify(x, y, matrix, lam, positive),
        peer(linear_model.Lasso, max_iter=10**6),
        peer(celer.Lasso),
        homotopy if isinstance(matrix, np.ndarray) else None,
    )


def one_path(y, matrix, lam, _):
    lams = np.geomspace(np.abs(y @ matrix).max(), lam, 100)
    options = {"alphas": lams / len(y)}
    return (
        lambda: asista_tf.path(y, matrix, lams),
        lambda x: certify(x, np.tile(y, (100, 1)), matrix, lams),
        lambda tol: linear_model.lasso_path(matrix, y, tol=tol, max_iter=10**6, **options)[1].T,
        lambda tol: celer.celer_path(matrix, y, "lasso", tol=tol, **options)[1].T,
        None,
    )


def one_search(y, matrix, lam, _):
    """Three values of α and five folds. The refit at the best α is what is certified."""

    def search(kind, tol, **more):
        grid = {"alpha": lam / len(y) * np.array([1, 3, 10])}
        return GridSearchCV(kind(tol=tol, **more), grid, cv=5).fit(matrix, y).best_estimator_

    return (
        lambda: search(estimators.Lasso, TOLERANCE),
        lambda best: certify(
            best.coef_, y - y.mean(), matrix - matrix.mean(0), best.alpha * len(y)
        ),
        functools.partial(search, linear_model.Lasso, max_iter=10**6),
        functools.partial(search, celer.Lasso),
        None,
    )


SINGLES = {  # The job; then shape, entries of x, share of λ, density, and x ≥ 0.
    "75×150": (one_fit, (75, 150), 12, 0.01, None, False),
    "250×500, x ≥ 0": (one_fit, (250, 500), 40, 0.01, None, True),
    "2000×8000": (one_fit, (2000, 8000), 100, 0.05, None, False),
    "20000×200": (one_fit, (20000, 200), 20, 0.01, None, False),
    "sparse 20000×50000": (one_fit, (20000, 50000), 1000, 0.01, 1e-3, False),
    "path of 100 λ, 250×500": (one_path, (250, 500), 40, 0.01, None, False),
    "3×5 grid search, 250×500": (one_search, (250, 500), 40, 0.01, None, False),
}


def singles():
    """Milliseconds for the first call on a new matrix: the median of three matrices"""
    header("problem", "ours", "scikit-learn", "celer", "SPAMS", "ours / scikit-learn")
    for name, (job, shape, entries, share, density, positive) in SINGLES.items():
        job(*drawn((40, 60), 5, 0.1, 99), positive)[0]()  # The warm-up.
        times = []
        for seed in range(3):
            ours, check, *peers = job(
                *drawn(shape, entries, share, seed, density, positive), positive
            )
            spent, x = timed(ours)
            gap, tol = check(x)
            assert gap <= TOLERANCE
            times.append([spent, *((p and at_the_gap(p, check, tol)) or np.nan for p in peers)])
        medians = np.median(times, 0)
        cells = ["–" if np.isnan(spent) else f"{1e3 * spent:.1f}" for spent in medians]
        row(name, *cells, medians[0] / medians[1])


def growth():
    """Milliseconds, and MiB allocated beside the input and x, as a job grows tenfold"""
    slides = synthetic.slides_matrix()
    jobs = {
        "10⁴ → 10⁵ rows of the slides": lambda k: (
            synthetic.sample(slides, k * 10**4, 1)[1],
            slides,
            10,
        ),
        "1000×2000 → 1000×20000": lambda k: drawn((1000, k * 2000), 50, 0.05, 0),
        "10⁴×200 → 10⁵×200": lambda k: drawn((k * 10**4, 200), 20, 0.01, 0),
        "sparse, 20000×50000 → 200000×500000": lambda k: drawn(
            (k * 20000, k * 50000), k * 1000, 0.01, 0, 1e-3 / k
        ),
    }
    header("job", "time", "tenfold", "ratio", "memory", "tenfold", "ratio")
    for name, make in jobs.items():
        times, peaks = [], []
        for factor in (1, 10):
            job = functools.partial(asista_tf.solve, *make(factor))
            times.append(1e3 * timed(job, 5)[0])
            tracemalloc.start()
            size = job().nbytes
            peaks.append((tracemalloc.get_traced_memory()[1] - size) / 2**20)
            tracemalloc.stop()
        row(name, *(f"{v:.1f}" for a, b in (times, peaks) for v in (a, b, b / a)))


if __name__ == "__main__":
    common.main(batches, singles, growth)
