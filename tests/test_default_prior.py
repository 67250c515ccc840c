"""The default prior yields to clear data on every route, and says what it did."""

from itertools import product
from unittest.mock import patch

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import log_expit
from truth import assert_matches_weighted, simulate

import blr
from blr.model.moments import Spread
from blr.model.outliers import clipped


def incomes(rng):
    x = rng.pareto(0.7, (800, 1))
    return x, [0.8]


def mostly_zero(rng):
    x = rng.lognormal(0, 2.5, (1500, 1)) * (rng.random((1500, 1)) < 0.3)
    return x, [1.0]


def near_twins(rng, gap=0.1):
    first = rng.normal(50, 10, 600)
    return np.c_[first + rng.normal(0, gap, 600), first], [1.5 / gap, -1.5 / gap]


def nearer_twins(rng):
    return near_twins(rng, gap=0.001)


def sentinel_code(rng):
    X = rng.normal(size=(700, 2))
    X[:3, 0] = -1e7
    return X, [1.2, -0.7]


def common_code(rng):
    X = rng.normal(size=(700, 2))
    X[::11, 0] = 9999
    return X, [1.2, -0.7]


def sharp_threshold(rng):
    return rng.uniform(-3, 3, (600, 1)), [7.0]


def one_among_many(rng):
    return rng.normal(size=(500, 80)), [1.3, *[0] * 79]


PROBLEMS = (
    incomes,
    mostly_zero,
    near_twins,
    nearer_twins,
    sentinel_code,
    sharp_threshold,
    common_code,
)
FITS = {
    "fit": lambda X, y: blr.fit(X, y, method="ep"),
    "estimator": lambda X, y: blr.BayesianLogisticRegression().fit(X, y).posterior_,
}


def with_outcome(problem, seed):
    rng = np.random.default_rng(seed)
    X, slopes = problem(rng)
    return X, rng.logistic(size=len(X)) < X @ slopes - 0.5, slopes[0]


@pytest.mark.parametrize(
    ("problem", "fit"), [*product(PROBLEMS, FITS), (one_among_many, "estimator")]
)
def test_intervals_hold_a_clear_effect(problem, fit):
    hits = 0
    for seed in range(30):
        X, y, slope = with_outcome(problem, seed)
        lower, upper = FITS[fit](X, y).interval().iloc[1]
        hits += lower < slope < upper
    assert hits >= stats.binom.ppf(0.002, 30, 0.9)


def by_conjugate_gradients(X, y, **options):
    with patch("blr.api.large.MOST_FACTORED", 0):
        return blr.fit(X, y, rng=0, **options)


ROUTES = {
    "auto": lambda X, y: blr.fit(X, y, rng=0),
    "probit": lambda X, y: blr.fit(X, y, link="probit", method="laplace"),
    "sparse": lambda X, y: blr.fit(sparse.csr_array(X), y, method="laplace"),
    "dask": lambda X, y: blr.fit(da.from_array(X, 200), y, method="laplace"),
    "groups": lambda X, y: blr.fit(X, y, groups=np.arange(len(y)) % 20, draws=400, rng=0),
    "iterative": by_conjugate_gradients,
    "iterative, tuned": lambda X, y: by_conjugate_gradients(X, y, prior="evidence"),
    "update": lambda X, y: blr.fit(X[:50], y[:50], method="ep").update(X[50:], y[50:]),
}


@pytest.mark.parametrize(
    ("problem", "route"),
    [
        *product([incomes, sentinel_code, sharp_threshold], ROUTES),
        *((near_twins, route) for route in ROUTES if "iterative" not in route),
    ],
)
def test_every_route_ends_near_the_maximum_likelihood(problem, route):
    X, y, _ = with_outcome(problem, 0)
    estimate = blr.mle(X, y, link="probit" if route == "probit" else "logit")
    assert abs(ROUTES[route](X, y).coef["x0"] - estimate.coef["x0"]) < 1.2 * estimate.se["x0"]


@pytest.mark.parametrize("prior", [None, "evidence"])
def test_a_wide_fit_makes_room_for_one_strong_column(prior):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 600))
    post = blr.fit(X, rng.logistic(size=150) < 3 * X[:, 0], prior=prior, method="variational")
    assert post.coef["x0"] > 2 and "'x0'" in post.priors["widened to fit the data"]


def test_many_columns_share_the_variance_of_ten():
    X, y = simulate(200, 40, seed=0)
    X = np.c_[X, np.eye(200)[:, :30]]  # these hardly vary, and hardly count
    post = blr.fit(X, y, weights=1e-12, method="laplace")
    scale = 2.5 * np.sqrt(10 / (40 + 30 * 4 * 0.005 * 0.995))
    assert_allclose(post.sd[1:], scale / np.r_[2 * X[:, :40].std(axis=0), [1] * 30], rtol=1e-6)
    assert f"Normal(0, {scale:.3g})" in post.priors["slopes"]


