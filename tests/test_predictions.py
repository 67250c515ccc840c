"""Effects and figures agree with the predictions, and every route predicts any number of rows."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from saved_results import MAKERS, columns, people

import blr


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    cost = np.round(rng.lognormal(9, 1.5, 1500)) * (rng.random(1500) < 0.7)
    frame = pd.DataFrame(
        {"cost": cost, "x": rng.lognormal(0, 2, 1500), "age": rng.integers(20, 80, 1500)}
    )
    return frame.assign(y=rng.logistic(size=1500) < np.log1p(cost) / 5 + np.log(frame.x) / 3 - 1)


@pytest.mark.parametrize(
    ("right", "name"),
    [
        ("log1p(cost)", "cost"),
        ("log(cost + 0.01) * age", "cost"),
        ("log10(x) + sqrt(x) + I(age / (1 + x))", "x"),
        ("log2(x):log(x) + I(x ** -0.2) + exp(-x)", "x"),
        ("cr(log1p(cost), knots=[8, 10])", "cost"),
        ("poly(log(x), 2) + sin(age / 9):cos(log(x))", "x"),
        ("scale(age) + abs(age - 50.5) + I(1.02 ** age)", "age"),
    ],
)
def test_a_slope_is_that_of_the_predictions(data, right, name):
    est, step = blr.mle(f"y ~ {right}", data), 1e-6 * (data[name] + 0.01 * (data[name] == 0))
    up, down = (
        est.predict_proba(data.assign(**{name: data[name] + s}))[:, 1] for s in (step, -step)
    )
    assert_allclose(est.effects(name)["estimate"], ((up - down) / (2 * step)).mean(), rtol=1e-4)


@pytest.mark.parametrize(
    ("right", "name"),
    [("age + I(age >= 65)", "age"), ("C(age // 10)", "age"), ("sqrt(cost)", "cost")],
)
def test_where_there_is_no_slope_the_default_is_a_step_within_the_data(data, right, name):
    est = blr.mle(f"y ~ {right}", data)
    with pytest.raises(blr.InputError, match="no slope"):
        est.effects({name: "slope"})
    before = data[name].clip(upper=data[name].max() - 1)
    low, high = (est.predict_proba({name: x})[:, 1].mean() for x in (before, before + 1))
    assert_allclose(est.effects().loc[(name, "+1"), "estimate"], high - low)


@pytest.mark.parametrize(
    "levels", [pd.interval_range(0, 3), pd.date_range("2020", periods=3), [0.5, 1.5, 2**60 + 1]]
)
def test_effects_of_levels_of_any_type(data, levels):
    rows = data.assign(band=pd.Categorical.from_codes(data.age % 3, pd.Index(levels, dtype=object)))
    rates = rows.groupby(data.age % 3).y.mean().to_numpy()
    assert_allclose(blr.mle("y ~ band", rows).effects()["estimate"], rates[1:] - rates[0])


def test_a_basis_has_no_odds_ratios(data):
    est = blr.mle("y ~ log(x) + bs(age, df=3)", data)
    assert est.odds_ratios()["odds_ratio"].isna().tolist() == [False, False, True, True, True]
    assert ["(" in line.split("]")[-1] for line in repr(est).splitlines()[5:8]] == [False] * 3
    ax = blr.plot.forest(est, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["log(x)"]


def test_an_effect_curve_averages_over_groups_and_lists_what_it_holds():
    rng = np.random.default_rng(0)
    g, x = np.repeat(np.arange(40), [200, *[12] * 39]), rng.normal(size=668)
    rows = {"g": g, "x": x, "arm": ["u", "v", "v", "v"] * 167}
    rows["y"] = rng.logistic(size=668) < x / 2 - 1 + np.r_[3, rng.normal(0, 1.5, 39)][g]
    post = blr.fit("y ~ x + arm + (1|g)", rows, draws=1000, rng=0)
    ax = blr.plot.effect(post, "x", ax=Figure().subplots())
    assert ax.get_title().split() == [
        "95%",
        "intervals",
        "averaged",
        "over",
        "g;",
        "at",
        "arm",
        "=",
        "v",
    ]
    grid, curve = ax.lines[0].get_data()
    intercept, slope, arm = np.concatenate(post.draws).T[..., None]
    each = blr.logistic_normal_mean(
        intercept + arm + slope * grid, post.scale_draws["g"].reshape(-1, 1)
    )
    assert_allclose(curve, each.mean(axis=0), atol=1e-4)
    band = ax.collections[0].get_paths()[0].vertices
    assert_allclose(
        np.unique(band[band[:, 0] == grid[40], 1]),
        np.quantile(each[:, 40], [0.025, 0.975]),
        atol=1e-4,
    )
    one = blr.plot.effect(post, "x", at={"g": 0}, ax=Figure().subplots()).lines[0].get_ydata()
    assert_allclose(one, post.predict_proba({"x": grid, "arm": ["v"] * 80, "g": [0] * 80})[:, 1])


MORE = {
    "student": lambda: blr.fit("y ~ x", people(), prior=blr.StudentT(5), draws=100, rng=0),
    "cloglog": lambda: blr.fit("y ~ x", people(), link="cloglog", method="laplace"),
    "constant": lambda: blr.fit("y ~ 1", people(), rng=0),
    "groups alone": lambda: blr.fit("y ~ (1|g)", people(), draws=100, rng=0),
    "sampled softmax": lambda: blr.fit("z ~ x", people(), method="hamiltonian", draws=100, rng=0),
    "wide softmax": lambda: blr.fit(
        columns(), np.arange(12) % 3, classes=range(3), method="laplace"
    ),
    "wide horseshoe": lambda: blr.fit(
        columns(), np.arange(12) % 2, prior=blr.Horseshoe(), draws=100, rng=0
    ),
}


@pytest.mark.parametrize("maker", [*MAKERS.items(), *MORE.items()], ids=lambda pair: pair[0])
def test_no_rows_one_row_and_many(maker):
    name, result = maker[0], maker[1]()
    new = columns() + 1 if name in ("wide", "wide softmax", "wide horseshoe") else people()
    for method in "predict_proba", "predict_log_proba", "predict_interval":
        if hasattr(result, method):
            many = getattr(result, method)(new)
            for count in 0, 1, 2:
                assert_allclose(
                    getattr(result, method)(new[:count]), many[:count], rtol=1e-5, strict=True
                )
    for count in (0, 1, 2) if isinstance(result, blr.Posterior) else ():
        assert result.sample_proba(new[:count], draws=3).shape == (3, count, len(result.classes))
        assert result.posterior_predictive(new[:count], draws=3).shape == (3, count)


def test_a_frame_with_no_columns_still_has_rows():
    est = blr.mle("y ~ 1", people())
    assert_allclose(est.predict_proba(people()[[]])[:, 1], [(people().y == "yes").mean()] * 120)
