import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from truth import quadrature, simulate, with_ones

import blr
from blr import BayesianLogisticRegression


@parametrize_with_checks([BayesianLogisticRegression()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_and_shown():
    check_dataframe_column_names_consistency(
        "BayesianLogisticRegression", BayesianLogisticRegression()
    )
    flowers = blr.datasets.iris()
    model = BayesianLogisticRegression().fit(flowers.drop(columns="species"), flowers["species"])
    assert list(model.posterior_.coef) == ["Intercept", *flowers.columns[:4]]
    contrasts = np.column_stack([model.intercept_, model.coef_])
    np.testing.assert_allclose(contrasts[1:] - contrasts[0], model.posterior_.coef)
    np.testing.assert_allclose(contrasts.sum(axis=0), 0, atol=1e-12)


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
def test_nearly_separable_data_are_predicted_as_by_the_true_posterior(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X, y = (X[y < 2], y[y < 2]) if name == "digits" else (X, y)
    train, test, seen, unseen = train_test_split(X, y, random_state=0, stratify=y)
    prior = blr.Normal(0, 1 / (train.std(axis=0) + 1e-2 * train.std()))
    losses = {
        method: log_loss(
            unseen,
            BayesianLogisticRegression(prior, method=method, random_state=0)
            .fit(train, seen)
            .predict_proba(test),
        )
        for method in ("variational", "laplace", "hamiltonian")
    }
    assert abs(losses["variational"] - losses["hamiltonian"]) < 0.01
    assert name != "digits" or losses["laplace"] > losses["hamiltonian"] + 0.02


def test_the_variational_gaussian_is_near_quadrature_under_separation():
    x = np.linspace(-2, 2, 20)[:, None]
    y, prior = 1 * (x[:, 0] > 0), blr.Normal(0, 5)
    exact = quadrature(with_ones(x), y, 1 - y, 5.0)
    errors = [
        np.abs(
            (blr.fit(x, y, prior=prior, intercept_prior=prior, method=method).coef - exact.mean)
            / exact.sd
        ).max()
        for method in ("variational", "laplace")
    ]
    assert errors[0] < 0.1 and errors[1] > 0.5


def test_tuning_agrees_with_fit_and_ignores_units():
    X, y = simulate(800, 12, seed=0)
    model = BayesianLogisticRegression().fit(X, y)
    assert model.posterior_.prior_scales["slopes"] == pytest.approx(
        blr.fit(X, y, prior="evidence").prior_scales["slopes"], rel=0.06
    )
    moved = X * np.geomspace(1e-4, 1e4, 12) + 50
    np.testing.assert_allclose(
        BayesianLogisticRegression().fit(moved, y).predict_proba(moved),
        model.predict_proba(X),
        atol=1e-6,
    )


def test_slopes_keep_some_uncertainty_when_there_is_no_signal():
    model = BayesianLogisticRegression().fit(np.tile([[-1.0], [1.0]], (20, 1)), [0, 0, 1, 1] * 10)
    assert model.posterior_.sd["x0"] > 0.1


def test_sparse_input_and_class_weights_mean_what_they_do_elsewhere():
    X, y = simulate(300, 8, seed=1)
    X[np.abs(X) < 1] = 0
    expected = (
        BayesianLogisticRegression().fit(np.r_[X, X[y == 1]], np.r_[y, y[y == 1]]).predict_proba(X)
    )
    model = BayesianLogisticRegression(class_weight={0: 1, 1: 2}).fit(sparse.csc_matrix(X), y)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_matrix(X)), expected, atol=1e-8)
    rare = y * (np.arange(300) % 5 == 0)
    balanced = BayesianLogisticRegression(class_weight="balanced").fit(X, rare)
    by_hand = BayesianLogisticRegression().fit(X, rare, sample_weight=150 / np.bincount(rare)[rare])
    np.testing.assert_allclose(balanced.coef_, by_hand.coef_)


def test_in_pipelines_and_searches():
    X, y = datasets.load_iris(return_X_y=True)
    grid = {"bayesianlogisticregression__prior": ["evidence", blr.Normal(0, 0.01)]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), BayesianLogisticRegression()),
        grid,
        scoring="neg_log_loss",
        cv=3,
    )
    assert search.fit(X, y).best_index_ == 0 and search.best_score_ > -0.2
    texts, labels = ["good fine", "bad poor", "fine film", "poor film"] * 5, ["+", "-"] * 10
    reader = make_pipeline(TfidfVectorizer(), BayesianLogisticRegression()).fit(texts, labels)
    assert pickle.loads(pickle.dumps(reader)).predict(["good", "bad"]).tolist() == ["+", "-"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_draws_of_probabilities_match_the_mean_and_the_intervals(n_classes):
    X, y = datasets.load_iris(return_X_y=True)
    X, y = X[y >= 3 - n_classes, :2], y[y >= 3 - n_classes]
    model = BayesianLogisticRegression(random_state=0).fit(X, y)
    new = X[[0, 60, 60]]
    draws = model.sample_proba(new, 4000)
    assert draws.shape == (4000, 3, n_classes) and np.array_equal(draws[:, 1], draws[:, 2])
    assert (
        np.abs(draws.mean(axis=0) - model.predict_proba(new))
        < 4 * draws.std(axis=0) / 4000**0.5 + 1e-3
    ).all()
    limits = model.predict_interval(new, level=0.8).reshape(3, -1, 2)[:, -1]
    inside = (limits[:, 0] < draws[..., -1]) & (draws[..., -1] < limits[:, 1])
    assert np.abs(inside.mean(axis=0) - 0.8).max() < 4 * np.sqrt(2 * 0.16 / 4000)
    assert not np.array_equal(model.sample_proba(new), model.sample_proba(new))
    assert np.array_equal(
        model.sample_proba(new, random_state=1), model.sample_proba(new, random_state=1)
    )


def in_batches(X, y, count, **options):
    model = BayesianLogisticRegression(**options)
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


def test_partial_fit_takes_single_rows_in_constant_memory_and_goes_on_from_fit():
    X, y = simulate(400, 3, seed=2)
    whole = BayesianLogisticRegression().fit(X, y).posterior_
    early, by_row = in_batches(X[:100], y[:100], 5), in_batches(X, y, 400)
    assert abs(len(pickle.dumps(by_row)) - len(pickle.dumps(early))) < 100
    resumed = BayesianLogisticRegression().fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    for model in by_row, pickle.loads(pickle.dumps(resumed)):
        assert np.abs((model.posterior_.coef - whole.coef) / whole.sd).max() < 0.5


def test_partial_fit_goes_on_from_a_wide_fit():
    X, y = simulate(400, 120, seed=3)
    options = {"prior": blr.Normal(0, 0.1)}
    resumed = BayesianLogisticRegression(**options).fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
    whole = BayesianLogisticRegression(**options).fit(X, y).posterior_
    assert np.abs((resumed.posterior_.coef - whole.coef) / whole.sd).max() < 0.2


def test_batches_sorted_by_class_fail_the_check_and_rare_events_in_any_order_do_not():
    X, y = simulate(4000, 3, seed=5, intercept=-5)
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(y))
        assert in_batches(X[order], y[order], 40).posterior_.diagnostics.passed is None
    with pytest.warns(blr.ConvergenceWarning, match="sorted by class"):
        misled = in_batches(X[np.argsort(y)], np.sort(y), 40)
    assert misled.posterior_.diagnostics.passed is False


