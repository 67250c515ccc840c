"""The fastest way that a peer does each of the jobs in `calls.py`."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from arviz_stats.base import array_stats
from peers import at_best_thread_count
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from statsmodels.api import Logit
from workloads import DRAWS, load

MOST_ROWS = 2000  # for work on rows by draws, whose time is then scaled up to all the rows


def every_call(workload: str) -> dict[str, tuple[str, float]]:
    """For each job, the fastest peer's name and time."""
    X, y = load(workload)
    ones = np.column_stack([np.ones(len(X)), X])
    point = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-5).fit(X, y)
    search = LogisticRegressionCV(
        scoring="neg_log_loss", l1_ratios=(0,), use_legacy_attributes=False
    )
    result = Logit(y, ones).fit(disp=False)
    draws = np.random.default_rng(0).multivariate_normal(
        result.params, result.cov_params(), (4, DRAWS // 4)
    )
    flat, few, signs = np.concatenate(draws), ones[:MOST_ROWS], 1 - 2 * y[:MOST_ROWS]

    def average_slopes() -> np.ndarray:
        p = expit(few @ flat.T)
        return np.quantile((p * (1 - p)).mean(axis=0)[:, None] * flat, [0.025, 0.975], axis=0)

    def scores() -> list[Any]:
        p = point.predict_proba(X)[:, 1]
        measures = metrics.log_loss, metrics.brier_score_loss, metrics.roc_auc_score
        return [measure(y, p) for measure in (*measures, metrics.average_precision_score)]

    def loo() -> Any:
        return array_stats.loo(-np.logaddexp(0, signs * (draws @ few.T)), 0, 1)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        jobs: list[tuple[str, str, Callable[[], Any]]] = [
            ("`mle`", "scikit-learn", partial(point.fit, X, y)),
            ("`mle`", "statsmodels", lambda: Logit(y, ones, check_rank=False).fit(disp=0).bse),
            ("`fit`", "LogisticRegressionCV", partial(search.fit, X, y)),
            ("`summary`, estimate", "statsmodels", result.summary),
            ("`summary`, posterior", "NumPy", lambda: np.quantile(flat, [0.025, 0.5, 0.975], 0)),
            ("`predict_proba`, estimate", "scikit-learn", partial(point.predict_proba, X)),
            ("`predict_proba`, estimate", "statsmodels", partial(result.predict, ones)),
            ("`predict_proba`, posterior", "draws", lambda: expit(few @ flat.T).mean(axis=1)),
            (
                "`predict_interval`, estimate",
                "statsmodels",
                lambda: result.get_prediction(ones).conf_int(),
            ),
            (
                "`predict_interval`, posterior",
                "draws",
                lambda: expit(np.quantile(few @ flat.T, [0.025, 0.975], axis=1)),
            ),
            ("`effects`, estimate", "statsmodels", lambda: result.get_margeff().summary_frame()),
            ("`effects`, posterior", "draws", average_slopes),
            ("`evaluate`, estimate", "scikit-learn", scores),
            ("`loo`", "arviz-stats on draws", loo),
            ("`save`", "joblib", partial(joblib.dump, (point, draws), path)),
            ("`load`", "joblib", partial(joblib.load, path)),
        ]
        best: dict[str, tuple[str, float]] = {}
        for job, name, call in jobs:
            scale = len(X) / len(few) if "draws" in name else 1
            seconds = scale * at_best_thread_count(call, 0.1).seconds
            best[job] = min(best.get(job, (name, np.inf)), (name, seconds), key=lambda t: t[1])
    return best
