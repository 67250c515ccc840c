"""Time the public calls beside their peers, and print Markdown tables.

`make bench` runs every section; `make bench ONLY="mle cold"` runs some.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from accuracy import sweep
from arviz_stats.base import array_stats
from calls import growth, large_calls, peak_memory, shapes, small_calls
from production import coverage, estimator, one_row, online, sparse_mode, streamed, wide, widgets
from sklearn.metrics import log_loss
from timing import HERE, OPTIMISERS, Row, Timed, ask, ask_each, ms, once, python_of, timed, versus
from workloads import (
    PRIOR_SD,
    lasso_objective,
    load,
    load_few_effects,
    load_groups,
    load_horseshoe,
    load_split,
)

import blr

PRIORS: dict[str, Any] = dict.fromkeys(("prior", "intercept_prior"), blr.Normal(0, PRIOR_SD))
SAMPLING_WORKLOADS = "500x8", "1000x25", "1e4x50", "1e5x20", "rare events", "breast cancer"


def as_frame(X: np.ndarray, y: np.ndarray) -> tuple[str, pd.DataFrame]:
    """Return the same data as a formula and a frame."""
    frame = pd.DataFrame(X).add_prefix("x")
    return f"y ~ {' + '.join(frame)}", frame.assign(y=y)


def mle() -> Iterator[Row]:
    """`mle` with standard errors. Of the peers, only statsmodels computes them."""
    for shape in "100x3", "1e3x20", "1e5x50", "1e6x50", "2e4x500":
        data = load(f"{shape} unscaled")
        ours = timed(lambda data=data: blr.mle(*data).se)
        formula = timed(partial(blr.mle, *as_frame(*data)))
        peers = ask_each(
            OPTIMISERS,
            "peers.maximum_likelihood",
            f"{shape} unscaled",
            blr.mle(*data).coef.to_numpy(),
        )
        yield (
            {"rows x columns": shape, "blr": ms(ours.seconds)}
            | {
                name: versus(ours, peers[name]) if name in peers else "not accurate"
                for name in OPTIMISERS
            }
            | {"blr, by formula": ms(formula.seconds)}
        )


def large() -> Iterator[Row]:
    """Time and extra memory at 1e6 x 50."""
    X, y = load("1e6x50 unscaled")
    base = None
    for name, call in ("mle", lambda: blr.mle(X, y).se), ("fit", lambda: blr.fit(X, y).sd):
        seconds = timed(call, budget=3).seconds
        base = base or seconds
        share = peak_memory(call) / X.nbytes
        yield {
            "call": name,
            "time": ms(seconds),
            "over mle": f"{seconds / base:.1f}x",
            "extra memory": f"{share:.0%} of X",
        }


def ess_per_second(runs: list[Timed]) -> float:
    """Median over runs of the least bulk ESS, by ArviZ, per second."""
    return median(array_stats.ess(run.result, 0, 1).min() / run.seconds for run in runs)


def our_runs(data: tuple[Any, Any], count: int, **options: Any) -> list[Timed]:
    """Time whole fits, from the data to the draws, on several seeds."""
    return [once(lambda s: blr.fit(*data, rng=s, **options).draws, seed) for seed in range(count)]


def agreement(post: blr.Posterior, runs: list[Timed]) -> str:
    """Largest gaps between our means and sds and those of a peer's pooled draws."""
    draws = np.concatenate([run.result.reshape(-1, len(post.coef)) for run in runs])
    mean_gap = np.abs((post.coef - draws.mean(axis=0)) / draws.std(axis=0)).max()
    return f"{mean_gap:.3f} sd, {np.abs(post.sd / draws.std(axis=0) - 1).max():.1%}"


def sampling() -> Iterator[Row]:
    """Least bulk ESS per second, everything included, against NumPyro's best setting."""
    for name in SAMPLING_WORKLOADS:
        data = load(name)
        settings = [
            ask("numpyro", "peers.nuts", name, *each) for each in product((False, True), (1, 2))
        ]
        peer = max(map(ess_per_second, settings))
        post = blr.fit(*data, rng=0, **PRIORS)
        exact = "metropolis" if post.method == "laplace" else post.method
        rates = {
            "default": ess_per_second(our_runs(data, 9, **PRIORS)),
            "by formula": ess_per_second(our_runs(as_frame(*data), 9, **PRIORS)),
            "exact sampler": ess_per_second(our_runs(data, 3, method=exact, **PRIORS)),
        }
        yield (
            {"workload": name, "route": post.method, "NumPyro": f"{peer:,.0f}"}
            | {key: f"{rate:,.0f} ({rate / peer:.1f}x)" for key, rate in rates.items()}
            | {
                "largest gap in mean, sd": agreement(
                    post, [run for runs in settings for run in runs]
                )
            }
        )


