import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.special import expit
from truth import plain_newton, simulate, with_ones

import blr


@pytest.mark.parametrize("shape", [(50, 2), (3000, 40), (60_000, 8), (150_000, 20), (2000, 150)])
def test_every_size_of_problem_matches_plain_newton(shape):
    X, y = simulate(*shape, seed=0)
    coef, cov = plain_newton(with_ones(X), y)
    est = blr.mle(X, y)
    assert_allclose(est.coef, coef, rtol=1e-8, atol=1e-11)
    assert_allclose(est.se, np.sqrt(cov.diagonal()), rtol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_any_affine_change_of_the_columns_gives_the_same_fit(seed):
    rng = np.random.default_rng(seed)
    X, y = simulate([200, 30_000][seed % 2], 4, seed)
    mixing = np.linalg.qr(rng.normal(size=(4, 4)))[0] * 10 ** rng.uniform(-5, 0, (4, 1))
    moved = (X @ mixing + rng.normal(size=4) * 100) * 10 ** rng.uniform(-60, 60, 4)
    est, expected = blr.mle(moved, y), blr.mle(X, y)
    assert_allclose(est.loglik, expected.loglik, rtol=1e-8)
    assert_allclose(est.predict_interval(moved), expected.predict_interval(X), rtol=1e-5)


def test_a_far_origin_without_an_intercept(base):
    X, y = base
    est = blr.mle(with_ones(X + np.array([1e7, 0, 0])), y, intercept=False)
    assert_allclose(est.summary()[1:], blr.mle(X, y).summary()[1:], rtol=1e-5)


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_size_of_the_weights_only_scales_the_errors(base, factor):
    est, expected = blr.mle(*base, weights=factor), blr.mle(*base)
    assert_allclose(est.coef, expected.coef, rtol=1e-9)
    assert_allclose(est.se * np.sqrt(factor), expected.se, rtol=1e-7)


@pytest.mark.parametrize("size", [10, 300, 1e4])
def test_offsets_that_saturate_the_start(base, size):
    X, y = base
    est = blr.mle(X, y, offset=size * X[:, 0])
    assert_allclose(est.coef + np.array([0, size, 0, 0]), blr.mle(X, y).coef, rtol=1e-7)


@pytest.mark.parametrize("size", [1e3, 1e9, 1e20])
@pytest.mark.parametrize("label", [0, 1])
def test_one_wild_value(base, size, label):
    X, y = base[0].copy(), base[1].copy()
    X[0, 0], y[0] = size, label
    est = blr.mle(X, y)
    terms = (
        with_ones(X)
        * np.where(y, expit(-with_ones(X) @ est.coef), -expit(with_ones(X) @ est.coef))[:, None]
    )
    assert_allclose(terms.sum(axis=0) / np.abs(terms).sum(axis=0), 0, atol=1e-7)


def test_a_rare_column_that_the_subsample_misses():
    X, y = simulate(100_000, 3, seed=1)
    X[:, 2] = np.arange(len(X)) < 5
    y[:5] = 1, 0, 1, 1, 0
    assert_allclose(blr.mle(X, y).coef, plain_newton(with_ones(X), y)[0], rtol=1e-8)
    y[:5] = 1
    found = blr.check_separation(X, y)
    assert (found.terms, found.rows.tolist()) == (["x2"], [0, 1, 2, 3, 4])


def terms_that_can_diverge(X, y):
    """Two linear programs for each coefficient, over all the rows."""
    signed = X * (2 * y - 1)[:, None]
    goals = np.eye(X.shape[1])
    reach = [
        max(
            -linprog(sign * goal, -signed, np.zeros(len(X)), bounds=(-1, 1)).fun for sign in (1, -1)
        )
        for goal in goals
    ]
    return np.flatnonzero(np.array(reach) > 1e-7)


@pytest.mark.parametrize("seed", range(60))
def test_separation_agrees_with_a_direct_linear_program(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(12, 40), rng.integers(1, 5)
    X = np.vstack([np.zeros(d), np.eye(d), rng.integers(0, rng.choice([2, 4]), (n, d))])
    y = 1 * (rng.random(len(X)) < expit((X - X.mean(axis=0)) @ rng.normal(0, 4, d)))
    names = np.array(["Intercept", *(f"x{j}" for j in range(d))])
    expected = list(names[terms_that_can_diverge(with_ones(X), y)])
    assert blr.check_separation(X * 10.0 ** rng.integers(-8, 9, d), y).terms == expected
    shifted = blr.check_separation(X + 1.7e9, y).terms
    assert set(shifted) - {"Intercept"} == set(expected) - {"Intercept"}


def test_a_separated_baseline_level_names_every_level():
    data = {"g": list("aaabbbccc"), "y": [0, 0, 0, 0, 1, 1, 0, 1, 1]}
    assert blr.check_separation("y ~ g", data).terms == ["Intercept", "g[T.b]", "g[T.c]"]


def test_large_separated_data():
    X, _ = simulate(50_000, 10, seed=0)
    assert blr.check_separation(X, X.sum(axis=1) > 0).kind == "complete"


def test_collinearity_is_named(base):
    X, y = base
    for extra, terms in (
        (X[:, 0] * 1.8 + 32, ["Intercept", "x0", "x3"]),
        (X[:, 0] + 1.7e9, ["Intercept", "x0", "x3"]),
        (1e-9 * (X[:, 1] - X[:, 2]), ["x1", "x2", "x3"]),
        (np.full(200, 0.1), ["Intercept", "x3"]),
        (np.full(200, 2020), ["Intercept", "x3"]),
        (np.zeros(200), ["x3"]),
    ):
        with pytest.raises(blr.CollinearityError) as error:
            blr.mle(np.c_[X, extra], y)
        assert error.value.terms == terms
    with pytest.raises(blr.CollinearityError, match="4 terms and only 3 rows"):
        blr.mle(X[:3], [0, 1, 0])
