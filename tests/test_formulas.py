"""A formula has the terms that its author meant, or is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from truth import plain_newton, with_ones

import blr


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(1, 9, 600), "z": rng.normal(size=600)})
    return frame.assign(g=rng.choice([*"abc"], 600), y=1 * (rng.logistic(size=600) < frame.x / 4))


def estimates(data, *columns):
    return plain_newton(with_ones(np.column_stack(columns)), data.y.to_numpy())[0]


NAMES = [
    "0",
    "1",
    ".",
    "2.5",
    "lambda",
    "µg",
    "x²",
    "a b",
    "a~b",
    "(1|g)",
    "it's",
    'say "x"',
    "x)",
    "a:b",
    "C",
    "log",
    "I(x)",
    "x.1",
    "\\",
    "1x",
    "None",
]


@pytest.mark.parametrize("name", NAMES)
def test_any_name_is_a_column_anywhere(data, name):
    renamed, quoted = data.rename(columns={"x": name}).drop(columns="g"), f"`{name}`"
    plain = estimates(data, data.x, data.z)
    for formula in "y ~ .", f"y ~ {quoted} + z":
        assert_allclose(blr.mle(formula, renamed).coef, plain)
    est = blr.mle(f"y ~ log({quoted}) + I({quoted} * z)", renamed)
    assert_allclose(est.coef, estimates(data, np.log(data.x), data.x * data.z))
    assert est.coef.index[1] == f"log({quoted})"
    assert list(blr.mle(f"y ~ . - {quoted}", renamed).coef.index) == ["Intercept", "z"]
    outcome = data.rename(columns={"y": name})
    est = blr.mle(f"{quoted} ~ x + z", outcome)
    assert_allclose(est.evaluate(outcome).summary(), est.evaluate().summary())


@pytest.mark.parametrize("name", ["µg", "class", "x.1", "x²", "ﬁle", "น้ำ"])
def test_a_bare_name_inside_a_call_is_not_respelt(data, name):
    est = blr.mle(f"y ~ log({name})", data.rename(columns={"x": name}))
    assert_allclose(est.coef, estimates(data, np.log(data.x)))


def test_a_label_may_hold_what_a_formula_uses(data):
    labelled = data.assign(g=data.g.replace({"a": "`x` + (1|z) ~"}))
    est = blr.mle("y ~ I(g == '`x` + (1|z) ~')", labelled)
    assert_allclose(est.coef, estimates(data, data.g == "a"))


@pytest.mark.parametrize(
    ("right", "advice"),
    [
        ("x + x**2", r"I\(x \*\* 2\)"),
        ("x + log(x)^3", r"I\(x \*\* 2\)"),
        ("x + x*x", r"I\(x \*\* 2\)"),
        ("x:x", r"I\(x \*\* 2\)"),
        ("x - z", "removes 'z'"),
        (". - X", "removes 'X'"),
        ("x/10", "number 10"),
        ("x + (0 + z)", "number 0"),
        ("x > 5", r"inside I\(\)"),
        ("x z", "backticks"),
        ("x + C(y)", "also on the right"),
        ("ns(x, 3)", r"cr\(x"),
        ("z + offset(log(x))", "offset="),
        ("relevel(g, 'b')", "contr.treatment"),
        ("factor(g, levels=c('b', 'a'))", "cannot use"),
    ],
)
def test_slips_and_r_habits_are_named(data, right, advice):
    with pytest.raises(blr.FormulaError, match=advice):
        blr.mle(f"y ~ {right}", data)


def test_r_spellings(data):
    coded = data.assign(k=data.g.map({"a": 1, "b": 2, "c": 3}))
    for right in "factor(k)", "as.factor(k)":
        assert_allclose(blr.mle(f"y ~ {right}", coded).coef, blr.mle("y ~ g", data).coef)
    with pytest.raises(blr.FormulaError, match="trials="):
        blr.mle("cbind(y, k - y) ~ x", coded)


@pytest.mark.parametrize("left", ["I(x > 5)", "C(x > 5)", "I(x > 5 + y)"])
def test_the_dot_leaves_out_what_the_outcome_is_made_from(data, left):
    rows = data[["x", "z", "y"][: 2 + ("y" in left)]]
    assert list(blr.mle(f"{left} ~ .", rows).coef.index) == ["Intercept", "z"]


def test_a_long_formula_is_no_deeper_than_a_short_one():
    X = np.random.default_rng(0).normal(size=(20, 3000))
    frame = pd.DataFrame(X).add_prefix("x")
    post = blr.fit(f"y ~ {' + '.join(frame)}", dict(frame, y=X[:, 0] > 0), method="laplace")
    assert list(post.coef.index[1:]) == list(frame)


@pytest.mark.parametrize("left", ["C(s, contr.treatment('well'))", "C(s, levels=['well', 'ill'])"])
def test_the_outcomes_baseline(data, left):
    rows = data.assign(s=np.where(data.y, "ill", "well"))
    est = blr.mle(f"{left} ~ x", rows)
    assert_allclose(est.coef, estimates(data, data.x))
    assert_allclose(est.evaluate(rows).summary(), est.evaluate().summary())
    with pytest.raises(blr.InputError, match="different orders"):
        blr.mle(f"{left} ~ x", rows, classes=["ill", "well"])


@pytest.mark.parametrize(
    "spline", ["bs(x, df=4)", "cr(x, df=3)", "cc(x, df=3)", "cr(x, knots=[6, 3])"]
)
def test_a_spline_fits_the_same_curve_without_an_intercept(data, spline):
    expected = blr.mle(f"y ~ z + {spline}", data).predict_proba(data)
    assert_allclose(blr.mle(f"y ~ 0 + z + {spline}", data).predict_proba(data), expected)


def test_knots_are_sorted_and_a_basis_needs_enough_values(data):
    assert_allclose(*(blr.mle(f"y ~ bs(x, knots={k})", data).coef for k in ([7, 3, 5], [3, 5, 7])))
    rows = data.assign(few=data.x // 3, tied=data.x * (data.z > 0.8))
    for right in "poly(few, 3)", "bs(few, df=5)", "cr(few, df=4)", "bs(tied, df=6)":
        with pytest.raises(blr.InputError, match="too few|cannot be computed"):
            blr.fit(f"y ~ {right}", rows)


@pytest.mark.parametrize("right", ["g / ward", "g:ward", "0 + g:ward", "g / ward / bed"])
@pytest.mark.parametrize("labels", ["own", "shared"])
def test_nested_factors_fit_each_cell(data, right, labels):
    number = (data.index % np.where(data.g == "a", 2, 3) + (data.g == "c")).astype(str)
    rows = data.assign(ward=data.g + number if labels == "own" else "w" + number)
    rows["bed"] = rows.ward + np.where(rows.z > 0, "l", "r")
    cells = rows.groupby(["g", "bed" if "bed" in right else "ward"]).y.transform("mean")
    est = blr.mle(f"y ~ {right}", rows)
    assert_allclose(est.predict_proba(rows)[:, 1], cells)
    with pytest.raises(blr.InputError, match="No fitted row has those together"):
        est.predict_proba(rows[rows.g == "b"].assign(g="a"))
    assert blr.mle(f"y ~ x + {right}", rows).effects().index.tolist() == [("x", "per unit")]
