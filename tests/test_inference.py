import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, log_expit
from sklearn import metrics
from truth import simulate, with_ones

import blr


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, 500),
            "arm": rng.choice(["drug", "none"], 500),
            "site": rng.integers(0, 20, 500),
        }
    )
    return data.assign(
        y=rng.random(500) < expit(np.sin(data.age / 15) + (data.arm == "drug") * data.age / 60)
    )


@pytest.mark.parametrize("shape", [(25, 2), (20_000, 12)])
def test_profile_limits_are_where_an_offset_fit_loses_enough(shape):
    X, y = simulate(*shape, seed=1)
    X[:, 0] = np.arange(len(X)) < 12  # a rare column, whose profile is far from a parabola
    est = blr.mle(X, y)
    limits = est.conf_int(level=0.99, method="profile")
    for column in 0, 1:
        for limit in limits.iloc[column + 1]:
            held = blr.mle(np.delete(X, column, axis=1), y, offset=limit * X[:, column])
            assert_allclose(2 * (est.loglik - held.loglik), stats.chi2.ppf(0.99, 1), rtol=2e-5)


def firth_objective(beta, X, y):
    eta = beta @ X.T
    weights = np.exp(log_expit(eta) + log_expit(-eta))
    information = (X.T * weights[..., None, :]) @ X
    with np.errstate(divide="ignore"):
        return log_expit((2 * y - 1) * eta).sum(axis=-1) + np.linalg.slogdet(information)[1] / 2


