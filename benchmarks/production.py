"""The estimator, sparse and streamed data, and online updates. `run.py` prints these tables."""

import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from timing import Row, ask, ask_each, ms, once, timed, versus
from workloads import load_classes, load_sparse, simulate, splits

import blr


def estimator() -> Iterator[Row]:
    """The default estimator on raw columns, against LogisticRegressionCV on standardised ones."""
    tall, every = [], []
    for name, (X, y) in ask("scikit-learn", "peers.real_data_sets").items():
        results = []
        for train, test, seen, unseen in splits(X, y):
            ours = timed(partial(blr.BayesianLogisticRegression().fit, train, seen), budget=0.1)
            peer = ask("scikit-learn", "peers.default_cross_validation", train, seen, test)
            losses = (
                log_loss(unseen, ours.result.predict_proba(test)),
                log_loss(unseen, peer.result),
            )
            results.append([*losses, ours.seconds, peer.seconds])
        every.append(np.mean(results, axis=0))
        tall += every[-1:] * (len(X) > X.shape[1])
        yield scores(f"{name}, {len(X):,} x {X.shape[1]}, {len(set(y))}", np.mean(results, axis=0))
    for name, figures in ("with more rows than columns", tall), ("in all", every):
        totals = np.sum(figures, axis=0) / [len(figures), len(figures), 1, 1]
        yield scores(f"**the {len(figures)} {name}**", totals)


def scores(name: str, figures: np.ndarray) -> Row:
    """Lay out two log losses and two times."""
    ours, theirs, our_time, their_time = figures
    return {
        "data, shape, classes": name,
        "log loss: blr": f"{ours:.3f}",
        "scikit-learn": f"{theirs:.3f}",
        "time: blr": ms(our_time),
        "scikit-learn's": f"{ms(their_time)} ({their_time / our_time:.1f}x)",
    }


def coverage() -> Iterator[Row]:
    """How often the estimator's 95% intervals hold the true probability, under its own prior."""
    for n, d, classes in (
        (30, 3, 2),
        (200, 10, 2),
        (100, 50, 2),
        (60, 150, 2),
        (100, 10, 3),
        (150, 5, 4),
    ):
        shares = []
        for rng in np.random.default_rng(0).spawn(200):
            X = rng.normal(size=(n + 50, d))
            scale = 1.25 * min(1, np.sqrt(10 / d)) * abs(rng.standard_t(3))
            slopes = rng.normal(0, scale / np.sqrt(2), (d, classes))
            chances = softmax(X @ slopes + rng.normal(0, 0.5, classes), axis=1)
            y = rng.multinomial(1, chances[:n]).argmax(axis=1)
            if len(set(y)) == classes:
                model = blr.BayesianLogisticRegression(random_state=0).fit(X[:n], y)
                lower, upper = np.moveaxis(model.predict_interval(X[n:]), -1, 0)
                truth = chances[n:, 1] if classes == 2 else chances[n:]
                shares.append(np.mean((lower <= truth + 1e-15) & (truth <= upper + 1e-15)))
        yield {
            "rows, columns, classes": f"{n}, {d}, {classes}",
            "covered": f"{np.mean(shares):.1%} ± {np.std(shares) / np.sqrt(len(shares)):.1%}",
        }


def one_row() -> Iterator[Row]:
    """`predict_proba` on one row."""
    for columns, classes, form in (
        (20, 2, np.asarray),
        (20, 2, pd.DataFrame),
        (20, 3, np.asarray),
        (64, 10, np.asarray),
    ):
        X, y = load_classes(2000, columns, classes)
        X = X / X.std(axis=0)
        X = X if form is np.asarray else form(X).add_prefix("x")
        models = blr.BayesianLogisticRegression().fit(X, y), LogisticRegression().fit(X, y)
        ours, peer = (
            1e6 * timed(partial(m.predict_proba, X[:1]), budget=0.3).seconds for m in models
        )
        yield {
            "columns, classes, input": f"{columns}, {classes}, {type(X).__name__}",
            "blr": f"{ours:.0f} µs",
            "scikit-learn": f"{peer:.0f} µs ({peer / ours:.1f}x)",
        }


def online() -> Iterator[Row]:
    """How far a hundred calls of `partial_fit` end from one `fit`."""
    for n, d, classes in (1000, 10, 2), (10_000, 20, 2), (100_000, 50, 2), (10_000, 10, 4):
        X, y = simulate(n, d) if classes == 2 else load_classes(n, d, classes)
        model, seconds = blr.BayesianLogisticRegression(), 0.0
        for rows in np.split(np.arange(n), 100):
            seconds += once(model.partial_fit, X[rows], y[rows], range(classes)).seconds
        ours, whole = model.posterior_, blr.BayesianLogisticRegression().fit(X, y).posterior_
        gap = np.abs((ours.coef - whole.coef) / whole.sd).max(axis=None)
        yield {
            "rows, columns, classes": f"{n}, {d}, {classes}",
            "largest gap in mean": f"{gap:.2f} sd",
            "in sd": f"{np.abs(ours.sd / whole.sd - 1).max(axis=None):.1%}",
            "time a batch": ms(seconds / 100),
        }


