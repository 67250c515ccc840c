import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, log_expit, softmax
from threadpoolctl import threadpool_limits
from truth import (
    assert_matches_weighted,
    assert_quantile,
    assert_same_posterior,
    simulate,
    with_ones,
)

import blr
from blr.sampling.heavy_tails import tail_exponents

UNIT = blr.Normal(0, 1)
pytestmark = pytest.mark.filterwarnings("ignore::blr.HeavyTailWarning")


def student_case(rng):
    X, beta = rng.normal(size=(10, 2)), np.r_[rng.normal(), rng.standard_t([1, 4])]
    post = yield (
        with_ones(X) @ beta,
        X,
        {"prior": blr.StudentT([1, 4], 0, 1), "intercept_prior": UNIT},
    )
    yield beta, post.draws


def horseshoe_case(rng):
    X = rng.normal(size=(12, 4))
    X = (X - X.mean(axis=0)) / (2 * X.std(axis=0))
    overall = abs(rng.standard_cauchy()) * (1 / 3) * 4 / np.sqrt(12)
    local = overall * np.abs(rng.standard_cauchy(4))
    beta = np.r_[rng.normal(), rng.normal(size=4) * 2.5 * local / np.hypot(2.5, local)]
    post = yield with_ones(X) @ beta, X, {"prior": blr.Horseshoe(1), "intercept_prior": UNIT}
    yield np.r_[beta, overall], np.dstack([post.draws, post.scale_draws["horseshoe scale"]])


