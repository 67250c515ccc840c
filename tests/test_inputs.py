import datetime
import io
import pickle
import tracemalloc
from decimal import Decimal

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from truth import plain_newton, simulate

import blr


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    n = 400
    return pd.DataFrame(
        {
            "x": rng.normal(5, 1, n),
            "z": rng.integers(1, 9, n),
            "a": rng.choice(["p", "q", "r"], n),
            "b": rng.choice(["no", "yes"], n),
            "y": rng.integers(0, 2, n),
        }
    )


@pytest.mark.parametrize(
    "right",
    [
        "x + z",
        "x * a",
        "a * b * x",
        "a / x",
        "a:x",
        "0 + a + x",
        "0 + a:b",
        "x + I(x ** 2) + log(z) + np.sqrt(x)",
        "(x + z + b) ** 2",
        "C(z) + center(x)",
        "C(a, contr.treatment('q')) + scale(x)",
        "C(a, levels=['r', 'p', 'q'])",
        "bs(x, df=4) + poly(z, 2)",
        "cr(x, df=3, constraints='center') * b",
        "{x / z} - 1",
    ],
)
def test_formulas_give_formulaics_design(data, right):
    X = formulaic.model_matrix(right, data)
    est = blr.mle(f"y ~ {right}", data)
    assert list(est.coef.index) == list(X.columns)
    coef, cov = plain_newton(X.to_numpy(float), data.y.to_numpy())
    assert_allclose(est.coef, coef, rtol=1e-6)
    assert_allclose(est.se, np.sqrt(cov.diagonal()), rtol=1e-6)
    restored = pickle.loads(pickle.dumps(est))
    log_proba = restored.predict_log_proba(data[:3])  # transforms reuse what they learnt
    assert_allclose(log_proba[:, 1] - log_proba[:, 0], X[:3] @ coef, atol=1e-8)


def test_interaction_without_margins_spans_the_cells(data):
    cells = data.groupby(["a", "b"]).y.transform("mean")
    assert_allclose(blr.mle("y ~ a:b", data).predict_proba(data)[:, 1], cells)


def test_awkward_names_and_the_dot(data):
    renamed = data.rename(columns={"x": "Sepal.Length", "z": "größe (cm)", "y": "is.ill"})
    expected = blr.mle("y ~ log(x) + log(z)", data).coef.to_numpy()
    for right in (
        "log(Sepal.Length) + log(`größe (cm)`)",
        "log(Sepal.Length) + log(Q('größe (cm)'))",
    ):
        assert_allclose(blr.mle(f"is.ill ~ {right}", renamed).coef, expected)
    everything = blr.mle("is.ill ~ .", renamed.assign(w=1), weights="w")
    assert_allclose(everything.coef, blr.mle("y ~ x + z + a + b", data).coef)


def test_comparisons(data):
    expected = blr.mle(np.c_[data.a == "q", (data.x > 5) & (data.z < 4)], data.b).coef
    est = blr.mle("I(b == 'yes') ~ I(a == 'q') + I((x > 5) & (z < 4))", data)
    assert_allclose(est.coef, expected)
    with pytest.raises(blr.InputError, match="no 'Q'"):
        blr.mle("y ~ I(a == 'Q')", data)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ __import__('os').getcwd()",
        "y ~ I(x.mean())",
        "y ~ I(x.__class__.mro())",
        "y ~ np.load('file')",
        "y ~ I([c for c in x])",
        "y ~ I((lambda: x)())",
        "y ~ I(x[0])",
        "y ~ I(x ^ 2)",
        "y ~ bs(x, df=len(x))",
        "y ~ bs(x, _state={})",
        "y ~ bs(x, df=100000)",
        "y ~ log(x, out=z)",
        "y ~ C(a, contr.sum)",
        "y ~ 2:x",
        "y ~ x +",
        "y ~ (x",
        "y ~ x | z",
        "y + z ~ x",
        "y ~ x + y",
        "x + z",
        "~ x",
        "",
    ],
)
def test_formulas_outside_the_language_are_refused(data, formula):
    with pytest.raises(blr.FormulaError):
        blr.mle(formula, data)


def test_the_callers_variables_are_out_of_reach(data):
    secret = data.x
    with pytest.raises(blr.InputError, match="no column 'secret'"):
        blr.mle("y ~ log(secret)", data)
    assert secret is not None


