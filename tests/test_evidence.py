import pickle

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal, assert_array_less
from problems import awkward
from scipy import stats
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from truth import assert_moments, plain_newton, quadrature, simulate, with_ones

import blr
from blr.approx.laplace import laplace
from blr.assess.loo import smoothed_weights
from blr.model.model import plain_model
from blr.optimize.irls import find_mode
from blr.sampling.bridge import by_bridge
from blr.sampling.chains import run_chains
from blr.sampling.gibbs import gibbs_sweep


def normal(scale):
    return {"prior": blr.Normal(0, scale), "intercept_prior": blr.Normal(0, scale)}


@pytest.mark.parametrize("seed", range(100, 118))
def test_evidence_ep_and_gibbs_match_quadrature_on_awkward_problems(seed):
    problem = awkward(seed)
    exact, post, ep = problem.exact(), problem.fit(rng=seed), problem.fit(method="ep")
    assert abs(post.log_evidence - exact.log_evidence) < 4 * post.diagnostics.log_evidence_error
    assert post.diagnostics.log_evidence_error < 0.01
    assert_array_less(np.abs(ep.coef - exact.mean) / exact.sd, 0.05)
    assert abs(ep.log_evidence - exact.log_evidence) < 0.15
    assert_moments(problem.fit(method="gibbs", rng=seed), exact.mean, exact.sd)


def test_the_plain_gibbs_sweep_is_right_without_the_extra_move():
    rng = np.random.default_rng(0)
    x, offset = rng.normal(size=12), rng.normal(size=12)
    counts = rng.choice([0, 0.4, 1, 3], (2, 12)) + np.array([[0], [0.1]])
    model = plain_model(x, np.zeros(12), prior_sd=2)
    model = type(model)(model.design, counts, model.family, model.prior, offset)
    exact = quadrature(with_ones(x), counts[1], counts[0], 2, offset)
    sweep, beta = gibbs_sweep(model, rng), np.zeros((20_000, 2))
    for _ in range(20):
        beta = sweep(beta)
    assert_array_less(np.abs(beta.mean(axis=0) - exact.mean), 4 * exact.sd / np.sqrt(20_000))
    assert_allclose(beta.std(axis=0), exact.sd, rtol=4 / np.sqrt(40_000))


@pytest.mark.parametrize(("y", "weight", "scale"), [(1, 1, 0.5), (0, 1, 30), (1, 0.3, 200)])
def test_ep_is_exact_for_one_row(y, weight, scale):
    post = blr.fit(
        [[1.0]],
        [y],
        intercept=False,
        prior=blr.Normal(0, scale),
        weights=weight,
        offset=3,
        method="ep",
    )
    exact = quadrature(np.ones((1, 1)), *weight * np.array([[y], [1 - y]]), scale, 3, nodes=20_001)
    assert_allclose([*post.coef, *post.sd], [*exact.mean, *exact.sd], rtol=1e-6)
    assert_allclose(post.log_evidence, exact.log_evidence, atol=1e-6)


def test_ep_and_bridge_sampling_agree_on_nearly_separable_data():
    X, y = load_breast_cancer(return_X_y=True)
    ep, posts = blr.fit(X, y, method="ep"), [blr.fit(X, y, rng=seed) for seed in range(4)]
    draws = np.concatenate([post.draws.reshape(-1, 31) for post in posts])
    assert_array_less(np.abs(ep.coef - draws.mean(axis=0)) / draws.std(axis=0), 0.05)
    estimates, error = (
        [post.log_evidence for post in posts],
        posts[0].diagnostics.log_evidence_error,
    )
    assert np.ptp(estimates) < 6 * error < 0.15
    assert abs(ep.log_evidence - np.mean(estimates)) < 0.5


def test_bridge_sampling_is_right_and_knows_its_error():
    x = np.array([-2, -1, -0.5, 0.3, 1, 3])
    model, scores = plain_model(x, x > 0, prior_sd=5), []
    truth = quadrature(with_ones(x), 1.0 * (x > 0), 1.0 * (x < 0), 5).log_evidence
    gaussian, rng = laplace(find_mode(model)), np.random.default_rng(0)
    for _ in range(40):
        draws = run_chains(model, gaussian, "metropolis", 2000, 3, rng).draws
        mass = by_bridge(model, gaussian, draws, rng)
        scores.append((mass.log + model.prior.log_normaliser - truth) / mass.error)
    assert stats.kstest(scores, "norm").pvalue > 0.001


def test_the_default_evidence_depends_on_no_units_and_needs_a_proper_prior(base):
    X, y = base
    moved = X * [1e8, 1, 1e-8] + [0, 1.7e9, 0]
    expected = blr.fit(X, y, method="laplace").log_evidence
    assert_allclose(blr.fit(moved, y, method="laplace").log_evidence, expected, atol=1e-5)
    with pytest.raises(blr.InputError, match="Flat"):
        _ = blr.fit(X, y, intercept_prior=blr.Flat()).log_evidence


