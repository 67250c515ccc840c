import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_less
from problems import awkward
from scipy import integrate, stats
from scipy.special import log_ndtr, softmax
from truth import assert_moments, quadrature, simulate, with_ones

import blr
from blr.model.likelihood import Logit
from blr.model.links import Cloglog, Probit
from blr.model.softmax import Softmax


@pytest.mark.parametrize("family", [Logit(), Probit(), Cloglog(), Softmax(4), Softmax(3, False)])
def test_derivatives_match_finite_differences(family):
    rng, k = np.random.default_rng(0), family.n_predictors
    eta = rng.normal(0, 2, (k, 30))
    proba = family.proba(eta)
    counts, steps = rng.random(proba.shape), 1e-5 * np.eye(k)[..., None]
    assert_allclose(proba.sum(axis=0), 1)
    assert_allclose(
        family.loglik(eta, counts),
        (counts * np.log(proba + 1e-320)).sum(),
        rtol=1e-3 * (proba.min() == 0) + 1e-12,
    )

    def slope(function):
        return (function(eta + steps) - function(eta - steps)) / 2e-5

    close = {"rtol": 1e-6, "atol": 1e-8}
    assert_allclose(
        (counts * slope(family.log_proba)).sum(axis=1), family.score(eta, counts), **close
    )
    assert_allclose(-slope(lambda e: family.score(e, counts)), family.weight(eta, counts), **close)
    assert_allclose(slope(family.proba).swapaxes(0, 1), family.jacobian(eta), **close)
    assert_allclose(
        family.information(eta, counts), family.weight(eta, counts.sum(axis=0) * proba), **close
    )
    assert_allclose(family.proba(family.link(proba[:, 0])[:, None])[:, 0], proba[:, 0])
    for dtype in float, np.float32:
        extreme = np.resize(np.array([-1e6, -800, 800, 1e6], dtype), (k, 30))
        assert np.isfinite(family.score(extreme, counts.astype(dtype))).all()
        assert np.isfinite(family.loglik(extreme, counts.astype(dtype)))


@pytest.mark.parametrize("largest", [-3, 9, 30, 79, 200])
@pytest.mark.parametrize(("vectors", "rows"), [(1, 50), (40, 1003), (9000, 3)])
@pytest.mark.parametrize("equal_weights", [True, False])
def test_single_precision_keeps_the_log_likelihood(largest, vectors, rows, equal_weights):
    rng = np.random.default_rng(0)
    eta = (largest - rng.exponential(size=(vectors, 1, rows))).astype(np.float32)
    y, weights = rng.random(rows) < 0.1, 3 if equal_weights else rng.integers(1, 4, rows)
    counts = (np.stack([~y, y]) * weights).astype(np.float32)
    exact = -(np.logaddexp(0, np.where(y, -eta, eta)[:, 0].astype(float)) * weights).sum(axis=1)
    assert_allclose(Logit().loglik(eta, counts), exact, rtol=3e-7, atol=3e-7 * rows)


def test_single_precision_keeps_a_million_tiny_losses():
    eta = np.random.default_rng(0).normal(-11, 1, (1, 10**6)).astype(np.float32)
    counts = np.repeat(np.float32([[1], [0]]), 10**6, axis=1)
    assert abs(Logit().loglik(eta, counts) + np.log1p(np.exp(eta.astype(float))).sum()) < 1e-4


@pytest.mark.parametrize("seed", range(200, 218))
def test_probit_posteriors_match_quadrature(seed):
    p = awkward(seed)
    exact = quadrature(
        with_ones(p.X), p.weights * p.y, p.weights * (1 - p.y), p.scale, p.offset, log_ndtr
    )
    post, ep = p.fit(link="probit", rng=seed), p.fit(link="probit", method="ep")
    assert_moments(post, exact.mean, exact.sd)
    assert abs(post.log_evidence - exact.log_evidence) < 4 * post.diagnostics.log_evidence_error
    assert_array_less(np.abs(ep.coef - exact.mean) / exact.sd, 0.1)


@pytest.mark.parametrize("method", ["auto", "metropolis", "hamiltonian"])
@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (5, 5), (60, 200)])
def test_cloglog_posteriors_match_quadrature(successes, trials, method):
    def density(b):
        return stats.norm.pdf(b, 0, 4) * stats.binom.pmf(successes, trials, -np.expm1(-np.exp(b)))

    mass, first, second = (
        integrate.quad(lambda b, k=k: b**k * density(b), -40, 40, points=[-1, 1])[0]
        for k in range(3)
    )
    post = blr.fit(
        "k ~ 1",
        {"k": [successes]},
        trials=trials,
        link="cloglog",
        intercept_prior=blr.Normal(0, 4),
        method=method,
        rng=0,
    )
    assert_moments(post, first / mass, np.sqrt(second / mass - (first / mass) ** 2))


