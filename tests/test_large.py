"""The routes for many columns, against dense algebra on problems small enough for both."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from truth import assert_same_posterior, plain_newton, simulate, with_ones

import blr
from blr.api import large
from blr.model.design import some_rows


@pytest.fixture
def dense(monkeypatch):
    """Fit with the Cholesky factor, whatever the shape."""

    def fit(*data, **options):
        with monkeypatch.context() as patch:
            patch.setattr("blr.api.fitting.with_many_columns", lambda *_: None)
            return blr.fit(*data, **options)

    return fit


@pytest.fixture
def iterative(monkeypatch):
    """Fit by conjugate gradients, whatever the shape."""

    def fit(*data, **options):
        with monkeypatch.context() as patch:
            patch.setattr(large, "MOST_FACTORED", 0)
            post = blr.fit(*data, rng=0, **options)
        assert isinstance(post, large.IterativePosterior)
        return post

    return fit


PRIORS = [
    {},
    {"prior": blr.Normal(0.05, 0.3), "intercept_prior": blr.Flat()},
    {"prior": {"x0": blr.Flat(), "x1": blr.Normal(1, 2)}},
    {"prior": blr.Normal(0, 0.5), "intercept": False},
    {"prior": "evidence"},
    {"link": "probit", "offset": 0.5},
]


@pytest.mark.parametrize("options", PRIORS, ids=str)
def test_wide_laplace_equals_dense_laplace(options, dense):
    X, y = simulate(70, 130, seed=1, signal=3)
    X, new, y = X[:60] * np.geomspace(0.2, 5, 130) + 1, X[60:], y[:60]
    ours, theirs = (fit(X, y, method="laplace", **options) for fit in (blr.fit, dense))
    assert isinstance(ours, large.WidePosterior)
    close = {"rtol": 1e-4, "atol": 1e-7}
    np.testing.assert_allclose(ours.summary(), theirs.summary(), **close)
    np.testing.assert_allclose(ours.cov, theirs.cov, **close)
    np.testing.assert_allclose(ours.predict_proba(new), theirs.predict_proba(new), **close)
    np.testing.assert_allclose(ours.predict_interval(new), theirs.predict_interval(new), **close)
    if "Flat" not in str(options):
        assert ours.log_evidence == pytest.approx(theirs.log_evidence, abs=1e-6)
        np.testing.assert_allclose(ours.evidence_curve([0.5]), theirs.evidence_curve([0.5]), 1e-6)
    np.testing.assert_allclose(ours.sensitivity([2]), theirs.sensitivity([2]), **close)


@pytest.mark.parametrize("options", [{}, {"prior": blr.Normal(0, 0.3)}], ids=str)
def test_wide_softmax_equals_dense(options, dense):
    X = simulate(35, 110, seed=2)[0]
    labels = np.array(list("abc"))[X[:30, :3].argmax(axis=1)]
    ours, theirs = (fit(X[:30], labels, method="laplace", **options) for fit in (blr.fit, dense))
    np.testing.assert_allclose(ours.cov, theirs.cov, rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(ours.summary(), theirs.summary(), rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    draws = np.concatenate(ours.draws)
    assert (
        np.abs(np.corrcoef(draws.T) - theirs.cov / np.outer(theirs.sd, theirs.sd)).max(axis=None)
        < 6 / 4000**0.5
    )


def test_the_wide_default_is_the_true_posterior(dense):
    X, y = simulate(25, 101, seed=3)
    options = {"prior": blr.Normal(0, 0.4), "rng": 0}
    ours, theirs = blr.fit(X, y, **options), dense(X, y, method="hamiltonian", **options)
    assert ours.diagnostics.passed and "rows inform 25" in repr(ours)
    assert_same_posterior(ours, theirs)
    np.testing.assert_allclose(ours.interval(), theirs.interval(), atol=0.3 * theirs.sd.max())
    effects = ours.effects("x0"), theirs.effects("x0")
    assert abs(effects[0] - effects[1])["estimate"].item() < 4 * effects[1]["sd"].item() / 500**0.5
    assert ours.prior_predictive(draws=10).shape == ours.posterior_predictive(draws=10).shape


def test_wide_loo_agrees_with_dense_loo(dense):
    X, y = simulate(20, 101, seed=3)
    scores = [
        fit(X, y, prior=blr.Normal(0, 0.05), method="ep", rng=0).loo() for fit in (blr.fit, dense)
    ]
    assert abs(scores[0].elpd - scores[1].elpd) < 4 * np.hypot(scores[0].mcse, scores[1].mcse)


def test_a_very_wide_matrix_needs_no_square_of_its_columns():
    X = sparse.random_array((40, 60_000), density=0.01, rng=np.random.default_rng(0), format="csr")
    tracemalloc.start()
    post = blr.fit(X, np.arange(40) % 2, prior=blr.Normal(), method="laplace")
    assert post.sd.iloc[1:].max() == pytest.approx(1) and post.predict_proba(X).shape == (40, 2)
    assert tracemalloc.get_traced_memory()[1] < 200e6
    tracemalloc.stop()
    with pytest.raises(blr.UnsupportedError, match="covariance"):
        _ = post.cov


def assert_sds(estimated, exact, post):
    """Each of the sds is within five of its Monte Carlo errors."""
    np.testing.assert_allclose(estimated, exact, rtol=5 / np.sqrt(2 * post.draws[..., 0].size))


@pytest.mark.parametrize("options", PRIORS[:4] + PRIORS[5:], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_conjugate_gradients_find_laplaces_gaussian(options, form, iterative):
    X, y = simulate(300, 40, seed=4)
    X = X * (np.abs(X) > 1) * np.geomspace(0.1, 10, 40)
    X[:, 5] += 2000
    ours, exact = (
        iterative(form(X), y, method="laplace", **options),
        blr.fit(X, y, method="laplace", **options),
    )
    assert np.abs((ours.coef - exact.coef) / exact.sd).max() < 1e-3
    assert_sds(ours.sd, exact.sd, ours)
    np.testing.assert_allclose(ours.predict_proba(X), exact.predict_proba(X), atol=0.03)


def factor_frame(n, levels, seed=0):
    rng = np.random.default_rng(seed)
    g, x = rng.permutation(n) % levels, rng.normal(size=n)
    eta = rng.normal(size=levels)[g] + x
    frame = pd.DataFrame({"g": g, "h": rng.choice(list("abc"), n), "x": x + 50})
    return frame.assign(
        y=rng.random(n) < expit(eta),
        z=np.array(list("pqr"))[np.digitize(eta + rng.logistic(size=n), [-1, 1])],
    )


@pytest.mark.parametrize(
    "formula", ["y ~ C(g) + x", "y ~ C(g) * x + h", "y ~ C(g) * h", "z ~ C(g) + x"]
)
def test_conjugate_gradients_use_the_same_default_prior(formula, iterative):
    frame = factor_frame(600, 12)
    ours, exact = (
        iterative(formula, frame, method="laplace"),
        blr.fit(formula, frame, method="laplace"),
    )
    assert np.abs((ours.coef - exact.coef) / exact.sd).max(axis=None) < 1e-3
    assert_sds(ours.sd, exact.sd, ours)
    np.testing.assert_allclose(ours.predict_proba(frame), exact.predict_proba(frame), atol=0.03)
    np.testing.assert_allclose(
        ours.predict_interval(frame), exact.predict_interval(frame), atol=0.12
    )


@pytest.mark.parametrize("scale", [0.3, 1.0])
def test_the_iterative_default_is_near_the_true_posterior_where_laplace_is_not(scale, iterative):
    X, y = simulate(150, 90, seed=5, signal=4)
    options = {"prior": blr.Normal(0, scale)}
    exact = blr.fit(X, y, method="hamiltonian", rng=0, **options)
    ours, mode = iterative(X, y, **options), iterative(X, y, method="laplace", **options)
    errors = [np.sqrt(np.mean(((each.coef - exact.coef) / exact.sd) ** 2)) for each in (ours, mode)]
    assert errors[0] < 0.1 and errors[0] < errors[1] / 2.5
    assert ours.diagnostics.passed is None and "Not checked" in repr(ours) and "3.5%" in repr(ours)


@pytest.mark.parametrize("method", ["laplace", "variational"])
def test_iterative_tuning_finds_the_dense_scale(method, iterative):
    X, y = simulate(500, 90, seed=6)
    fits = [fit(X, y, prior="evidence", method=method) for fit in (iterative, blr.fit)]
    assert fits[0].prior_scales["slopes"] == pytest.approx(fits[1].prior_scales["slopes"], rel=0.1)


def test_a_factor_with_thousands_of_levels_stays_sparse():
    frame = factor_frame(30_000, 3000)
    tracemalloc.start()
    post = blr.fit("y ~ C(g) + x", frame, draws=800, rng=0)
    assert abs(post.coef["x"] - 1) < 0.4 and 0.01 < post.sd["x"] < 0.03
    assert post.predict_proba(frame[:9]).shape == (9, 2)
    assert tracemalloc.get_traced_memory()[1] < 30_000 * 3000 * 8 / 4
    tracemalloc.stop()
    for job in post.loo, post.sensitivity, post.evidence, post.prior_predictive:
        with pytest.raises(blr.UnsupportedError, match="conjugate gradients"):
            job()


def test_a_sparse_design_from_a_formula_is_the_dense_one():
    frame = factor_frame(3000, 200)
    post = blr.fit(
        "y ~ C(g) + x", frame, prior=blr.Normal(), intercept_prior=blr.Normal(), method="laplace"
    )
    X = with_ones(np.column_stack([np.eye(200)[frame["g"], 1:], frame["x"]]))
    mode, cov = plain_newton(X, frame["y"].to_numpy(), precision=1.0)
    np.testing.assert_allclose(post.coef, mode, atol=1e-7)
    np.testing.assert_allclose(post.sd, np.sqrt(cov.diagonal()), rtol=1e-6)
    assert post.effects({"x": 1, "g": (0, 1)}).shape == (2, 4)


def test_lazy_draws_notice_changed_rows_and_survive_pickling(iterative):
    X, y = simulate(6000, 50, seed=7)
    post = iterative(X, y)
    assert pickle.loads(pickle.dumps(post)).sd.equals(post.sd)
    post = iterative(X, y)
    X *= 2
    with pytest.raises(blr.InputError, match="changed in place"):
        _ = post.sd


def test_a_run_of_sparse_rows_is_not_copied_even_by_a_transpose():
    X = sparse.random_array((1000, 20), density=0.2, rng=np.random.default_rng(0), format="csr")
    part = some_rows(X, slice(100, 200))
    assert np.shares_memory(part.T.data, X.data)
    assert np.array_equal(part.toarray(), X.toarray()[100:200])
    assert some_rows(X, slice(5, 5)).T.shape == (20, 0)


def test_repeated_sparse_entries_are_added():
    X, y = simulate(50, 2, seed=8)
    halves = sparse.csr_array(
        (np.repeat(X / 2, 2), np.tile([0, 0, 1, 1], 50), np.arange(0, 201, 4))
    )
    np.testing.assert_allclose(
        blr.fit(halves, y, method="ep").coef, blr.fit(X, y, method="ep").coef
    )
    assert halves.nnz == 200