def cold() -> Iterator[Row]:
    """From starting Python to a first posterior's means, at 500 x 8."""
    ours = "import blr, workloads; blr.fit(*workloads.load('500x8')).coef"
    commands = (
        [sys.executable, "-c", ours],
        [python_of("numpyro"), "-c", "import peers; peers.first_posterior()"],
    )
    us, them = (
        timed(partial(subprocess.run, each, cwd=HERE, check=True)).seconds for each in commands
    )
    yield {"blr": ms(us), "NumPyro": f"{ms(them)} ({them / us:.1f}x)"}


def variates() -> Iterator[Row]:
    """A million exact PG(b, z) draws on one thread, with z normal."""
    rng = np.random.default_rng(0)
    for b, sd in (1, 2), (1, 10), (10, 2):
        ours = timed(partial(blr.random_polyagamma, b, rng.normal(0, sd, 10**6), rng=rng)).seconds
        peer = ask("polyagamma", "peers.polyagamma_draws", b, sd)
        yield {
            "b": str(b),
            "sd of z": str(sd),
            "blr": ms(ours),
            "polyagamma": f"{ms(peer)} ({peer / ours:.1f}x)",
        }


def compiling() -> Iterator[Row]:
    """The first Pólya-Gamma draw of a process, with numba's import counted."""
    script = "import blr, timing; print(timing.once(blr.random_polyagamma).seconds)"
    with tempfile.TemporaryDirectory() as cache:
        run = partial(
            subprocess.check_output, cwd=HERE, env=os.environ | {"NUMBA_CACHE_DIR": cache}
        )
        first, later = (float(run([sys.executable, "-c", script])) for _ in range(2))
    yield {"compiling": ms(first), "loading, in a later process": ms(later)}


def gibbs() -> Iterator[Row]:
    """Least bulk ESS per second of `method="gibbs"`, against a NumPy loop on polyagamma."""
    blr.random_polyagamma()
    steps = {
        "500x8": 20_000,
        "1000x25": 10_000,
        "1e4x50": 4000,
        "1e5x20": 1500,
        "rare events": 20_000,
    }
    for name, count in steps.items():
        ours = ess_per_second(
            our_runs(load(name), 5 if count > 5000 else 1, method="gibbs", **PRIORS)
        )
        peer = ess_per_second([ask("polyagamma", "peers.plain_gibbs", name, count)])
        yield {
            "workload": name,
            "NumPy loop": f"{peer:,.0f}",
            "blr": f"{ours:,.0f} ({ours / peer:.1f}x)",
        }


def tuning() -> Iterator[Row]:
    """A whole fit with `prior="evidence"`, against LogisticRegressionCV's fastest setting."""
    for shape in "1e3x20", "1e5x50":
        X, y, new, truth = load_split(shape)
        ours = timed(partial(blr.fit, X, y, prior="evidence", rng=0))
        peer = ask("scikit-learn", "peers.cross_validated", shape)
        losses = [log_loss(truth, p) for p in (ours.result.predict_proba(new), peer.result)]
        yield {
            "rows x columns": shape,
            "blr": ms(ours.seconds),
            "scikit-learn": versus(ours, peer),
            "held-out log loss: blr, scikit-learn": f"{losses[0]:.5f}, {losses[1]:.5f}",
        }


def loo() -> Iterator[Row]:
    """`loo` on 4,000 draws, against arviz-stats on the same draws."""
    for name in "500x8", "5000x10":
        post = blr.fit(*load(name), method="metropolis", rng=0)
        ours, peer = timed(post.loo), ask("arviz-stats", "peers.psis_loo", name, post.draws)
        yield {
            "workload": name,
            "blr": ms(ours.seconds),
            "arviz-stats": versus(ours, peer),
            "gap in elpd": f"{abs(ours.result.elpd - peer.result):.4f}",
        }


def softmax() -> Iterator[Row]:
    """`mle` with standard errors, against scikit-learn's newton-cholesky without them."""
    for name in "5e4x30 5 classes", "5000x10 3 classes":
        X, y = load(name)
        ours = timed(partial(blr.mle, X, y, classes=np.unique(y)))
        peer = ask(
            "scikit-learn",
            "peers.maximum_likelihood",
            "scikit-learn",
            name,
            ours.result.coef.to_numpy(),
        )
        yield {"workload": name, "blr": ms(ours.seconds), "scikit-learn": versus(ours, peer)}