def test_a_prior_that_is_given_is_never_widened():
    X, y, _ = with_outcome(sharp_threshold, 0)
    post = blr.fit(X, y, prior=blr.Normal(0, 0.3), method="laplace")
    assert post.coef["x0"] < 4 and "widened" not in repr(post)


@pytest.mark.parametrize("seed", range(4))
def test_clipping_and_widening_keep_the_invariances(seed):
    rng = np.random.default_rng(seed)
    dose = rng.lognormal(0, 2, 300) * (rng.random(300) < 0.4)
    data = pd.DataFrame(
        {"x": rng.standard_t(1.5, 300), "dose": dose, "g": rng.choice([*"abc"], 300)}
    )
    data["y"] = rng.logistic(size=300) < 3 * data.x + 7 * (data.g == "b") - 3

    def predictions(rows, new, **options):
        post = blr.fit("y ~ x * dose + g", rows, method="laplace", **options)
        assert "widened to fit the data" in post.priors
        return post.predict_proba(new)

    moved = data.assign(x=7 - 1e3 * data.x, dose=100 - data.dose, g=data.g.replace("b", "A1"))
    assert_allclose(predictions(moved, moved), predictions(data, data), atol=1e-6)
    weights = rng.integers(1, 4, 300)
    repeated = data.loc[rng.permutation(data.index.repeat(weights))]
    assert_allclose(
        predictions(data, data, weights=weights), predictions(repeated, data), atol=1e-6
    )


@pytest.mark.parametrize("n", [999, 60_001])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_clipped_spreads_match_their_definition(n, form):
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_cauchy(n), rng.pareto(1, n) * (rng.random(n) < 0.3), rng.normal(size=n)]
    X[7, 2] = 1e6
    expected = []
    for column in X.T:
        ends = np.quantile(column[column != 0], [0.05, 0.95], method="inverted_cdf")
        lower, upper = np.quantile(column[column != 0], [0.25, 0.75], method="inverted_cdf")
        ends = np.clip(ends, 26 * lower - 25 * upper, 26 * upper - 25 * lower)
        low, high = min(ends[0], 0), max(ends[1], 0)
        expected.append(np.clip(column, 2 * low - high, 2 * high - low).var())
    found = clipped(Spread.of(form(X), np.ones(n)), form(X), np.ones(n)).variance
    assert_allclose(found, expected, rtol=1e-9 if n < 1000 else 0.15)


def test_the_display_names_what_rests_on_the_prior():
    X, y = simulate(400, 2, seed=0)
    data = pd.DataFrame({"x": X[:, 0], "rare": 1 * (y.cumsum() * y).clip(0, 5) % 5 > 0, "y": y})
    assert "These rest on the prior: 'rare'." in " ".join(
        repr(blr.fit("y ~ .", data, rng=0)).split()
    )
    assert "rest on the prior" not in repr(blr.fit("y ~ x", data, rng=0))


def test_an_unchecked_gaussian_claims_no_probability():
    flights = blr.datasets.orings()
    for method, claims in ("laplace", False), ("variational", False), ("ep", False), ("auto", True):
        text = " ".join(repr(blr.fit("fail ~ temp", flights, method=method, rng=0)).split())
        assert ("with probability 95%" in text) == claims


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(23) % 3}])
def test_few_draws_are_worth_no_more_than_their_number(options):
    post = blr.fit("fail ~ temp", blr.datasets.orings(), draws=100, rng=0, **options)
    assert post.diagnostics.passed and 30 < post.diagnostics.ess_bulk <= 100
    assert post.summary()[["ess_bulk", "ess_tail"]].max(axis=None) <= 100
    assert post.loo().k_threshold == pytest.approx(2 / 3)  # from the 1,000 draws that it makes


def test_the_default_group_prior_is_the_half_t():
    rng, size = np.random.default_rng(0), 2 * 10**6
    data = {"k": [0, 1, 3, 3], "n": [3] * 4, "g": [*"abcd"]}
    level, sd = rng.normal(size=(size, 1)), 2.5 * np.abs(rng.standard_t(3, (size, 1)))
    eta = level + sd * rng.normal(size=(size, 4))
    loglik = log_expit(eta) @ data["k"] + log_expit(-eta) @ np.subtract(3, data["k"])
    post = blr.fit("k ~ (1|g)", data, trials="n", intercept_prior=blr.Normal(0, 1), rng=0)
    assert post.priors["sd of g"] == "HalfStudentT(3, 2.5)"
    draws = np.dstack([post.draws, np.log(post.scale_draws["g"])])
    assert_matches_weighted(draws, np.c_[level, np.log(sd)], loglik)

    narrow = post.sensitivity([0.1, 1]).loc["sd of g", "median"]
    again = blr.fit(
        "k ~ (1|g)",
        data,
        trials="n",
        intercept_prior=blr.Normal(0, 1),
        group_prior=blr.HalfStudentT(3, 0.25),
        rng=1,
    )
    below = (again.scale_draws["g"] < narrow[0.1]).mean()
    assert abs(below - 0.5) < 4 * np.sqrt(2 * 0.25 / again.diagnostics.ess_bulk)
    assert narrow[0.1] < 0.7 * narrow[1]