def fixed_point_gaps(X, y, precisions):
    """MacKay's condition, by term: precision times squared weight, less its effective share."""
    mode, cov = plain_newton(with_ones(X), y, np.diag(np.r_[0, precisions]))
    return precisions * mode[1:] ** 2 - (1 - precisions * cov.diagonal()[1:])


@pytest.mark.parametrize("shape", [(60, 5), (1000, 20), (40, 100), (60_000, 10)])
def test_tuning_finds_mackays_fixed_point(shape):
    X, y = simulate(*shape, seed=0, signal=3)
    prior = blr.Tuned(blr.Normal(0, 1))
    post = blr.fit(X, y, prior=prior, intercept_prior=blr.Flat(), method="laplace")
    precisions = np.full(shape[1], post.prior_scales["slopes"] ** -2)
    assert abs(fixed_point_gaps(X, y, precisions).sum()) < 1e-3


def test_relevance_determination_switches_off_what_the_data_do_not_support():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    y = rng.random(400) < expit(2 * X[:, 0] - X[:, 1])
    prior = blr.Tuned(blr.Normal(0, 1), per_term=True)
    post = blr.fit(X, y, prior=prior, intercept_prior=blr.Flat(), method="laplace")
    scales = np.array(list(post.prior_scales.values()))
    on = scales > 0
    assert on[:2].all() and (~on).sum() >= 4
    assert_allclose(fixed_point_gaps(X[:, on], y, scales[on] ** -2), 0, atol=1e-3)
    assert_allclose(post.coef[1:][~on], 0, atol=1e-10)


@pytest.mark.parametrize("prior", ["evidence", "ard"])
def test_tuned_predictions_depend_on_no_coding(prior):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {"x": rng.normal(size=300), "z": rng.normal(size=300), "g": rng.choice(list("abc"), 300)}
    )
    data["y"] = rng.random(300) < expit(data.x * data.z + (data.g == "b"))
    other = data.assign(x=2000 + 5 * data.x, g=pd.Categorical(data.g, list("cab")))
    first, second = (
        blr.fit("y ~ x * z + g", d, prior=prior, method="laplace").predict_proba(d)
        for d in (data, other)
    )
    assert_allclose(first, second, rtol=1e-4)


def test_tuning_on_separated_data_stays_finite():
    x = np.linspace(-1, 1, 40)
    post = blr.fit(x, x > 0, prior="evidence", rng=0)
    assert 1 < post.prior_scales["slopes"] < 1000
    assert post.diagnostics.passed


def test_the_evidence_curve_is_laplaces_evidence_at_each_scale(base):
    curve = blr.fit(*base, **normal(2), rng=0).evidence_curve([0.1, 3])
    for scale, value in curve["log_evidence"].items():
        other = blr.fit(
            *base,
            prior=blr.Normal(0, 2 * scale),
            intercept_prior=blr.Normal(0, 2),
            method="laplace",
        )
        assert_allclose(value, other.log_evidence, atol=1e-7)
    assert 1 < curve["effective_parameters"].iloc[0] < curve["effective_parameters"].iloc[1] < 4


def test_psis_matches_arviz():
    # With a square number of draws, ArviZ's tail is as long as R's and ours.
    log_weights = np.sort(
        np.random.default_rng(0).standard_t(5, (20, 3600)) * np.geomspace(0.01, 2, 20)[:, None]
    )
    theirs, k = array_stats.psislw(-log_weights)
    ours = smoothed_weights(log_weights)
    assert_allclose(ours[0], np.exp(theirs), rtol=1e-8)
    assert_allclose(ours[1], k, rtol=1e-8)
    assert_array_equal(smoothed_weights(np.zeros((1, 1000)))[0], 0.001)


def exact_loo(x, y, weights, scale):
    """Each row's predictive density is a ratio of two evidences."""

    def log_evidence(w):
        return quadrature(with_ones(x), w * y, w * (1 - y), scale).log_evidence

    return log_evidence(weights) - np.array([log_evidence(weights - row) for row in np.eye(len(x))])


def test_loo_refits_a_row_that_the_draws_cannot_speak_for():
    x, y = np.r_[np.linspace(-2, 2, 9), 12], np.array([0, 0, 0, 1, 0, 1, 1, 1, 1, 0])
    post, exact = blr.fit(x, y, **normal(3), rng=0), exact_loo(x, y, np.ones(10), 3)
    score = post.loo()
    assert score.refitted.tolist() == [9]
    assert abs(score.elpd - exact.sum()) < 4 * score.mcse
    with pytest.warns(blr.ConvergenceWarning, match="Pareto k"):
        assert post.loo(refit=False).pointwise[9] > exact[9]