def test_a_refused_batch_loses_nothing():
    X, y = simulate(100, 2, seed=4)
    model = in_batches(X, y, 2)
    before = model.predict_proba(X)
    for bad in (X, y + 1), (X[:, :1], y), (X * np.nan, y):
        with pytest.raises(ValueError, match="classes|features|NaN"):
            model.partial_fit(*bad)
    assert np.array_equal(model.predict_proba(X), before)


def share_of_best_arm(seed):
    rng, arms, rates = np.random.default_rng(seed), np.eye(3), np.array([0.2, 0.3, 0.7])
    model = BayesianLogisticRegression(random_state=0).partial_fit(arms, [0, 1, 0])
    chosen = []
    for _ in range(150):
        chosen.append(model.sample_proba(arms)[0, :, 1].argmax())
        model.partial_fit(arms[chosen[-1:]], [int(rng.random() < rates[chosen[-1]])])
    return np.mean(np.equal(chosen[-50:], 2))


def test_thompson_sampling_finds_the_best_arm():
    assert np.mean([share_of_best_arm(seed) for seed in range(4)]) > 0.8


def test_one_row_is_predicted_as_it_is_among_many():
    X, y = simulate(300, 4, seed=5)
    frame = pd.DataFrame(X).add_prefix("c")
    for data in X, frame:
        model = BayesianLogisticRegression().fit(data, y)
        np.testing.assert_allclose(model.predict_proba(data[:1]), model.predict_proba(data)[:1])
    np.testing.assert_allclose(
        expit(model.decision_function(frame)), model.predict_proba(frame)[:, 1]
    )