def sparse_mode() -> Iterator[Row]:
    """The ridge mode at 2e5 x 2e4, with 0.1% of the entries filled."""
    X, y = load_sparse(200_000, 20_000)
    priors: dict[str, Any] = {"prior": blr.Normal(0, 1), "intercept_prior": blr.Flat()}
    ours = timed(lambda: blr.fit(X, y, method="laplace", **priors).coef.to_numpy())
    peers = ask_each(("glum", "scikit-learn"), "peers.sparse_ridge", X.shape, ours.result)
    yield {"blr": ms(ours.seconds)} | {name: versus(ours, peer) for name, peer in peers.items()}


def wide_posterior(shape: tuple[int, int], prior: Any) -> Row:
    """Fit, and predict with intervals, in this process."""
    X, y = load_sparse(*shape) if shape[0] > 1000 else simulate(*shape)
    fitted = once(lambda: blr.fit(X, y, prior=prior, rng=0))
    predicted = once(lambda: (fitted.result.sd, fitted.result.predict_interval(X)))
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]  # in kB, on Linux
    return {
        "rows, columns, prior": f"{shape[0]}, {shape[1]}, {prior or 'default'}",
        "route": fitted.result.method,
        "fit": ms(fitted.seconds),
        "sds and every row's interval": ms(predicted.seconds),
        "peak memory": f"{int(peak) / 1024:,.0f} MB",
    }


def wide() -> Iterator[Row]:
    """Posteriors with more columns than rows, each in a fresh process."""
    jobs = [((200, 2000), blr.Normal(0, 0.05)), ((200, 2000), None)]
    for job in *jobs, ((10_000, 100_000), "evidence"), ((10_000, 100_000), None):
        yield ask("blr", "production.wide_posterior", *job)


def widgets() -> Iterator[Row]:
    """A redraw, from a control's change to the PNG, at the slowest end of any control."""
    own, slowest = (
        blr.fit("vote ~ age + selfLR + C(educ) + PID", blr.datasets.anes96(), method="hamiltonian"),
        {},
    )
    for name in set(blr.explore.__all__) - {"Explorer"}:
        explorer, times = getattr(blr.explore, name)(*[own] * (name == "model")), []
        for control in explorer.controls.values():
            trait, ends = (
                ("value", (control.min, control.max))
                if hasattr(control, "min")
                else ("index", (0, len(control.options) - 1))
            )
            start, moves = (
                getattr(control, trait),
                [once(setattr, control, trait, end).seconds for end in ends * 4],
            )
            times += np.median(np.reshape(moves[2:], (-1, 2)), axis=0).tolist()
            setattr(control, trait, start)
        slowest[name] = max(times)
    worst = max(slowest, key=slowest.__getitem__)
    yield {
        "widgets": str(len(slowest)),
        "median": ms(np.median(list(slowest.values()))),
        "slowest": f"{ms(slowest[worst])} (`{worst}`)",
    }


def read_rows(path: Path, start: int, stop: int) -> np.ndarray:
    """Read some rows of a file of 50 columns."""
    return np.fromfile(path, count=50 * (stop - start), offset=400 * start).reshape(-1, 50)


def streamed() -> Iterator[Row]:
    """A default fit of 2e7 x 50 (8 GB on disk), by a memory map and by two workers of 1.5 GB."""
    import dask
    import dask.array as da
    from dask.distributed import Client, LocalCluster

    n, size, rng = 20_000_000, 100_000, np.random.default_rng(0)
    slopes, y = rng.normal(0, 0.2, 50), np.empty(n, bool)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X")
        with path.open("wb") as file:
            for start in range(0, n, size):
                rows = rng.standard_normal((size, 50))
                y[start : start + size] = rng.logistic(size=size) < rows @ slopes
                rows.tofile(file)
        mapped = once(blr.fit, np.memmap(path, float, "r", shape=(n, 50)), y)
        runs = {"memory map, one process": mapped}
        pieces = [dask.delayed(read_rows)(path, start, start + size) for start in range(0, n, size)]
        X = da.concatenate([da.from_delayed(piece, (size, 50), float) for piece in pieces])
        settings = {
            "n_workers": 2,
            "threads_per_worker": 1,
            "memory_limit": "1.5GB",
            "silence_logs": 50,
        }
        with (
            LocalCluster(**settings, host="127.0.0.1", dashboard_address=None) as cluster,
            Client(cluster),
        ):
            runs["Dask"] = once(blr.fit, X, y)
            victim = psutil.Process(cluster.workers[0].pid)
            threading.Timer(runs["Dask"].seconds / 2, victim.kill).start()
            runs["Dask, a worker killed midway"] = once(blr.fit, X, y)
            assert not victim.is_running()
    for name, (seconds, post) in runs.items():
        gap = np.abs((post.summary() - mapped.result.summary())[["mean", "sd"]].T / post.sd).max(
            axis=None
        )
        yield {
            "run": name,
            "time": f"{seconds:.1f} s",
            "check passed": str(post.diagnostics.passed),
            "largest gap": f"{gap:.0e} sd",
        }