def test_loo_removes_one_copy_of_a_weighted_row():
    x, y, weights = np.array([0.0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.array([9.0, 3, 2, 6])
    exact = exact_loo(x, y, weights, 2)
    score = blr.fit(
        x, y, weights=weights, **normal(2), method="metropolis", draws=40_000, rng=0
    ).loo()
    assert abs(score.elpd - weights @ exact) < 4 * score.mcse
    assert_allclose(score.se, np.sqrt(20) * exact.repeat([9, 3, 2, 6]).std(ddof=1), rtol=0.03)


def test_compare_ranks_models_and_insists_on_the_same_rows():
    data = blr.datasets.anes96()
    small, large = (blr.fit(f"vote ~ {right}", data, rng=0) for right in ("age", "age + selfLR"))
    table = blr.compare(small=small, large=large.loo())
    gaps = small.loo().pointwise - large.loo().pointwise
    assert list(table.index) == ["large", "small"]
    assert_allclose(
        table.loc["small", ["elpd_diff", "diff_se"]], [gaps.sum(), np.sqrt(944) * gaps.std(ddof=1)]
    )
    assert_allclose(table["p_loo"], [3, 2], atol=0.4)
    blr.compare(a=small, b=blr.fit("vote ~ age", data, classes=[1, 0], rng=0))
    for other in data[1:], data[::-1], data.assign(vote=data.PID > 3):
        with pytest.raises(blr.InputError, match="same rows"):
            blr.compare(a=small, b=blr.fit("vote ~ age", other, rng=0))


def test_sensitivity_is_a_refit_at_each_scale(base):
    table = blr.fit(*base, **normal(1), method="laplace").sensitivity([0.1, 1])
    assert table.index[:2].tolist() == [("Intercept", 0.1), ("Intercept", 1)]
    narrow = blr.fit(
        *base, prior=blr.Normal(0, 0.1), intercept_prior=blr.Normal(0, 1), method="laplace"
    )
    assert_allclose(table.xs(0.1, level="scale"), narrow.summary())
    with pytest.raises(blr.InputError, match="all are flat"):
        blr.fit(*base, prior=blr.Flat()).sensitivity()


def test_predictive_draws():
    data = blr.datasets.orings()
    post = blr.fit("n_fail ~ temp", data, trials="n_rings", rng=0)
    simulated = post.posterior_predictive(draws=4000, rng=0)
    error = simulated.std(axis=0) / np.sqrt(4000)
    assert_array_less(
        np.abs(simulated.mean(axis=0) - 6 * post.predict_proba(data)[:, 1]), 4 * error
    )
    assert_array_equal(post.posterior_predictive(data, draws=4000, rng=0), simulated)
    assert post.posterior_predictive({"temp": [0]}, trials=50, rng=0).max() == 50
    priors = {"prior": blr.Normal(1, 0.5), "intercept_prior": blr.Normal(-3, 1)}
    prior = blr.fit([0, 1], [0, 1], **priors).prior_predictive([2.0], draws=40_000, rng=0)
    assert abs(prior.mean() - blr.logistic_normal_mean(-1, np.sqrt(2))) < 4 * 0.5 / 200


def test_a_pickled_result_asks_for_its_rows_and_checks_them(base):
    (X, y), weights = base, 1 + np.arange(200) % 2
    post = blr.fit(X, y, weights=weights, rng=0)
    restored = pickle.loads(pickle.dumps(post))
    for call in (
        restored.loo,
        restored.sensitivity,
        restored.evidence,
        restored.posterior_predictive,
    ):
        with pytest.raises(blr.InputError, match="data="):
            call()
    with pytest.raises(blr.InputError, match="not the rows"):
        restored.loo(data=(X, y))
    assert restored.loo(data=(X, y), weights=weights).elpd == post.loo().elpd
    assert restored.evidence(data=(X, y), weights=weights) == post.log_evidence
    assert pickle.loads(pickle.dumps(post)).log_evidence == post.log_evidence


def test_an_array_changed_after_the_fit_is_noticed():
    X, y = simulate(100_000, 3, seed=0)
    post = blr.fit(X, y, rng=0)
    X[:, 0] *= 2
    with pytest.raises(blr.InputError, match="changed in place"):
        _ = post.log_evidence


def test_tuning_reaches_the_fixed_point_when_the_first_round_overshoots():
    X, y = simulate(500, 90, seed=6)
    post = blr.fit(X, y, prior=blr.Tuned(blr.Normal(0, 1.25)), method="laplace")
    prior_sd = post.prior_scales["slopes"] * 1.25
    effective = 90 - np.square(post.sd[1:] / prior_sd).sum()
    assert np.square(post.coef[1:] / prior_sd).sum() == pytest.approx(effective, rel=0.02)