def stored_in_other_ways(data):
    yield data.to_dict("list")
    yield data.convert_dtypes()
    yield data.astype(object)
    yield data.astype({"a": "category", "y": "category", "z": "uint8"})
    yield data.assign(y=data.y == 1, x=[Decimal(value) for value in data.x])
    yield data.set_index(data.index[::-1] // 2)
    polar = pl.DataFrame(data.to_dict("list"))
    yield polar
    yield polar.cast({"a": pl.Categorical, "b": pl.Enum(["no", "yes"]), "y": pl.Boolean})
    text = data.to_csv()
    yield pd.read_csv(io.StringIO(text))
    yield pl.read_csv(io.StringIO(text))


def test_every_kind_of_frame_gives_the_same_fit(data):
    expected = blr.mle("y ~ x + z + a * b", data)
    for other in stored_in_other_ways(data):
        est = blr.mle("y ~ x + z + a * b", other)
        pd.testing.assert_series_equal(est.coef, expected.coef, rtol=1e-9)
        assert_allclose(expected.predict_proba(other), expected.predict_proba(data))


def test_a_frame_as_x_gives_a_term_for_each_column(data):
    expected = blr.fit("y ~ x + z + a + b", data, rng=0).coef
    polar = pl.DataFrame(data.to_dict("list"))
    for X, y in (data.drop(columns="y"), data.y), (polar.drop("y"), polar["y"]):
        pd.testing.assert_series_equal(blr.fit(X, y, rng=0).coef, expected)
    assert list(blr.mle(data.x, data.y).coef.index) == ["Intercept", "x"]
    assert list(blr.mle(data[["x", "y"]], data.b.to_numpy()).coef.index) == ["Intercept", "x", "y"]


@pytest.mark.parametrize("n", [300, 120_000])
def test_every_kind_of_matrix_gives_the_same_fit(n):
    X, y = simulate(n, 10, seed=1)
    X = np.round(3 * X) + np.arange(10) ** 3
    expected = blr.fit(X, y, method="laplace")
    wide = np.repeat(X, 2, axis=1)
    for other in (
        np.asfortranarray(X),
        wide[:, ::2],
        X.astype("f4"),
        X.astype("i2"),
        np.ma.masked_array(X),
        sparse.csr_matrix(X),
        sparse.coo_array(X),
        pd.DataFrame(X),
    ):
        before = pickle.dumps(other)
        post = blr.fit(other, y[:, None], method="laplace")
        assert_allclose(post.summary(), expected.summary(), rtol=1e-7, atol=1e-12)
        assert_allclose(expected.predict_proba(other), expected.predict_proba(X))
        assert pickle.dumps(other) == before


def test_a_large_matrix_is_not_copied():
    X, y = simulate(400_000, 50, seed=2)
    for values in X, X + 1e6, pd.DataFrame(X):
        tracemalloc.start()
        blr.mle(values, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 2


def test_declared_order_sets_the_baseline(data):
    flipped = -blr.mle("b ~ x", data).coef
    assert_allclose(blr.mle("b ~ x", data, classes=["yes", "no"]).coef, flipped)
    ordered = data.assign(b=pd.Categorical(data.b, ["unused", "yes", "no"]))
    assert_allclose(blr.mle("b ~ x", ordered).coef, flipped)
    assert list(blr.mle("y ~ b", ordered).coef.index) == ["Intercept", "b[T.no]"]


def test_missing_rows_are_dropped_only_when_asked(data):
    gappy = data.assign(w=1.0, unused=np.nan).astype({"y": float})
    for row, name, gap in (
        (3, "x", np.nan),
        (4, "a", None),
        (5, "a", " "),
        (6, "y", np.nan),
        (7, "w", np.nan),
    ):
        one = gappy.copy()
        one.loc[row, name] = gap
        with pytest.raises(blr.InputError, match=f"('{name}'|weights) has a missing .* row {row}"):
            blr.fit("y ~ scale(x) + a", one, weights="w")
        est = blr.mle("y ~ scale(x) + a", one, weights="w", missing="drop")
        assert_allclose(est.coef, blr.mle("y ~ scale(x) + a", data.drop(index=row)).coef)
        assert (est.nobs, est.n_dropped) == (399, 1)
        assert "1 incomplete row" in repr(est)


def test_missing_values_in_matrices(base):
    X, y = base
    masked = np.ma.masked_array(X, np.arange(X.size).reshape(X.shape) == 16)
    expected = blr.mle(np.delete(X, 5, axis=0), np.delete(y, 5))
    with_none = np.where(masked.mask, None, X)
    for gappy in masked, masked.filled(np.nan), with_none, sparse.csr_array(masked.filled(np.nan)):
        assert_allclose(blr.mle(gappy, y, missing="drop").coef, expected.coef)
        with pytest.raises(blr.InputError, match="'x1' of the new data .* row 5"):
            expected.predict_proba(gappy)
    masked_y = np.ma.masked_array(y, np.arange(200) == 5)
    assert_allclose(blr.mle(X, masked_y, missing="drop").coef, expected.coef)


def test_row_numbers_are_the_users_after_dropping(data):
    data.loc[0, "x"], data.loc[9, "x"] = np.nan, 0
    with pytest.raises(blr.InputError, match=r"log\(\) on 'x' is -inf in row 9"):
        blr.mle("y ~ log(x)", data, missing="drop")
    found = blr.check_separation([np.nan, 0, 0, 1], [0, 0, 1, 1], missing="drop")
    assert found.rows.tolist() == [3]


def changed(data, name, value):
    return data.assign(**{name: [value, *data[name][1:]]})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: changed(d, "a", "P"), "'P' and 'p'|'p' and 'P'"),
        (lambda d: changed(d, "a", "p "), "differ only in case"),
        (lambda d: changed(d, "a", "\N{FULLWIDTH LATIN SMALL LETTER P}"), "Unicode form"),
        (lambda d: changed(d, "a", "NA"), "'NA' in row 0, which looks like a missing value"),
        (
            lambda d: changed(d, "x", "?"),
            r"'x' is text but mostly looks like numbers: row 0 has '\?'",
        ),
        (lambda d: d.assign(x=[f"{v:.2f}".replace(".", ",") for v in d.x]), "decimal mark"),
        (lambda d: d.assign(x=[f"${1000 * v:,.0f}" for v in d.x]), "mostly looks like numbers"),
        (lambda d: d.assign(a=[f"id{i}" for i in d.index]), "like an identifier"),
        (lambda d: d.assign(a="p"), "only the level 'p'"),
        (lambda d: d.assign(x=pd.Timestamp("2020-01-01")), "'x' holds dates"),
        (lambda d: d.assign(x=datetime.date(2020, 1, 1)), "'x' holds date"),
        (lambda d: d.assign(x=d.x * 1j), "'x' holds complex"),
        (lambda d: changed(d, "x", 1e200), r"'x' is 1e\+200 in row 0"),
        (lambda d: d.assign(y=d.z), "pass trials="),
        (lambda d: d.assign(y=d.y / 2), "pass trials="),
        (lambda d: d.assign(y=["Yes", *d.b[1:]]), "differ only in case"),
        (lambda d: d.assign(y="yes"), "one class only"),
        (lambda d: d.rename(columns={"x": " X"}), "no column 'x'. Did you mean ' X'"),
        (lambda d: pd.concat([d, d.x], axis=1), "More than one column is named 'x'"),
        (lambda d: d[:0], "No rows"),
        (lambda d: d.to_numpy(), "needs a data frame"),
        (lambda d: pl.DataFrame(d.to_dict("list")).lazy(), "collect"),
    ],
)
def test_doubtful_data_is_refused_by_name(data, spoil, message):
    with pytest.raises(blr.InputError, match=message):
        blr.fit("y ~ x + a", spoil(data))