@pytest.mark.parametrize(("link", "noise"), [("probit", stats.norm), ("cloglog", stats.gumbel_l)])
def test_other_links_predict_by_integrating_into_the_tails(base, link, noise):
    post, new = (
        blr.fit(*base, link=link, method="laplace"),
        np.outer([-30, -5, 0, 4, 7, 30], [1, 0, 0]),
    )
    means, covariances = (
        with_ones(new) @ post.coef,
        with_ones(new) @ post.cov.to_numpy() @ with_ones(new).T,
    )
    z = np.linspace(-30, 30, 60_001)
    eta = means[:, None] + np.sqrt(covariances.diagonal())[:, None] * z
    expected = [np.trapezoid(tail(eta) * stats.norm.pdf(z), z) for tail in (noise.sf, noise.cdf)]
    assert_allclose(post.predict_proba(new).T, expected, rtol=1e-4)
    with pytest.raises(blr.UnsupportedError, match="effects"):
        post.odds_ratios()
    assert "odds ratio (95%)" not in repr(post)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
@pytest.mark.parametrize("y", [[0, 1, 0, 1, 1], [0, 1, 0, 0, 0], [0, 0, 0, 1, 1]])
def test_separation_is_found_under_every_link(link, y):
    with pytest.raises(blr.SeparationError):
        blr.mle([0, 0, 0, 1, 1], y, link=link)


def three_classes(n, d, seed, signal=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    utility = signal * X @ rng.normal(size=(d, 3)) / np.sqrt(d) + rng.gumbel(size=(n, 3))
    return X, np.array(list("abc"))[utility.argmax(axis=1)]


@pytest.mark.parametrize("method", ["auto", "metropolis", "hamiltonian"])
def test_a_flat_prior_on_softmax_gives_dirichlet_shares(method):
    from scipy.special import digamma, polygamma

    counts, flat = np.array([3, 2, 9]), blr.Flat()
    post = blr.fit(
        "y ~ 1", {"y": list("abc")}, weights=counts, intercept_prior=flat, method=method, rng=0
    )
    assert_moments(
        post, digamma(counts[1:]) - digamma(3), np.sqrt(polygamma(1, counts[1:]) + polygamma(1, 3))
    )
    assert_allclose(post.predict_proba({"any": [0]})[0], counts / 14, atol=4 * 0.13 / np.sqrt(1000))


def test_a_kept_softmax_gaussian_matches_an_exact_sampler():
    X, y = three_classes(1500, 6, seed=0, signal=2)
    kept, exact = blr.fit(X, y, rng=0), blr.fit(X, y, method="metropolis", draws=40_000, rng=0)
    assert kept.method == "laplace"
    assert_array_less(np.abs(kept.coef - exact.coef) / exact.sd, 0.05)
    assert_allclose(kept.sd, exact.sd, rtol=0.05 / np.sqrt(2))
    assert_allclose(kept.predict_proba(3 * X[:20]), exact.predict_proba(3 * X[:20]), atol=0.004)
    assert_allclose(kept.predict_interval(X[:20]), exact.predict_interval(X[:20]), atol=0.01)
    assert_allclose(kept.effects(), exact.effects(), atol=0.003)
    assert abs(kept.loo().p_loo - 14) < 1.5


def test_softmax_with_a_rare_class_or_separation_is_sampled():
    X, y = three_classes(2000, 2, seed=0)
    y[y == "c"], y[:6] = "b", "c"
    assert blr.fit(X, y, rng=0).method != "laplace"
    iris = blr.datasets.iris()
    post = blr.fit("species ~ .", iris, rng=0)
    assert post.method != "laplace" and post.diagnostics.passed
    assert post.evaluate().summary()["accuracy"] > 0.95
    assert post.summary().loc[("virginica", "petal_length"), "lower"] > 0
    assert "virginica: petal_length" in repr(post)
    simulated = post.posterior_predictive(draws=4000, rng=0)
    assert_allclose(
        (simulated == 1).mean(axis=0), post.predict_proba(iris)[:, 1], atol=4 * 0.5 / np.sqrt(4000)
    )


def test_a_softmax_gaussian_predicts_by_integrating():
    X, y = three_classes(30, 2, seed=1)
    post = blr.fit(X, y, method="laplace", draws=400_000, rng=0)
    eta = np.pad(post.draws.reshape(-1, 2, 3) @ with_ones(4 * X[:5]).T, ((0, 0), (1, 0), (0, 0)))
    assert_allclose(post.predict_proba(4 * X[:5]), softmax(eta, axis=1).mean(axis=0).T, atol=0.004)


def test_large_softmax_matches_scikit_learn():
    from sklearn.linear_model import LogisticRegression

    X, y = three_classes(40_000, 8, seed=0)
    peer = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(blr.mle(X + 500, y).coef.iloc[:, 1:], peer.coef_[1:] - peer.coef_[0], atol=1e-8)


@pytest.mark.parametrize(
    ("entry", "options", "message"),
    [
        (blr.fit, {"method": "gibbs"}, "gibbs"),
        (blr.fit, {"method": "ep"}, "'ep' needs two"),
        (blr.fit, {"link": "probit"}, "link='logit'"),
        (blr.mle, {"offset": 1.0}, "no offset"),
        (blr.firth, {}, "two classes"),
    ],
)
def test_what_softmax_cannot_do_is_refused_by_name(entry, options, message):
    with pytest.raises(blr.UnsupportedError, match=message):
        entry(*three_classes(50, 2, seed=0), **options)


def test_an_identifier_is_not_taken_for_classes():
    X, _ = simulate(500, 2, seed=0)
    with pytest.raises(blr.InputError, match="identifier"):
        blr.fit(X, [f"id{row}" for row in range(500)])
