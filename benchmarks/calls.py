"""Every public call through every interface, and fits on awkward shapes. `run.py` prints these."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from timing import OPTIMISERS, Row, ask_each, ms, once, timed, versus
from workloads import AWKWARD, load

import blr

type Calls = dict[str, Callable[[], Any]]


def result_calls(arguments: tuple[Any, Any], new: Any, path: Path) -> Calls:
    """What people do with `mle` and `fit`. The last word of a name says which."""
    est, post = blr.mle(*arguments), blr.fit(*arguments, rng=0)
    post.save(path)
    return {
        "`mle`": lambda: blr.mle(*arguments).se,
        "`fit`": lambda: blr.fit(*arguments, rng=0).sd,
        "`summary`, estimate": est.summary,
        "`summary`, posterior": post.summary,
        "`predict_proba`, estimate": partial(est.predict_proba, new),
        "`predict_proba`, posterior": partial(post.predict_proba, new),
        "`predict_interval`, estimate": partial(est.predict_interval, new),
        "`predict_interval`, posterior": partial(post.predict_interval, new),
        "`effects`, estimate": est.effects,
        "`effects`, posterior": post.effects,
        "`evaluate`, estimate": lambda: est.evaluate().summary(),
        "`loo`": post.loo,
        "`save`": partial(post.save, path),
        "`load`": partial(blr.load, path),
    }


def estimator_calls(X: np.ndarray, y: np.ndarray) -> Calls:
    """Those of the same jobs that the estimator does."""
    model = blr.BayesianLogisticRegression().fit(X, y)
    return {
        "`fit`": partial(blr.BayesianLogisticRegression().fit, X, y),
        "`predict_proba`, posterior": partial(model.predict_proba, X),
        "`predict_interval`, posterior": partial(model.predict_interval, X),
    }


def by_interface(workload: str) -> Iterator[Row]:
    """Time each call through each interface. The ratio is for the slowest of ours."""
    X, y = load(workload)
    frame = pd.DataFrame(X).add_prefix("x")
    polars, formula = pl.DataFrame(dict(frame)), f"y ~ {' + '.join(frame)}"
    interfaces = {
        "arrays": ((X, y), X),
        "pandas": ((frame, pd.Series(y)), frame),
        "polars": ((polars, pl.Series(y)), polars),
        "formula": ((formula, frame.assign(y=y)), frame),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result.blr")
        calls = {name: result_calls(*each, path) for name, each in interfaces.items()}
        calls["estimator"] = estimator_calls(X, y)
        times = {
            name: {job: timed(call, budget=0.1) for job, call in each.items()}
            for name, each in calls.items()
        }
    peers = ask_each(
        ("scikit-learn", "statsmodels", "arviz-stats"), "call_peers.every_call", workload
    )
    for job in times["arrays"]:
        ours = [each[job].seconds for each in times.values() if job in each]
        seconds, name = min(each[job] for each in peers.values() if job in each)
        yield (
            {"call": job}
            | {key: ms(each[job].seconds) if job in each else "" for key, each in times.items()}
            | {"peer": f"{name}, {ms(seconds)}"}
            | {"ratio": f"{seconds / max(ours):,.1f}x to {seconds / min(ours):,.1f}x"}
        )


def small_calls() -> Iterator[Row]:
    """Every call at 100 x 5."""
    return by_interface("100x5")


def large_calls() -> Iterator[Row]:
    """Every call at 1e6 x 20."""
    return by_interface("1e6x20")


def peak_memory(call: Callable[[], Any]) -> int:
    """Return the most bytes that a call holds at once."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth() -> Iterator[Row]:
    """From 2e5 x 20 to 2e6 x 20, by arrays: both are too large for the processor's cache."""
    figures: dict[str, list[tuple[float, int]]] = {}
    for workload in "2e5x20", "2e6x20":
        X, y = load(workload)
        with tempfile.TemporaryDirectory() as folder:
            calls = result_calls((X, y), X, Path(folder, "result.blr"))
            calls["the estimator's `fit`"] = estimator_calls(X, y)["`fit`"]
            for job, call in calls.items():
                figures.setdefault(job, []).append((timed(call, 0.3).seconds, peak_memory(call)))
    for job, (small, large) in figures.items():
        yield {
            "call": job,
            "time": f"{large[0] / small[0]:.1f}x",
            "memory": f"{large[1] / small[1]:.1f}x",
            "memory at 2e6, over X's": f"{large[1] / X.nbytes:.0%}",
        }


def shapes() -> Iterator[Row]:
    """`mle` against the fastest accurate peer, and the default `fit`, on awkward data."""
    for name in AWKWARD:
        X, y = load(name)
        classes = np.unique(y)
        ours = timed(partial(blr.mle, X, y, classes=classes), budget=0.5)
        peers = ask_each(OPTIMISERS, "peers.maximum_likelihood", name, ours.result.coef.to_numpy())
        best = min(peers, key=lambda each: peers[each].seconds)
        post = once(partial(blr.fit, X, y, classes=classes, rng=0))
        yield {
            "data": f"{name}, {len(X):,} x {X.shape[1]}",
            "`mle`": ms(ours.seconds),
            "fastest peer": f"{best}, {versus(ours, peers[best])}",
            "`fit`": f"{ms(post.seconds)}, {post.result.method}",
        }