def test_c_declares_that_text_is_categories(data):
    as_text = data.assign(z=data.z.astype(str))
    assert_allclose(blr.mle("y ~ C(z)", as_text).coef, blr.mle("y ~ C(z)", data).coef)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.ones(3)}, "weights has 3 rows, but X has 200"),
        ({"weights": 0}, "No rows"),
        ({"weights": "w"}, "names a column"),
        ({"offset": np.full(200, np.inf)}, "offset is inf in row 0"),
        ({"offset": ["a"] * 200}, "offset must be numbers"),
        ({"trials": 0.5}, "trials is 0.5"),
        ({"trials": 0}, "must count successes"),
        ({"classes": [0, 2]}, "is 1 in row"),
        ({"classes": [1]}, "at least two"),
        ({"missing": "ignore"}, "'raise' or 'drop'"),
        ({"link": "cauchit"}, "link='cauchit'"),
    ],
)
def test_bad_options_are_refused_by_name(base, options, message):
    with pytest.raises(blr.InputError, match=message):
        blr.mle(*base, **options)


def test_rows_with_no_trials_count_for_nothing():
    with_empty = blr.mle([0, 1, 2, 9], [1, 3, 7, 0], trials=[10, 10, 10, 0])
    without = blr.mle([0, 1, 2], [1, 3, 7], trials=10)
    assert_allclose([*with_empty.coef, with_empty.bic], [*without.coef, without.bic])
    assert blr.check_separation([0, 1, 9], [0, 5, 0], trials=[5, 5, 0]).kind == "complete"


