"""The shortcuts that many rows allow, against the same data as a small table of counts."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_less
from scipy.special import expit
from truth import assert_moments, assert_same_posterior, quadrature, simulate, with_ones

import blr

PRIORS = {"prior": blr.Normal(0, 2.5), "intercept_prior": blr.Normal(0, 2.5)}


def table(n_classes=2, rare=(0, 9, 1)):
    """Distinct rows and their repeats: three common doses, and a rare category."""
    X = np.repeat([[-1, 0], [0, 0], [1, 0], [0, 1]], n_classes, axis=0)
    counts = np.array([[7000, 2000, 3000], [5000, 4000, 3000], [2000, 6000, 4000], rare])
    return X, np.tile(range(n_classes), 4), counts[:, :n_classes].ravel()


def repeated(X, y, counts):
    return np.repeat(X, counts, axis=0), np.repeat(y, counts)


def test_a_rare_category_among_many_rows_is_sampled_alone_and_matches_quadrature():
    X, y, counts = table()
    post = blr.fit(*repeated(X, y, counts), **PRIORS, rng=0)
    exact = quadrature(with_ones(X), counts * y, counts * (1 - y), 2.5)
    assert "26,000 well-determined rows" in repr(post)
    assert_moments(post, exact.mean, exact.sd)
    assert abs(post.log_evidence - exact.log_evidence) < 4 * post.diagnostics.log_evidence_error


@pytest.mark.parametrize(("n_classes", "prior"), [(2, blr.Flat()), (3, None)])
def test_so_it_is_under_a_flat_prior_and_with_many_classes(n_classes, prior):
    X, y, counts = table(n_classes, rare=(1, 9, 1))
    options = {"prior": prior, "classes": range(n_classes), "rng": 0}
    post = blr.fit(*repeated(X, y, counts), **options)
    exact = blr.fit(X, y, weights=counts, method="hamiltonian", **options)
    assert "well-determined" in repr(post) and "well-determined" not in repr(exact)
    assert_same_posterior(post, exact)


@pytest.mark.parametrize("method", ["auto", "laplace"])
@pytest.mark.parametrize(("n_classes", "link"), [(2, "logit"), (2, "cloglog"), (3, "logit")])
def test_loo_by_quadrature_matches_reweighting_the_table(n_classes, link, method):
    X, y, counts = table(n_classes, rare=(3, 9, 4))
    counts = np.maximum(counts // 2, 1)
    options = {"classes": range(n_classes), "link": link, "method": method, "rng": 0}
    many = blr.fit(*repeated(X, y, counts), **options).loo()
    few = blr.fit(X, y, weights=counts, draws=40_000, **options).loo()
    assert abs(many.elpd - few.elpd) < 4 * np.hypot(many.mcse, few.mcse)
    assert_allclose(many.p_loo, few.p_loo, rtol=0.1)


@pytest.mark.parametrize("rare", [(0, 9), (3000, 4000)])
def test_effects_on_many_rows_are_those_of_the_draws(rare):
    X, y = repeated(*table(rare=(*rare, 0)))
    post = blr.fit(X, y, method="metropolis", draws=1000, rng=0)
    draws, (doses, sizes) = np.concatenate(post.draws), np.unique(X[:, 0], return_counts=True)
    eta = draws[:, :1] + draws[:, 1:2] * doses
    gaps = (expit(eta + draws[:, 2:]) - expit(eta)) @ sizes / len(y)
    expected = np.r_[gaps.mean(), gaps.std(), np.quantile(gaps, [0.025, 0.975])]
    assert_array_less(np.abs(post.effects("x1").iloc[0] - expected), 0.05 * gaps.std())


def test_no_call_holds_rows_by_draws():
    X, y = simulate(10_000, 3, seed=0)
    post, frame = blr.fit(X, y, method="metropolis", rng=0), pd.DataFrame(X).add_prefix("x")
    tracemalloc.start()
    post.predict_proba(frame), post.predict_interval(X), post.loo(), post.effects()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 10_000 * 4000 / 8