def firth() -> Iterator[Row]:
    """`firth` at 1e4 x 50, alone and with every profile interval."""
    data = load("1e4x50 unscaled")
    calls = {
        "estimates": lambda: blr.firth(*data).coef,
        "profile intervals": lambda: blr.firth(*data).conf_int(),
    }
    for name, call in calls.items():
        ours, peer = (
            timed(call),
            ask("firthmodels", "peers.firth_fit", "1e4x50 unscaled", name != "estimates"),
        )
        gap = np.abs(
            (ours.result.to_numpy() - peer.result).T / blr.firth(*data).se.to_numpy()
        ).max()
        yield {
            "job": name,
            "blr": ms(ours.seconds),
            "firthmodels": versus(ours, peer),
            "largest gap": f"{gap:.0e} se",
        }


def lasso() -> Iterator[Row]:
    """A path of 100 penalties, with every objective within 1e-6 of the best."""
    for shape in (10_000, 200), (500, 5000):
        X, y = load_few_effects(*shape)
        exact, ours = blr.elastic_net(X, y, tolerance=1e-14), timed(partial(blr.elastic_net, X, y))
        best, reached = (
            lasso_objective(X, y, p.penalties, p.coef.to_numpy()) for p in (exact, ours.result)
        )
        peer = ask("adelie", "peers.lasso_path", shape, exact.penalties.tolist(), best.tolist())
        yield {
            "rows, columns": str(shape)[1:-1],
            "blr": ms(ours.seconds),
            "adelie": versus(ours, peer),
            "worst objective: blr, adelie": f"{(reached - best).max():.0e}, {peer.result:.0e}",
        }


def hierarchical_draws(job: Any, draws: int) -> np.ndarray:
    """Fit a group or horseshoe job, and join every parameter's draws."""
    if job == "horseshoe":
        options = PRIORS | {"prior": blr.Horseshoe(5)}
        post: Any = blr.fit(*load_horseshoe()[:2], draws=draws, rng=0, **options)
    else:
        X, y, groups = load_groups(*job)
        post = blr.fit(
            X, y, groups=groups, group_prior=blr.HalfNormal(1), draws=draws, rng=0, **PRIORS
        )
    return np.dstack([post.draws, *post.group_draws.values(), *post.scale_draws.values()])


def hierarchical() -> Iterator[Row]:
    """Least bulk ESS per second over all coefficients, group effects and shared scales."""
    blr.fit(np.eye(4), [0, 1, 0, 1], prior=blr.Horseshoe(), rng=0)  # compile beforehand, as they do
    for job, draws in ((5000, 100), 4000), ((100_000, 5000), 2000), ("horseshoe", 4000):
        ours = once(hierarchical_draws, job, draws)
        forms = {(5000, 100): [True, False], (100_000, 5000): [True], "horseshoe": [False]}[job]
        peers = {
            name: max(
                (
                    ask(name.lower(), f"hierarchical_peers.{name.lower()}_run", job, draws, centred)
                    for centred in forms
                ),
                key=lambda run: ess_per_second([run]),
            )
            for name in ("NumPyro", "nutpie")
        }
        rate, rates = (
            ess_per_second([ours]),
            {name: ess_per_second([run]) for name, run in peers.items()},
        )
        mine, theirs = (
            np.concatenate(each.result) for each in (ours, peers[max(rates, key=rates.get)])
        )
        gaps = np.abs(mine.mean(axis=0) - theirs.mean(axis=0)) / theirs.std(axis=0)
        yield (
            {"rows, groups": str(job).strip("()"), "draws": str(draws), "blr": f"{rate:,.0f}"}
            | {name: f"{each:,.1f} ({rate / each:.1f}x)" for name, each in rates.items()}
            | {"blr's time": f"{ours.seconds:.1f} s", "largest gap in mean": f"{gaps.max():.2f} sd"}
        )


SECTIONS: list[Callable[[], Iterator[Row]]] = [
    mle,
    large,
    sampling,
    cold,
    variates,
    compiling,
    gibbs,
    tuning,
    loo,
    softmax,
    firth,
    lasso,
    hierarchical,
    estimator,
    coverage,
    one_row,
    online,
    sparse_mode,
    wide,
    streamed,
    widgets,
    small_calls,
    large_calls,
    growth,
    shapes,
    sweep,
]


def main() -> None:
    """Print each section's table as its rows arrive."""
    for section in SECTIONS:
        if section.__name__ in (sys.argv[1:] or [section.__name__]):
            print(f"\n## {section.__name__}\n\n{section.__doc__}\n")
            for index, row in enumerate(section()):
                if index == 0:
                    print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
                print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()