def test_mistakes_in_pairing_x_with_y(data):
    with pytest.raises(blr.InputError, match="different orders"):
        blr.mle(data[["x"]], data.y.sort_values())
    with pytest.raises(blr.InputError, match="also a column of X"):
        blr.fit(data, data.y)
    with pytest.raises(blr.InputError, match="'y' has 399 rows, but X has 400"):
        blr.mle(data[["x"]], data.y[1:])
    with pytest.raises(blr.InputError, match="a formula and a data frame"):
        blr.mle(data, "y ~ x")


def test_new_data_is_checked(data):
    est = blr.mle("y ~ x + a + C(z)", data)
    for new, message in (
        (data.assign(x=data.x.astype(str)), "'x' held numbers at the fit, but holds text"),
        (data.assign(a=1), "'a' held text at the fit, but holds numbers"),
        (changed(data, "z", 99), "level 99 in row 0"),
        (changed(data, "x", np.nan), "'x' has a missing value .* row 0"),
        (data.drop(columns="a"), "no column 'a'"),
        (np.zeros((2, 3)), "must be a frame"),
    ):
        with pytest.raises(blr.InputError, match=message):
            est.predict_proba(new)
    expected = est.predict_proba(data)
    assert_allclose(est.predict_proba(data.astype({"z": float})), expected)
    assert_allclose(est.predict_proba(data.iloc[0].to_dict()), expected[:1])
    assert_allclose(est.predict_proba(data.iloc[0]), expected[:1])
    assert est.predict_proba(data[:0]).shape == (0, 2)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("bad", "cause"), [(None, "missing"), (np.inf, "finite"), (1e200, "finite")]
)
def test_frames_of_plain_numbers_are_matched_by_name_and_checked(base, kind, bad, cause):
    X, y = base
    columns = {"a": X[:, 0], "b": np.round(9 * X[:, 1]).astype(int), "c": np.float32(X[:, 2])}
    matrix = np.column_stack(list(columns.values()))
    for est in blr.mle(kind(columns), y), blr.mle("y ~ a + b + c", kind(columns | {"y": y})):
        shuffled = kind({"note": ["-"] * 200} | dict(reversed(columns.items())))
        assert_allclose(est.predict_proba(shuffled), blr.mle(matrix, y).predict_proba(matrix))
        with pytest.raises(blr.InputError, match=f"'b'.*(row 1.*{cause}|{cause}.*row 1)"):
            est.predict_proba(kind({"a": [0, 1], "b": [1.0, bad], "c": [0, 1]}))


def test_a_labelled_row_is_matched_by_name(data):
    est = blr.mle(data[["x", "z"]], data.y)
    assert_allclose(est.predict_proba(data[["z", "x"]].iloc[0]), est.predict_proba(data)[:1])


def test_offsets_at_prediction(data):
    by_name, by_value = blr.mle("y ~ a", data, offset="x"), blr.mle("y ~ a", data, offset=data.x)
    assert_allclose(by_name.predict_proba(data), by_value.predict_proba(data, offset=data.x))
    assert_allclose(by_name.predict_proba(data)[:, 1].mean(), data.y.mean())
    assert_array_equal(
        by_name.predict_proba(data, offset=0), by_value.predict_proba(data, offset=0)
    )
    with pytest.raises(blr.InputError, match="pass offset="):
        by_value.predict_proba(data)


def test_oversized_models_are_refused_before_they_are_built():
    rng = np.random.default_rng(0)
    wide = {name: rng.integers(0, 50, 1000) for name in "abcdefghijklmnopqrstuvwx"}
    wide["y"] = wide["a"] % 2
    for formula in (
        "y ~ (.) ** 20",
        "y ~ " + "*".join("abcdefghijklmnopqrstuvwx"),
        "y ~ C(b):C(c):C(d)",
    ):
        with pytest.raises(blr.UnsupportedError, match="100,000|10,000"):
            blr.fit(formula, wide)
    with pytest.raises(blr.InputError, match="inf"):
        blr.fit("y ~ I(a + 9 ** 9 ** 9)", wide)
