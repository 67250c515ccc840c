"""One table, in every container and type, gives one fit with the same labels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import blr

FORMULA = "y ~ I(level >= 5.7) + C(dose) + count + arm + C(flag) + C(site) + I(level // 0.3)"
TYPES = {
    "level": ["float64", "float32", "Float32", "Float64", "float32[pyarrow]", object],
    "dose": ["float64", "float32", "Float32", "double[pyarrow]", "category"],
    "count": ["float64", "Int8", "UInt16", "int32[pyarrow]", "float16", object],
    "arm": ["str", object, "string[python]", "category", pd.ArrowDtype(pa.string())],
    "flag": ["boolean", "bool[pyarrow]", object],
    "site": ["Int64", "UInt64", "int64[pyarrow]", object],
}
CONTAINERS = {
    "pandas": lambda frame: frame,
    "lists": lambda frame: {
        name: column.astype(object).where(column.notna(), None).tolist()
        for name, column in frame.items()
    },
    "arrow": pa.Table.from_pandas,
    "arrow in pandas": lambda frame: pa.Table.from_pandas(frame).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": pl.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, 5),
}


def table(rng, gaps):
    frame = pd.DataFrame(
        {
            "level": rng.choice([5.1, 5.4, 5.7, 6.1, 9.7], 400),
            "dose": rng.choice([0.1, 0.3, 2], 400),
            "count": 1.0 * rng.integers(100, size=400),
            "arm": np.sort(rng.choice(["drug", "none", "sham"], 400)),  # no part sees them all
            "flag": pd.array(rng.random(400) < 0.5),
            "site": pd.array(2**60 + rng.integers(3, size=400)),
            "y": pd.Categorical(rng.choice(["no", "yes"], 400)),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.02 * gaps)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_type_and_container_gives_one_fit(container, seed):
    rng = np.random.default_rng(seed)
    frame = table(rng, gaps=seed % 2)
    types = {name: kinds[rng.integers(len(kinds))] for name, kinds in TYPES.items()}
    if container == "lists":  # Python has no short floats, so the list would hold other numbers
        types |= {"level": "float64", "dose": "float64"}
    if container == "polars":  # its categories are text
        types |= {"dose": "float32"}
    if container == "dask":  # it makes text of objects
        types = {name: kind for name, kind in types.items() if kind is not object}
    stored = CONTAINERS[container](frame.astype(types))
    expected, found = (blr.mle(FORMULA, each, missing="drop") for each in (frame, stored))
    pd.testing.assert_series_equal(found.coef, expected.coef, rtol=1e-6)
    assert (found.classes, found.n_dropped) == (expected.classes, expected.n_dropped)
    whole = frame.dropna()
    new = CONTAINERS[container](whole.astype(types))
    assert_allclose(expected.predict_proba(new), found.predict_proba(whole), rtol=1e-6)


def test_the_reference_table_is_read_as_typed():
    frame = table(np.random.default_rng(0), gaps=True)
    names = blr.mle(FORMULA, frame, missing="drop").coef.index
    assert {"C(dose)[T.0.3]", "C(flag)[T.True]", f"C(site)[T.{2**60 + 1}]"} <= set(names)


@pytest.mark.parametrize("container", ["pandas", "arrow", "arrow in pandas", "dask"])
def test_a_declared_order_is_kept(container):
    frame = table(np.random.default_rng(0), gaps=True)
    frame["y"] = frame.y.cat.reorder_categories(["yes", "no"], ordered=True)
    assert blr.mle("y ~ count", CONTAINERS[container](frame), missing="drop").classes == [
        "yes",
        "no",
    ]


def test_dask_partitions_may_differ():
    frame = table(np.random.default_rng(1), gaps=False).assign(k=np.arange(400) // 90)
    parts = dd.from_pandas(frame, 4)
    unknown = blr.mle("y ~ k", parts.astype({"k": "category"}))
    assert_allclose(unknown.coef, blr.mle("y ~ C(k)", frame).coef)
    assert_allclose(*(blr.mle("I(arm == 'none') ~ count", each).coef for each in (parts, frame)))
    for divisions in [0, 7, 8, 350, 399], [0, 399]:
        recut = blr.mle(parts[["count"]], parts.y.repartition(divisions=divisions))
        assert_allclose(recut.coef, blr.mle("y ~ count", frame).coef)


def test_groups_and_clusters_of_any_type():
    frame = table(np.random.default_rng(2), gaps=False)
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(frame["count"] % 9, "D")
    est = blr.mle("y ~ level", frame)
    expected = est.with_errors("cluster", frame["count"] % 9).se
    for clusters in (
        days,
        days.dt.date,
        pl.from_pandas(days),
        (frame["count"] % 9).astype("Int64") + 2**60,
    ):
        assert_allclose(est.with_errors("cluster", clusters).se, expected)
    rows = frame.assign(day=days)
    post = blr.fit("y ~ (1|day) + (1|site:flag) + (1|dose)", rows, draws=100, rng=0)
    retyped = rows.astype({"flag": float, "dose": "float32", "site": "int64"}).assign(
        day=days.dt.date
    )
    assert_allclose(post.predict_proba(retyped), post.predict_proba(rows))


def test_awkward_group_names_and_labels_stay_apart(tmp_path):
    rows = {
        "a/b": ["9:30", "9", "9", "1"] * 9,
        "c": ["5", "30:5", "5", "5"] * 9,
        "y": [0, 1, 1] * 12,
    }
    post = blr.fit("y ~ (1|`a/b`:c)", rows, draws=100, rng=0)
    assert len(set(post.group_effects.index)) == 4
    for row in range(2):
        alone = {name: column[row : row + 1] for name, column in rows.items()}
        assert_allclose(post.predict_proba(alone)[0], post.predict_proba(rows)[row])
    post.to_arviz().to_netcdf(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as stored:
        assert_allclose(stored.posterior["a_b:c_sd"], post.scale_draws["a/b:c"])


@pytest.mark.parametrize(
    "y", [pd.Categorical(["stay", "go", "go", "stay"], ["stay", "go"]), ["ask", "Go", "Go", "ask"]]
)
def test_probabilities_are_never_matched_to_classes_by_guessing(y):
    by_scikit_learn = np.array([[0.1, 0.9], [0.8, 0.2], [0.7, 0.3], [0.4, 0.6]])
    order, loss = sorted(set(y)), -np.log([0.9, 0.8, 0.7, 0.6]).mean()
    for proba in by_scikit_learn, by_scikit_learn[:, 1]:
        with pytest.raises(blr.InputError, match="classes="):
            blr.evaluate(y, proba)
        assert blr.evaluate(y, proba, classes=order).summary()["log_loss"] == pytest.approx(loss)
    labelled = pd.DataFrame(by_scikit_learn, columns=order)
    for proba in labelled, labelled.iloc[:, ::-1]:
        assert blr.evaluate(y, proba).summary()["log_loss"] == pytest.approx(loss)
