"""`partial_fit` against one fit to all the rows."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from truth import simulate

import blr
from blr import BayesianLogisticRegression


def in_batches(X, y, count, **options):
    model = BayesianLogisticRegression(random_state=0, **options)
    for rows in np.array_split(np.arange(len(y)), count):
        model.partial_fit(X[rows], y[rows], classes=np.unique(y))
    return model


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_hundred_batches_end_near_one_fit(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 6))
    y = (X @ rng.normal(0, 0.5, (6, n_classes)) + rng.gumbel(size=(10_000, n_classes))).argmax(
        axis=1
    )
    X[:, 0] += 1e7
    X[:3000, 1] = 0  # a column that the first batches know nothing of
    online, whole = (
        in_batches(X, y, 100).posterior_,
        BayesianLogisticRegression().fit(X, y).posterior_,
    )
    assert np.abs((online.coef - whole.coef) / whole.sd).max(axis=None) < 0.5
    np.testing.assert_allclose(online.sd, whole.sd, rtol=0.05)
    assert online.nobs == 10_000


def test_partial_fit_takes_single_rows_and_goes_on_from_fit():
    X, y = simulate(400, 3, seed=2)
    whole = BayesianLogisticRegression().fit(X, y).posterior_
    by_row = in_batches(X, y, 400)
    resumed = BayesianLogisticRegression().fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    for model in by_row, pickle.loads(pickle.dumps(resumed)):
        assert np.abs((model.posterior_.coef - whole.coef) / whole.sd).max() < 0.5


def test_partial_fit_goes_on_from_a_wide_fit():
    X, y = simulate(400, 120, seed=3)
    options = {"prior": blr.Normal(0, 0.1)}
    resumed = BayesianLogisticRegression(**options).fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
    whole = BayesianLogisticRegression(**options).fit(X, y).posterior_
    assert np.abs((resumed.posterior_.coef - whole.coef) / whole.sd).max() < 0.2


def gap(model, X, y):
    whole = BayesianLogisticRegression().fit(X, y).posterior_
    return np.abs((model.posterior_.coef - whole.coef) / whole.sd).max(axis=None)


@pytest.mark.parametrize("order", ["random", "class", "column"])
@pytest.mark.parametrize("intercept", [0, -5])
def test_the_order_does_not_matter_while_every_row_is_kept(order, intercept):
    X, y = simulate(4000, 3, seed=5, intercept=intercept)
    rows = np.argsort({"random": np.zeros(4000), "class": y, "column": X[:, 0]}[order], stable=True)
    model = in_batches(X[rows], y[rows], 40)
    assert gap(model, X, y) < 0.3 and model.posterior_.diagnostics.passed is None


def drifting(n, change, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, 1 * (rng.logistic(size=n) < X @ [0.8, -0.5, 0, 1] + np.linspace(-change, 0, n))


@pytest.mark.parametrize(("n", "change"), [(25_000, 4), (100_000, 1), (100_000, 0)])
def test_a_drifting_base_rate_is_followed_in_bounded_memory(n, change):
    X, y = drifting(n, change)
    model, early = in_batches(X, y, 50), in_batches(X[:12_000], y[:12_000], 3)
    assert gap(model, X, y) < (1.5 if change else 0.1)
    assert len(pickle.dumps(model)) < 1.01 * len(pickle.dumps(early))


def test_a_check_that_fails_stays_failed():
    X, y = drifting(150_000, 0)
    rows = np.argsort(y)
    with pytest.warns(blr.ConvergenceWarning, match="earlier batches"):
        model = in_batches(X[rows], y[rows], 15)
    assert gap(model, X, y) < 20  # summarised once and for all, they end hundreds of sd out
    with pytest.warns(blr.ConvergenceWarning, match="earlier batches"):
        model.partial_fit(X[:10], y[:10])
    assert model.posterior_.diagnostics.passed is False


def test_a_pickled_fit_holds_no_rows_and_says_when_it_needed_them():
    X, y = drifting(20_000, 6)
    stored = pickle.dumps(BayesianLogisticRegression().fit(X[:8000], y[:8000]))
    assert len(stored) < 20_000
    with pytest.warns(blr.ConvergenceWarning, match="earlier batches"):
        pickle.loads(stored).partial_fit(X[8000:], y[8000:])
    X, y = drifting(20_000, 0)
    resumed = pickle.loads(pickle.dumps(BayesianLogisticRegression().fit(X[:8000], y[:8000])))
    for rows in np.split(np.arange(8000, 20_000), 4):
        resumed.partial_fit(X[rows], y[rows])
    assert gap(resumed, X, y) < 0.2


def test_a_buffer_may_be_reused_and_a_stream_pickled():
    X, y = simulate(600, 3, seed=1)
    model, buffer = BayesianLogisticRegression(), np.empty((100, 3))
    for rows in np.split(np.arange(600), 6):
        buffer[:] = X[rows]
        model = pickle.loads(pickle.dumps(model.partial_fit(buffer, y[rows])))
    assert gap(model, X, y) < 0.1


@pytest.mark.parametrize(
    "options", [{"method": "laplace"}, {"method": "ep"}, {"prior": "ard"}, {"fit_intercept": False}]
)
def test_other_settings_on_sparse_weighted_batches(options):
    X, y = simulate(12_000, 4, seed=2)
    X, weights = sparse.csr_array(X * (X > 0.5)), 1 + np.arange(12_000) % 3
    model = BayesianLogisticRegression(**options)
    for rows in np.split(np.arange(12_000), 12):
        model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    whole = BayesianLogisticRegression(**options).fit(X, y, weights).posterior_
    assert np.abs(model.posterior_.coef - whole.coef).max() < 0.2 * whole.sd.max()
    with pytest.raises(blr.UnsupportedError, match="cannot use method='gibbs'"):
        model.set_params(method="gibbs").partial_fit(X[:5], y[:5])


def test_a_refused_batch_loses_nothing():
    X, y = simulate(100, 2, seed=4)
    model = in_batches(X, y, 2)
    before = model.predict_proba(X)
    for bad in (X, y + 1), (X[:, :1], y), (X * np.nan, y):
        with pytest.raises(ValueError, match="classes|features|NaN"):
            model.partial_fit(*bad)
    assert np.array_equal(model.predict_proba(X), before)
