import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax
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


@pytest.mark.parametrize(
    ("n", "d", "n_classes"), [(30, 3, 2), (200, 10, 2), (100, 50, 2), (100, 10, 3)]
)
def test_intervals_cover_on_data_from_its_own_prior(n, d, n_classes):
    shares = []
    for rng in map(np.random.default_rng, range(200 if n_classes == 2 else 80)):
        X, sd = (
            rng.normal(size=(n + 50, d)),
            1.25 * min(1, (10 / d) ** 0.5) * abs(rng.standard_t(3)),
        )
        eta = X @ rng.normal(size=(d, n_classes)) * sd / 2**0.5 + rng.normal(size=n_classes) / 2
        truth = softmax(eta, axis=1)
        y = (truth.cumsum(axis=1) < rng.random((n + 50, 1))).sum(axis=1)
        if len(set(y[:n])) == n_classes:
            model = BayesianLogisticRegression(draws=1000, random_state=0).fit(X[:n], y[:n])
            lower, upper = np.moveaxis(model.predict_interval(X[n:]), -1, 0)
            wanted = truth[n:, 1] if n_classes == 2 else truth[n:]
            shares.append(((lower <= wanted + 1e-15) & (wanted <= upper + 1e-15)).mean())
    assert 0.92 < np.mean(shares) < 0.98


@pytest.mark.parametrize("method", ["variational", "laplace", "ep", "auto"])
def test_a_few_rows_convince_nobody(method):
    model = BayesianLogisticRegression(method=method, random_state=0).fit([[3], [8]], ["a", "b"])
    (lower, upper), chance = model.predict_interval([[8]])[0], model.predict_proba([[8]])[0, 1]
    assert lower < 0.5 < chance < min(upper, 0.9)


@pytest.mark.parametrize("columns", [2, 130])
def test_an_uncertain_scale_is_in_every_summary(columns):
    X, _ = simulate(24, columns, seed=0)
    post = BayesianLogisticRegression(draws=20_000, random_state=0).fit(X, X[:, 0] > 0).posterior_
    assert "uncertain scale" in " ".join(repr(post).split())
    draws, (lower, upper) = post.draws[..., 0].ravel(), post.interval().iloc[0]
    error = 4 / np.sqrt(len(draws))
    assert abs(draws.mean() - post.coef.iloc[0]) < error * draws.std()
    assert abs(((lower < draws) & (draws < upper)).mean() - 0.95) < error * 0.31
    chances = post.sample_proba(X[:5], draws=20_000, rng=0)
    assert np.abs(chances.mean(axis=0) - post.predict_proba(X[:5])).max() < error / 2


@pytest.mark.parametrize(
    "labels",
    [["a", "A"], ["", " "], ["NA", "-", "?"], ["1", "1.0"], [2.0, 7.0], [-5, 2**62], [False, True]],
    ids=repr,
)
def test_any_labels_that_scikit_learn_takes(labels):
    X = np.random.default_rng(0).normal(size=(60, 2))
    codes = np.argsort(np.argsort(X[:, 0])) * len(labels) // 60
    y = np.unique(labels)[codes]
    expected = BayesianLogisticRegression().fit(X, codes).predict_proba(X)
    for model in (
        BayesianLogisticRegression().fit(X, y),
        BayesianLogisticRegression().partial_fit(X, y),
    ):
        np.testing.assert_allclose(model.predict_proba(X), expected)
        assert model.classes_.tolist() == model.posterior_.classes == sorted(labels)


def test_a_column_of_text_is_named():
    X = pd.DataFrame({"size": np.arange(10.0), "town": list("uv") * 5})
    with pytest.raises(blr.InputError, match="'town' holds 'u', 'v'"):
        BayesianLogisticRegression().fit(X, np.arange(10) % 2)
