"""Weights count repeats, clusters count as few, and neither buys false precision."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from truth import simulate, with_ones

import blr


def test_a_sandwich_does_not_depend_on_the_scale_of_fractional_weights(base):
    (X, y), weights = base, np.linspace(0.2, 3, 200)
    design, p = with_ones(X), blr.mle(X, y, weights=weights).predict_proba(X)[:, 1]
    bread = np.linalg.inv(design.T * (weights * p * (1 - p)) @ design)
    expected = bread @ (design.T * (weights * (y - p)) ** 2 @ design) @ bread
    for scale in 1e-3, 1, 2:
        assert_allclose(blr.mle(X, y, weights=scale * weights).with_errors("HC0").cov, expected)


def test_sampling_weights_are_refused_with_the_way_out(base):
    (X, y), weights = base, np.linspace(100.5, 900, 200)
    for call in (
        blr.fit,
        blr.mle,
        blr.firth,
        blr.fit(X, y).update,
        lambda X, y, **k: blr.mle(da.from_array(X, 50), y, **k),
    ):
        with pytest.raises(blr.InputError, match="Divide them by their mean"):
            call(X, y, weights=weights)
    assert blr.mle(X, y, weights=weights.round()).nobs == weights.round().sum()


def test_clustered_errors_use_students_t(base):
    X, y = base
    est, t = blr.mle(X, y).with_errors("cluster", np.arange(200) % 6), stats.t(5)
    table = est.summary(level=0.9)
    assert_allclose(table["upper"], est.coef + t.ppf(0.95) * est.se)
    assert_allclose(table["p"], 2 * t.sf(abs(est.coef / est.se)))
    assert_allclose(est.drop1(method="wald")["p"], table["p"][1:])
    assert_allclose(np.log(est.odds_ratios(level=0.9)["upper"]), table["upper"])
    assert_allclose(logit(est.predict_interval([[0, 0, 0]], level=0.9))[0], table.iloc[0, -2:])
    effects, joint = est.effects(), est.test(method="wald")
    assert_allclose(effects["upper"], effects["estimate"] + t.ppf(0.975) * effects["se"])
    assert joint.p == pytest.approx(stats.f.sf(joint.statistic / 3, 3, 5))
    assert_allclose(est.with_errors("model").conf_int(), blr.mle(X, y).conf_int())
    with pytest.raises(blr.UnsupportedError, match=r"method='wald' to test\(\), drop1\(\)"):
        est.drop1()


@pytest.mark.parametrize("form", ["weights", "trials"])
def test_cross_validation_of_a_table_is_that_of_its_rows(form):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, 2, (600, 5))).add_prefix("x")
    rows["y"] = 1 * (rng.random(600) < expit(rows.x0 - rows.x1))
    table = rows.value_counts().reset_index(name="n")
    if form == "trials":
        table = rows.groupby(list(rows)[:-1]).y.agg(y="sum", n="size").reset_index()

    def losses(data, **options):
        paths = (
            blr.elastic_net("y ~ .", data, penalties=[0.1, 0.02, 0], cv=5, rng=s, **options)
            for s in range(20)
        )
        return np.array([path.summary()["cv_log_loss"] for path in paths])

    ours, expected = losses(table, **{form: "n"}), losses(rows)
    error = np.hypot(ours.std(axis=0), expected.std(axis=0)) / np.sqrt(20)
    assert (abs(ours.mean(axis=0) - expected.mean(axis=0)) < 4 * error).all()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_documented_recipe_for_scikit_learns_ridge(n_classes):
    X, _ = simulate(60, 3, seed=0)
    y, a = np.random.default_rng(0).integers(n_classes, size=60), 7.0
    peer = LogisticRegression(alpha=a, solver="newton-cholesky", tol=1e-12).fit(X, y)
    ours = blr.elastic_net(
        X, y, classes=np.unique(y), l1_ratio=0, penalties=a / len(y), standardize=False
    )
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("errors", [{"kind": "HC0", "unit": "row"}, {"cluster": "arm"}])
def test_a_sandwich_with_no_residuals_is_refused(errors):
    table = {"arm": ["a", "b"], "y": [12, 30], "n": [50, 60]}
    est = blr.mle("y ~ arm", table, trials="n")
    with pytest.raises(blr.InputError, match=r"arm\[T.b\].* would be zero"):
        est.with_errors(**{"kind": "cluster"} | errors)
