"""Dask and memory maps give the in-memory answers, in a few passes."""

import pickle
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from dask.distributed import Client, LocalCluster
from truth import assert_same_posterior, simulate

import blr

X, Y = simulate(6000, 4, seed=0)
X = X * [1, 100, 1, 1] + [0, 0, 1e6, 0]
X[:, 3] = X[:, 3] > 0


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours.summary(), theirs.summary(), rtol=1e-6, atol=1e-12)
    assert (ours.nobs, ours.n_dropped, ours.classes) == (
        theirs.nobs,
        theirs.n_dropped,
        theirs.classes,
    )


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    monkeypatch.setattr("blr.inputs.parts.LARGEST_MAP", 1000)
    monkeypatch.setattr("blr.inputs.parts.PART_VALUES", 5000)
    np.save(tmp_path / "X.npy", X)
    return np.load(tmp_path / "X.npy", mmap_mode="r")


@pytest.fixture(params=["dask", "memory map"])
def streamed(request, mapped, monkeypatch):
    monkeypatch.setattr("blr.inputs.streaming.SAMPLE_VALUES", 8000)
    return da.from_array(X, chunks=(1100, 3)) if request.param == "dask" else mapped


def test_mle_is_the_one_in_memory(streamed):
    rng = np.random.default_rng(0)
    options = {
        "weights": rng.integers(0, 3, len(Y)),
        "offset": rng.normal(size=len(Y)),
        "trials": 2,
        "link": "probit",
    }
    ours, theirs = blr.mle(streamed, Y, **options), blr.mle(X, Y, **options)
    assert_same(ours, theirs)
    assert (ours.loglik, ours.deviance) == pytest.approx((theirs.loglik, theirs.deviance))
    assert ours.test("x1").statistic == pytest.approx(theirs.test("x1").statistic)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "laplace"},
        {"prior": "evidence", "method": "laplace"},
        {"prior": {"x1": blr.Flat()}},
    ],
    ids=str,
)
def test_gaussian_posteriors_are_the_ones_in_memory(streamed, options):
    ours, theirs = blr.fit(streamed, Y, **options), blr.fit(X, Y, **options)
    assert_same(ours, theirs)
    assert ours.diagnostics.message == theirs.diagnostics.message
    np.testing.assert_allclose(ours.predict_proba(streamed), theirs.predict_proba(X), rtol=1e-6)
    np.testing.assert_allclose(
        ours.predict_interval(streamed), theirs.predict_interval(X), rtol=1e-6
    )


def counting_reads(values, chunks):
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    return da.from_array(values, chunks=(chunks, -1)).map_blocks(read, meta=values[:0]), reads


@pytest.mark.parametrize(("call", "most"), [(blr.mle, 8), (blr.fit, 9)])
def test_a_fit_makes_a_handful_of_passes(call, most, monkeypatch):
    monkeypatch.setattr("blr.inputs.streaming.SAMPLE_VALUES", 30_000)
    lazy, reads = counting_reads(X, 1500)
    call(lazy, Y)
    assert sum(reads) <= most * len(X)


def test_metropolis_scores_any_number_of_proposals_in_one_pass():
    passes = []
    for draws in 2000, 4000:
        lazy, reads = counting_reads(X[:300, :2], 100)
        post = blr.fit(lazy, Y[:300], method="metropolis", draws=draws, rng=0)
        passes.append(sum(reads) / 300)
    assert passes[0] == passes[1]
    exact = blr.fit(X[:300, :2], Y[:300], method="hamiltonian", rng=0)
    assert_same_posterior(post, exact)
    assert post.log_evidence == pytest.approx(exact.log_evidence, abs=4 * 0.004 * 2**0.5)


def frame_with_late_levels():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"x": X[:, 0], "year": 2000 + np.arange(6000) // 1500, "w": rng.integers(1, 3, 6000)}
    )
    frame["site"] = np.where(np.arange(6000) > 5990, "aa", rng.choice(["north", "south"], 6000))
    frame["y"] = np.where(Y, "yes", "no")
    frame["kind"] = rng.choice(list("abc"), 6000)
    frame.loc[:1199, "x"] = np.nan  # the whole of the first partition, and more
    return frame


