"""The fastest way that a peer does each of the jobs in `calls.py`."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import at_best_thread_count
from scipy.special import expit
from workloads import DRAWS, load

MOST_ROWS = 2000  # for work on rows by draws, whose time is then scaled up to all the rows
type Jobs = list[tuple[str, str, Callable[[], Any]]]


def normal_draws(ones: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Draw (chain, draw, term) from the normal approximation at the maximum likelihood."""
    beta = np.zeros(ones.shape[1])
    for _ in range(10):
        p = expit(ones @ beta)
        cov = np.linalg.inv(ones.T * (p * (1 - p)) @ ones)
        beta += cov @ (ones.T @ (y - p))
    return np.random.default_rng(0).multivariate_normal(beta, cov, (4, DRAWS // 4))


def scikit_learn(ones: np.ndarray, y: np.ndarray, path: Path) -> Jobs:
    """The jobs that scikit-learn and joblib do."""
    import joblib
    from sklearn import metrics
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

    X = ones[:, 1:].copy()
    point = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-5).fit(X, y)
    search = LogisticRegressionCV(scoring="neg_log_loss")

    def scores() -> list[Any]:
        p = point.predict_proba(X)[:, 1]
        measures = metrics.log_loss, metrics.brier_score_loss, metrics.roc_auc_score
        return [measure(y, p) for measure in (*measures, metrics.average_precision_score)]

    return [
        ("`mle`", "scikit-learn", partial(point.fit, X, y)),
        ("`fit`", "LogisticRegressionCV", partial(search.fit, X, y)),
        ("`predict_proba`, estimate", "scikit-learn", partial(point.predict_proba, X)),
        ("`evaluate`, estimate", "scikit-learn", scores),
        ("`save`", "joblib", partial(joblib.dump, (point, normal_draws(ones, y)), path)),
        ("`load`", "joblib", partial(joblib.load, path)),
    ]


def statsmodels(ones: np.ndarray, y: np.ndarray) -> Jobs:
    """The jobs that statsmodels does."""
    from statsmodels.api import Logit

    result = Logit(y, ones).fit(disp=False)
    calls = {
        "`mle`": lambda: Logit(y, ones, check_rank=False).fit(disp=0).bse,
        "`summary`, estimate": result.summary,
        "`predict_proba`, estimate": partial(result.predict, ones),
        "`predict_interval`, estimate": lambda: result.get_prediction(ones).conf_int(),
        "`effects`, estimate": lambda: result.get_margeff().summary_frame(),
    }
    return [(job, "statsmodels", call) for job, call in calls.items()]


def on_draws(ones: np.ndarray, y: np.ndarray) -> Jobs:
    """The jobs that NumPy and arviz-stats do with a sampler's draws."""
    from arviz_stats.base import array_stats

    draws = normal_draws(ones, y)
    flat, few, signs = np.concatenate(draws), ones[:MOST_ROWS], 1 - 2 * y[:MOST_ROWS]

    def average_slopes() -> np.ndarray:
        p = expit(few @ flat.T)
        return np.quantile((p * (1 - p)).mean(axis=0)[:, None] * flat, [0.025, 0.975], axis=0)

    def intervals() -> np.ndarray:
        return expit(np.quantile(few @ flat.T, [0.025, 0.975], axis=1))

    def loo() -> Any:
        return array_stats.loo(-np.logaddexp(0, signs * (draws @ few.T)), 0, 1)

    return [
        ("`summary`, posterior", "NumPy", lambda: np.quantile(flat, [0.025, 0.5, 0.975], 0)),
        ("`predict_proba`, posterior", "draws", lambda: expit(few @ flat.T).mean(axis=1)),
        ("`predict_interval`, posterior", "draws", intervals),
        ("`effects`, posterior", "draws", average_slopes),
        ("`loo`", "arviz-stats on draws", loo),
    ]


def every_call(peer: str, workload: str) -> dict[str, tuple[float, str]]:
    """For each job that a peer does, its time and what did it."""
    X, y = load(workload)
    ones, times = np.column_stack([np.ones(len(X)), X]), {}
    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            "scikit-learn": partial(scikit_learn, path=Path(folder, "model")),
            "statsmodels": statsmodels,
            "arviz-stats": on_draws,
        }
        for job, name, call in jobs[peer](ones, y):
            scale = max(len(X) / MOST_ROWS, 1) if "draws" in name else 1
            times[job] = scale * at_best_thread_count(call, 0.1).seconds, name
    return times