@pytest.mark.parametrize("seed", range(40))
def test_firth_finds_the_highest_mode_when_a_row_has_extreme_leverage(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(8, 40), rng.integers(1, 3)
    X = rng.normal(size=(n, d))
    y = 1 * (rng.random(n) < expit(X @ rng.normal(0, 1.5, d)))
    X[: rng.integers(1, 3)] *= 10 ** rng.uniform(0.7, 3)
    est, design = blr.firth(X, y), with_ones(X)
    assert_allclose(est.penalised_loglik, firth_objective(est.coef.to_numpy(), design, y))
    starts = rng.normal(size=(20_000, d + 1)) * 10 ** rng.uniform(-3, 1, (20_000, d + 1))
    for start in starts[np.argsort(-firth_objective(starts, design, y))[:3]]:
        climbed = optimize.minimize(
            lambda b: -firth_objective(b, design, y), start, method="Nelder-Mead"
        )
        assert -climbed.fun < est.penalised_loglik + 1e-6
    limits = est.conf_int()
    assert ((limits["lower"] < est.coef) & (est.coef < limits["upper"])).all()


def test_firth_on_a_table_adds_a_half_to_each_cell():
    est = blr.firth([0, 1], [0, 7], trials=[9, 7])
    assert_allclose(est.coef, np.log([0.5 / 9.5, 7.5 / 0.5 / (0.5 / 9.5)]))


def test_large_firth_fits_and_intervals_meet_their_definition():
    X, y = simulate(6000, 20, seed=0)
    X[:, 0] = (np.arange(6000) < 15) & (y == 1)
    est, design = blr.firth(X, y), with_ones(X)
    beta = est.coef.to_numpy()
    p = expit(design @ beta)
    hat = p * (1 - p) * (design @ est.cov.to_numpy() * design).sum(axis=1)
    assert_allclose(design.T @ (y - p + hat * (0.5 - p)) * est.se, 0, atol=1e-6)
    for limit in est.conf_int().loc["x0"]:
        loss = optimize.minimize(
            lambda b, v=limit: (
                est.penalised_loglik - firth_objective(np.insert(b, 1, v), design, y)
            ),
            np.delete(beta, 1),
        )
        assert_allclose(2 * loss.fun, stats.chi2.ppf(0.95, 1), rtol=1e-4)


def test_a_pickled_firth_fit_still_displays(base):
    restored = pickle.loads(pickle.dumps(blr.firth(*base)))
    assert "Wald's" in repr(restored)
    assert_allclose(restored.conf_int(data=base), blr.firth(*base).conf_int())


def test_nested_models_are_tested_and_others_refused(trial):
    small, large = blr.mle("y ~ age", trial), blr.mle("y ~ bs(age, df=4) + arm", trial)
    test = blr.lr_test(small, large)
    assert_allclose(test, [2 * (large.loglik - small.loglik), 4, stats.chi2.sf(test.statistic, 4)])
    assert blr.lr_test(large, small) == test
    assert_allclose(blr.lr_test(blr.mle("y ~ arm", trial), large), large.test("bs(age, df=4)"))
    for other, message in (
        (blr.mle("y ~ site", trial), "special case"),
        (blr.mle("y ~ age", trial[1:]), "same link, rows"),
    ):
        with pytest.raises(blr.InputError, match=message):
            blr.lr_test(other, large)


def test_robust_errors_reach_every_summary_and_block_likelihood_ratios(trial):
    est = blr.mle("y ~ age + arm", trial)
    robust = est.with_errors("cluster", "site")
    assert_allclose(robust.test("age", method="wald").p, robust.summary().loc["age", "p"])
    assert not np.allclose(robust.effects()["se"], est.effects()["se"], rtol=0.01)
    assert "robust: cluster" in repr(robust) and est.errors == "model"
    singletons = est.with_errors("cluster", np.arange(500)).se
    assert_allclose(singletons, est.with_errors("HC0").se * np.sqrt(500 / 499))
    with pytest.raises(blr.UnsupportedError, match="wald"):
        robust.drop1()


def test_clusters_follow_their_rows_through_dropping_and_later_edits(trial):
    expected = blr.mle("y ~ age", trial[1:]).with_errors("cluster", "site").se
    trial.loc[0, "age"] = np.nan
    est = blr.mle("y ~ age", trial, missing="drop")
    trial["site"] = trial["site"].sort_values().to_numpy()
    assert_allclose(est.with_errors("cluster", "site").se, expected)


@pytest.mark.parametrize(
    "entry", [blr.mle, lambda *data: blr.fit(*data, method="metropolis", rng=0)]
)
def test_effects_are_differences_of_average_predictions(trial, entry):
    result = entry("y ~ cr(age, df=4) * arm", trial)

    def risk(**changes):
        return result.predict_proba(trial.assign(**changes))[:, 1].mean()

    effects = result.effects()["estimate"]
    assert_allclose(effects["arm", "none vs drug"], risk(arm="none") - risk(arm="drug"))
    assert_allclose(
        effects["age", "per unit"],
        (risk(age=trial.age + 1e-4) - risk(age=trial.age - 1e-4)) / 2e-4,
        rtol=1e-5,
    )
    assert_allclose(result.effects({"age": -5})["estimate"], risk(age=trial.age - 5) - risk())
    assert_allclose(result.effects({"age": (30, 60)})["estimate"], risk(age=60) - risk(age=30))
    ratio = result.effects({"arm": ("none", "drug")}, scale="ratio")["estimate"]
    assert_allclose(ratio, risk(arm="drug") / risk(arm="none"), rtol=0.005)


def test_a_risk_ratio_in_a_table_has_the_textbook_interval():
    est = blr.mle("k ~ x", {"x": [0, 1], "k": [10, 30]}, trials=[100, 120])
    se = np.sqrt(1 / 10 - 1 / 100 + 1 / 30 - 1 / 120)
    assert_allclose(
        est.effects(scale="ratio").iloc[0],
        2.5 * np.array([1, se, *np.exp(stats.norm.interval(0.95, 0, se))]),
    )


def test_effects_of_arrays_splines_at_their_edges_and_thresholds(trial):
    arrays = blr.mle(np.c_[trial.age, trial.arm == "none"], trial.y)
    assert_allclose(arrays.effects(), blr.mle("y ~ age + arm", trial).effects())
    assert np.isfinite(blr.mle("y ~ bs(age, df=5)", trial).effects(scale="ratio")).all(axis=None)
    assert blr.mle("y ~ I(age > 50)", trial).effects().index.tolist() == [("age", "+1")]
    assert len(blr.mle("y ~ C(site)", trial).effects()) == 19
    for request, message in (
        ("site", "not a predictor"),
        ({"arm": 1}, "pair of values"),
        ({"arm": ("drug", "x")}, "'x'"),
    ):
        with pytest.raises(blr.InputError, match=message):
            blr.mle("y ~ age + arm", trial).effects(request)


def test_odds_ratios_for_a_step(trial):
    est = blr.mle("y ~ age", trial)
    plain = est.odds_ratios().loc["age"].to_numpy()
    assert_allclose(est.odds_ratios({"age": 10}).loc["age"], plain**10)
    assert_allclose(est.odds_ratios({"age": -1}).loc["age"], 1 / plain[[0, 2, 1]])


def test_held_out_metrics_match_scikit_learn(trial):
    train, test = trial[:300], trial[300:]
    post = blr.fit("y ~ age + arm", train, rng=0)
    p, scored = post.predict_proba(test)[:, 1], post.evaluate(test)
    line = blr.mle(np.log(p / (1 - p)), test.y).coef
    expected = {
        "log_loss": metrics.log_loss(test.y, p),
        "brier": np.mean((test.y - p) ** 2),
        "auc": stats.mannwhitneyu(p[test.y], p[~test.y]).statistic / test.y.sum() / (~test.y).sum(),
        "average_precision": metrics.average_precision_score(test.y, p),
        "calibration_intercept": line.iloc[0],
        "calibration_slope": line.iloc[1],
    }
    assert_allclose(scored.summary()[list(expected)], list(expected.values()))
    assert_allclose(blr.evaluate(test.y, p).summary(), scored.summary())
    assert_allclose(scored.confusion(0.6), metrics.confusion_matrix(test.y, p >= 0.6))
    roc = scored.roc_curve()
    assert_allclose(
        np.trapezoid(roc["true_positive_rate"], roc["false_positive_rate"]), expected["auc"]
    )
    assert scored.precision_recall_curve()["precision"].iloc[0] == test.y.mean()
    assert_allclose(scored.calibration_curve(4)["size"], 50)
    assert scored.hosmer_lemeshow().df == 10
    assert np.isnan(post.evaluate(test[test.y]).summary()["auc"])