@pytest.mark.parametrize(
    "formula",
    ["y ~ x * site + C(year)", "kind ~ log(year) + x:site", "I(y == 'no') ~ I(site == 'aa') + x"],
)
def test_a_formula_on_a_dask_frame(formula, monkeypatch):
    monkeypatch.setattr("blr.inputs.streaming.SAMPLE_VALUES", 8000)
    frame, options = (
        frame_with_late_levels(),
        {"weights": "w", "missing": "drop", "method": "laplace"},
    )
    lazy = dd.from_pandas(frame, npartitions=6)
    ours, theirs = blr.fit(formula, lazy, **options), blr.fit(formula, frame, **options)
    assert_same(ours, theirs)
    np.testing.assert_allclose(
        ours.predict_proba(lazy.dropna()), theirs.predict_proba(frame.dropna()), 1e-6
    )
    assert pickle.loads(pickle.dumps(ours)).effects("x", data=frame).shape[1] == 4


def test_dask_predictors_and_outcomes_may_be_cut_differently():
    frame = pd.DataFrame(X).add_prefix("x").assign(y=Y)
    lazy, truth = dd.from_pandas(frame, npartitions=3), blr.mle(X, Y)
    predictors = lazy.drop(columns="y")
    for pair in [
        (predictors, lazy["y"]),
        (predictors, lazy["y"].repartition(npartitions=2)),
        (predictors, frame["y"]),
        (predictors.to_dask_array(), lazy["y"].to_dask_array()),
        (da.from_array(X, chunks=(2500, 4)), da.from_array(Y, chunks=700)),
    ]:
        assert_same(blr.mle(*pair), truth)
    with pytest.raises(blr.InputError, match="y has 5,999 rows"):
        blr.mle(predictors, Y[1:])


@pytest.mark.parametrize("method", ["ep", "variational", "gibbs", "hamiltonian"])
def test_other_methods_are_refused_by_name(streamed, method):
    with pytest.raises(blr.UnsupportedError, match=f"method='{method}'.*in memory"):
        blr.fit(streamed, Y, method=method)


def test_jobs_that_need_the_rows_are_refused_by_name(streamed):
    post = blr.fit(streamed, Y)
    for name in "loo", "effects", "evaluate":
        with pytest.raises(blr.UnsupportedError, match=f"{name} needs the rows in memory"):
            getattr(post, name)()
    with pytest.raises(blr.UnsupportedError, match="Cauchy"):
        blr.fit(streamed, Y, prior=blr.Cauchy())


def test_what_dask_data_cannot_do_is_named():
    lazy = dd.from_pandas(frame_with_late_levels(), npartitions=3)
    for call, formula, cause in [
        (blr.firth, "y ~ year", "only blr.fit and blr.mle"),
        (blr.fit, "y ~ scale(year)", "learns from every row"),
        (blr.fit, "y ~ (1|site)", "groups"),
    ]:
        with pytest.raises(blr.UnsupportedError, match=cause):
            call(formula, lazy)
    with pytest.raises(blr.InputError, match="partition 0.*'x' has a missing value"):
        blr.mle("y ~ x", lazy)


def test_separation_and_collinearity_are_found_in_parts():
    flag = (np.arange(len(Y)) % 50 == 0) & (Y == 1)
    with pytest.raises(blr.SeparationError) as caught:
        blr.mle(da.from_array(np.c_[X[:, 0], flag], chunks=2000), Y)
    assert caught.value.terms == ["x1"]
    with pytest.raises(blr.SeparationError):
        blr.mle(da.from_array(X[:, :1], chunks=2000), X[:, 0] > 0)
    with pytest.raises(blr.CollinearityError, match="'x0', 'x2'"):
        blr.mle(da.from_array(X[:, [0, 1, 0]], chunks=2000), Y)


def test_a_small_memory_map_is_an_ordinary_array(tmp_path):
    np.save(tmp_path / "X.npy", X[:100])
    assert blr.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), Y[:100], method="ep").method == "ep"


def slowly(block):
    time.sleep(0.05)
    return block


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_cluster_gives_the_same_answer_when_a_worker_is_lost():
    lazy = da.from_array(X, chunks=(500, 4)).map_blocks(slowly, meta=X[:0])
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster):
        whole = blr.fit(lazy, Y)
        victim = cluster.workers[0]
        address, timer = (
            victim.worker_address,
            threading.Timer(1.0, psutil.Process(victim.pid).kill),
        )
        timer.start()
        interrupted = blr.fit(lazy, Y)
        assert timer.finished.is_set() and address not in cluster.scheduler.workers
    with dask.config.set(scheduler="synchronous"):
        assert whole.summary().equals(interrupted.summary())
        assert_same(whole, blr.fit(X, Y))