def groups_case(rng):
    x, groups = rng.normal(size=24), {"a": np.arange(24) % 3, "b": np.arange(24) // 3}
    beta, sds = rng.normal(size=2), np.abs(rng.normal(0, 1.5, 2))
    a, b = rng.normal(0, sds[0], 3), rng.normal(0, sds[1], 8)
    options = {
        "groups": groups,
        "group_prior": blr.HalfNormal(1.5),
        "prior": UNIT,
        "intercept_prior": UNIT,
    }
    post = yield beta[0] + beta[1] * x + a[groups["a"]] + b[groups["b"]], x, options
    firsts = [draws[..., 0] for draws in post.group_draws.values()]
    yield np.r_[beta, sds, a[0], b[0]], np.dstack([post.draws, *post.scale_draws.values(), *firsts])


@pytest.mark.parametrize("make_case", [student_case, horseshoe_case, groups_case])
def test_simulation_based_calibration(make_case):
    rng, ranks = np.random.default_rng(0), []
    for _ in range(80):
        case = make_case(rng)
        eta, X, options = next(case)
        post = blr.fit(X, 1 * (rng.random(len(eta)) < expit(eta)), draws=1000, rng=rng, **options)
        truth, draws = case.send(post)
        ranks.append((draws.reshape(1000, -1)[::10][:99] < truth).sum(axis=0))
    counts = [np.bincount(column // 20, minlength=5) for column in np.transpose(ranks)]
    assert stats.chisquare(counts, axis=1).pvalue.min() > 0.001


@pytest.mark.parametrize("shape", [(20, 3), (6, 9)])
def test_the_horseshoe_matches_importance_sampling_on_tall_and_wide_data(shape):
    (n, d), rng, size = shape, np.random.default_rng(0), 10**6
    X, y = simulate(n, d, seed=1, signal=3)
    X = (X - X.mean(axis=0)) / (2 * X.std(axis=0))
    overall = np.abs(rng.standard_cauchy((size, 1))) / (d - 1) * 4 / np.sqrt(n)
    local = overall * np.abs(rng.standard_cauchy((size, d)))
    beta = rng.normal(size=(size, d + 1)) * np.c_[np.ones(size), 2.5 * local / np.hypot(2.5, local)]
    post = blr.fit(X, y, prior=blr.Horseshoe(1), intercept_prior=UNIT, rng=0)
    draws = np.dstack([post.draws[..., :4], post.scale_draws["horseshoe scale"]])
    assert_matches_weighted(
        draws,
        np.c_[beta[:, :4], overall],
        log_expit(beta @ with_ones(X).T * (2 * y - 1)).sum(axis=1),
    )


@pytest.mark.parametrize(
    ("link", "method"), [("logit", "auto"), ("logit", "gibbs"), ("probit", "auto")]
)
def test_nested_groups_with_a_heavy_tail_and_an_offset_match_importance_sampling(link, method):
    rng, size = np.random.default_rng(0), 10**6
    data = pd.DataFrame(
        {
            "a": list("pppqqq"),
            "b": [1, 1, 2, 1, 2, 2],
            "x": [0, 1, 0, 1, 1, 0],
            "y": [0, 0, 1, 1, 1, 0],
            "o": 0.5,
        }
    )
    sds, beta = (
        np.abs(rng.normal(size=(size, 2))),
        np.c_[rng.normal(size=size), rng.standard_t(3, size)],
    )
    a, b = sds[:, :1] * rng.normal(size=(size, 2)), sds[:, 1:] * rng.normal(size=(size, 4))
    eta = beta @ with_ones(data.x).T + a[:, [0, 0, 0, 1, 1, 1]] + b[:, [0, 0, 1, 2, 3, 3]] + 0.5
    log_link = log_expit if link == "logit" else stats.norm.logcdf
    post = blr.fit(
        "y ~ x + (1|a/b)",
        data,
        offset="o",
        prior=blr.StudentT(3),
        intercept_prior=UNIT,
        group_prior=blr.HalfNormal(1),
        link=link,
        method=method,
        rng=0,
    )
    draws = np.dstack([post.draws, *post.scale_draws.values(), post.group_draws["a:b"][..., 0]])
    assert_matches_weighted(
        draws, np.c_[beta, sds, b[:, 0]], log_link(eta * (2 * data.y.to_numpy() - 1)).sum(axis=1)
    )


def test_a_cauchy_tail_under_separation_is_right_far_out():
    with pytest.warns(blr.HeavyTailWarning, match="no mean for 'x0'"):
        post = blr.fit(
            [-1, 1], [0, 1], intercept=False, prior=blr.Cauchy(0, 2.5), draws=20_000, rng=0
        )
    quantiles = stats.cauchy.ppf(np.linspace(0, 1, 2_000_001)[1:-1], 0, 2.5)
    cumulative = softmax(2 * log_expit(quantiles)).cumsum()
    for share in 0.01, 0.9, 0.999:
        assert_quantile(post, quantiles[np.searchsorted(cumulative, share)], share)
    assert np.isnan([post.coef.iloc[0], post.sd.iloc[0]]).all()
    assert "use medians" in " ".join(repr(post).split())


def test_only_the_moments_that_do_not_exist_are_missing():
    data = [0, 0, 0, 1, 1], [0, 1, 0, 1, 1]
    for df, missing in (1, [True, True]), (2, [False, True]), (3, [False, False]):
        post = blr.fit(*data, prior=blr.StudentT(df), intercept_prior=UNIT, draws=1000, rng=0)
        assert np.isnan([post.coef["x0"], post.sd["x0"]]).tolist() == missing
        assert np.isfinite(post.summary().loc["Intercept"]).all()
    with pytest.raises(blr.SeparationError, match="improper"):
        blr.fit([1, 2, 3, 4], [0, 0, 1, 1], prior=blr.Cauchy(), intercept_prior=blr.Flat())


def test_a_pair_that_separates_is_found_among_any_number_of_cauchy_terms():
    signed = np.random.default_rng(0).normal(size=(60, 300))
    signed[:, 299] = np.abs(signed[:, 299]) / 100 - signed[:, 250]
    exponents = tail_exponents(signed, np.ones(300), np.arange(300))
    assert np.flatnonzero(exponents == 2).tolist() == [250, 299]


def test_a_student_t_with_many_degrees_of_freedom_is_a_normal(base):
    expected = blr.fit(
        *base,
        prior=blr.Normal(0.5, 0.2),
        intercept_prior=blr.Flat(),
        method="metropolis",
        draws=100_000,
        rng=0,
    )
    post = blr.fit(*base, prior=blr.StudentT(1e6, 0.5, 0.2), intercept_prior=blr.Flat(), rng=0)
    assert_same_posterior(post, expected)


def test_the_horseshoes_samplers_agree_with_an_offset_counts_and_another_prior(monkeypatch):
    (X, y), prior = simulate(40, 8, seed=2), {f"x{i}": blr.Horseshoe(2) for i in range(1, 8)}
    options = {"prior": prior | {"x0": blr.StudentT(5, 1, 0.5)}, "offset": X[:, 1], "trials": 3}
    gliding = blr.fit(X, y + 1, **options, draws=2000, rng=0)
    monkeypatch.setattr("blr.sampling.scale_mixtures.suits_gliding", lambda *_: False)
    assert_same_posterior(gliding, blr.fit(X, y + 1, **options, draws=2000, rng=0))


def test_the_horseshoe_finds_a_few_effects_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 150))
    y = rng.random(100) < expit(3 * X[:, 0] - 3 * X[:, 1])
    post = blr.fit(
        X * np.geomspace(1e-3, 1e3, 150) + 5, y, prior=blr.Horseshoe(3), draws=1000, rng=0
    )
    limits = post.interval()[1:]
    assert list(limits.index[limits["lower"] * limits["upper"] > 0]) == ["x0", "x1"]


def clinics(n_groups, size, sd, seed=0, level=-0.5):
    rng = np.random.default_rng(seed)
    group, x = np.arange(n_groups).repeat(size), rng.normal(size=n_groups * size)
    y = rng.random(len(x)) < expit(level + x + rng.normal(0, sd, n_groups)[group])
    return pd.DataFrame({"y": y, "x": x, "g": [f"c{each}" for each in group]})


@pytest.mark.parametrize(
    ("n_groups", "size", "sd", "level"),
    [(200, 2, 1, 0), (30, 30, 0, 0), (8, 400, 2, 0), (20, 200, 1, -6)],
)
def test_the_sd_mixes_for_tiny_groups_no_variance_large_groups_and_rare_events(
    n_groups, size, sd, level
):
    post = blr.fit("y ~ x + (1|g)", clinics(n_groups, size, sd, level=level), rng=0)
    row = post.group_summary(level=0.999).loc["g"]
    assert post.diagnostics.passed and row["ess_bulk"] / post.diagnostics.thin > 300
    assert row["lower"] - 0.01 < sd < row["upper"]


def test_memory_is_linear_in_the_groups(monkeypatch):
    from blr.sampling import scale_mixtures

    data, stop = clinics(10_000, 2, 1), InterruptedError

    def stop_after_warm_up(*_):
        raise stop

    monkeypatch.setattr(scale_mixtures, "ADAPT_AT", (2,))
    monkeypatch.setattr(scale_mixtures.Hierarchy, "record", stop_after_warm_up)
    tracemalloc.start()
    with pytest.raises(stop):
        blr.fit("y ~ x + (1|g)", data, method="gibbs")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000**2 * 8 / 10


@pytest.fixture(scope="module")
def fitted():
    data = clinics(10, 20, 1.5)
    return data, blr.fit("y ~ x + (1|g)", data, rng=0)


def test_known_groups_use_their_effects_and_new_ones_integrate(fitted):
    _, post = fitted
    new, eta = {"x": [1, 1], "g": ["c3", "elsewhere"]}, post.draws @ [1, 1]
    known, fresh = post.predict_proba(new)[:, 1]
    level = list(post.group_effects.loc["g"].index).index("c3")
    assert_allclose(known, expit(eta + post.group_draws["g"][..., level]).mean())
    exact = blr.logistic_normal_mean(eta, post.scale_draws["g"]).mean()
    assert abs(fresh - exact) < 4 * 0.3 / np.sqrt(post.diagnostics.ess_bulk)
    assert np.diff(np.diff(post.predict_interval(new)), axis=0) > 0
    rows = {"x": [0] * 3, "g": ["one", "one", "another"]}
    related = np.corrcoef(post.posterior_predictive(rows, trials=200, rng=0).T)[0]
    assert related[1] > 0.9 > 0.3 > related[2]


def test_summaries_effects_loo_and_pickling_work_with_groups(fitted):
    data, post = fitted
    assert list(post.coef.index) == ["Intercept", "x"] and list(post.group_sd.index) == ["g"]
    assert "10 levels of g" in repr(post)
    risks = [post.predict_proba(data.assign(x=data.x + step))[:, 1].mean() for step in (0, 1)]
    assert_allclose(post.effects({"x": 1})["estimate"], risks[1] - risks[0])
    assert blr.compare(grouped=post, pooled=blr.fit("y ~ x", data, rng=0)).index[0] == "grouped"
    without = blr.fit("y ~ x + (1|g)", data[1:], rng=0).predict_log_proba(data[:1])[
        0, 1 * data.y[0]
    ]
    assert_allclose(post.loo().pointwise[0], without, rtol=0.1)
    assert post.sensitivity([0.05, 1]).loc["x", "mean"].is_monotonic_increasing
    assert post.prior_predictive(rng=0).shape == (1000, 200)
    restored = pickle.loads(pickle.dumps(post))
    assert_array_equal(restored.predict_proba(data), post.predict_proba(data))
    assert restored.loo(data=data).elpd == post.loo().elpd
    assert post.evaluate(data).summary()["auc"] == post.evaluate().summary()["auc"]


def test_arrays_formulas_and_threads_give_the_same_draws():
    data = clinics(40, 500, 1)
    with threadpool_limits(1):
        by_formula = blr.fit("y ~ (1|g) + .", data, draws=100, rng=0)
    by_arrays = blr.fit(
        data.x.to_numpy(), data.y.to_numpy(), groups=data.g.to_numpy(), draws=100, rng=0
    )
    assert_array_equal(by_formula.draws, by_arrays.draws)
    assert_array_equal(
        by_formula.predict_proba(data), by_arrays.predict_proba(data[["x"]], groups=data.g)
    )
    with pytest.raises(blr.InputError, match="Pass groups="):
        by_arrays.predict_proba([0.0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d, p: blr.mle("y ~ x + (1|g)", d), "need blr.fit"),
        (lambda d, p: blr.fit("y ~ (x|g)", d), "Only group intercepts"),
        (lambda d, p: blr.fit("y ~ x * (1|g)", d), "Only group intercepts"),
        (lambda d, p: blr.fit("y ~ (1|g)", d, method="laplace"), "not 'laplace'"),
        (lambda d, p: blr.fit("y ~ x + (1|g)", d, prior="evidence"), "not tuned"),
        (lambda d, p: blr.fit("g ~ x", d, prior=blr.Cauchy()), "two classes"),
        (lambda d, p: blr.fit("y ~ x", d, prior=blr.Horseshoe(), link="probit"), "logit link"),
        (lambda d, p: blr.fit("y ~ x", d, prior=blr.Horseshoe(5)), "must be below"),
        (lambda d, p: blr.fit("y ~ x", d, intercept_prior=blr.Horseshoe()), "only for slopes"),
        (lambda d, p: blr.fit("y ~ x", d, group_prior=blr.HalfNormal()), "it has none"),
        (lambda d, p: blr.fit("y ~ (1|g)", d.assign(g="a")), "only one level"),
        (lambda d, p: blr.fit("y ~ (1|g)", d.assign(g=[None, *d.g[1:]])), "'g' has a missing"),
        (lambda d, p: blr.StudentT(0.5), "at least 1"),
        (lambda d, p: p.predict_proba({"x": [0], "g": ["C3"]}), "differ only in case"),
        (lambda d, p: p.predict_proba({"x": [0], "g": [3]}), "text and numbers"),
        (lambda d, p: p.predict_proba({"x": [0]}), "no column 'g'"),
        (lambda d, p: p.log_evidence, "loo"),
    ],
)
def test_mistakes_and_unsupported_pairings_are_refused_by_name(fitted, call, message):
    with pytest.raises(blr.InputError, match=message):
        call(*fitted)
