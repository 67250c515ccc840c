import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_less
from scipy import sparse
from scipy.special import softmax
from truth import simulate

import blr
from blr.optimize import lasso, proximal_newton


def violation(path, X, y, l1_ratio, factors=1.0):
    """The largest failure of the optimality conditions at each penalty, on the standard scale."""
    X = X.toarray() if sparse.issparse(X) else X
    onehot, sd, worst = y[:, None] == np.array(path.classes), X.std(axis=0), []
    for penalty, row in zip(path.penalties, path.coef.to_numpy(), strict=True):
        coef = row.reshape(-1, X.shape[1] + 1)
        eta = np.pad(
            coef[:, 0] + X @ coef[:, 1:].T, ((0, 0), (len(coef) == 1, 0)) * np.ones((2, 2), int)
        )
        residual = (onehot - softmax(eta, axis=1))[:, -len(coef) :] / len(X)
        beta, l1 = coef[:, 1:] * sd, penalty * l1_ratio * factors
        pull = (
            residual.T @ (X - X.mean(axis=0)) / np.where(sd > 0, sd, 1)
            - penalty * (1 - l1_ratio) * factors * beta
        )
        gaps = np.where(beta == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(beta)))
        worst.append(max(gaps.max(), np.abs(residual.sum(axis=0)).max()))
    return np.array(worst)


def labelled(n, d, n_classes):
    X, y = simulate(n, d, seed=0, signal=3)
    return X * np.geomspace(0.1, 10, d) + 3, np.where((X[:, 0] > 0.5) & (n_classes > 2), 2, y)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize(
    ("n", "d", "n_classes"), [(200, 5, 2), (60, 300, 2), (100, 20, 3), (5000, 30, 2)]
)
def test_whole_paths_are_optimal(n, d, n_classes, l1_ratio):
    X, y = labelled(n, d, n_classes)
    path = blr.elastic_net(X, y, l1_ratio=l1_ratio, classes=range(n_classes), tolerance=1e-14)
    assert_array_less(violation(path, X, y, l1_ratio), 1e-6)
    assert len(path.penalties) == 100
    if l1_ratio:
        assert path.summary()["nonzero"].iloc[0] == 0 < path.summary()["nonzero"].iloc[1]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("limits", [(1500, 10**7), (1500, 0), (0, 0), (0, 10**7)])
def test_sparse_columns_give_the_same_path_by_every_route(monkeypatch, n_classes, limits):
    X, y = labelled(400, 60, n_classes)
    X *= np.random.default_rng(0).random(X.shape) < 0.04
    options = {"l1_ratio": 0.7, "penalties": [0.1, 0.03, 0.01], "classes": range(n_classes)}
    expected = blr.elastic_net(X, y, **options).coef
    monkeypatch.setattr(proximal_newton, "MOST_FOR_GRAM", limits[0])
    monkeypatch.setattr(lasso, "MOST_DENSE_VALUES", limits[1])
    assert_allclose(blr.elastic_net(sparse.csr_matrix(X), y, **options).coef, expected, atol=1e-5)


def test_a_very_wide_sparse_matrix_is_not_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 200_000), density=1e-4, rng=rng, format="csr")
    X = sparse.hstack([rng.integers(0, 2, (20_000, 1)), X], "csr")
    y = X[:, [0]].toarray()[:, 0] + rng.logistic(size=20_000) > 0.5
    path = blr.elastic_net(X, y, penalties=0.05)
    assert np.flatnonzero(path.coef.iloc[0]).tolist() == [0, 1]
    assert len(np.unique(path.predict_proba(X)[:, 1])) == 2
    with pytest.raises(blr.UnsupportedError, match="10,000"):
        blr.mle(X, y)


def test_the_default_tolerance_on_a_large_problem_keeps_the_objective_within_1e_6():
    X, y = labelled(300, 2000, 2)
    paths, objectives = [blr.elastic_net(X, y, tolerance=each) for each in (None, 1e-14)], []
    for path in paths:
        coef = path.coef.to_numpy()
        loss = np.logaddexp(0, (1 - 2 * y) * (coef[:, :1] + coef[:, 1:] @ X.T)).mean(axis=1)
        objectives.append(loss + path.penalties * (np.abs(coef[:, 1:]) @ X.std(axis=0)))
        assert not coef[0, 1:].any()
    assert_allclose(*objectives, atol=1e-6, rtol=0)


def test_penalty_factors(base):
    X, y = base
    path = blr.elastic_net(X, y, penalty_factors={"x0": 0, "x2": 3})
    assert_array_less(violation(path, X, y, 1, np.array([0, 1, 3])), 1e-6)
    assert_allclose(path.coef.iloc[0], [*blr.mle(X[:, 0], y).coef, 0, 0])
    with pytest.raises(blr.SeparationError, match="'x3'"):
        blr.elastic_net(np.c_[X, y], y, penalty_factors=[1, 1, 1, 0])


@pytest.mark.parametrize(
    "options", [{}, {"link": "probit"}, {"intercept": False}, {"offset": np.arange(200) / 50}]
)
def test_no_penalty_is_maximum_likelihood(base, options):
    path = blr.elastic_net(*base, penalties=[0, 0.1], **options)
    assert_allclose(path.coef.loc[0], blr.mle(*base, **options).coef, atol=1e-7)


def test_ridge_is_the_mode_under_a_normal_prior(base):
    ridge = blr.elastic_net(*base, l1_ratio=0, penalties=0.05, standardize=False)
    post = blr.fit(
        *base,
        prior=blr.Normal(0, (200 * 0.05) ** -0.5),
        intercept_prior=blr.Flat(),
        method="laplace",
    )
    assert_allclose(ridge.coef.iloc[0], post.coef, atol=1e-7)


def test_cross_validation_with_a_fold_a_row_is_leave_one_out():
    X, y = simulate(30, 4, seed=0)
    penalties = [0.2, 0.05, 0.01]
    path, losses = blr.elastic_net(X, y, penalties=penalties, cv=30, rng=0), []
    for row in range(30):
        rest = blr.elastic_net(np.delete(X, row, 0), np.delete(y, row), penalties=penalties)
        losses.append([-rest.at(each).predict_log_proba(X[[row]])[0, y[row]] for each in penalties])
    assert_allclose(path.summary()["cv_log_loss"], np.mean(losses, axis=0), rtol=1e-6)
    assert_allclose(
        path.summary()["cv_se"], np.std(losses, axis=0, ddof=1) / np.sqrt(30), rtol=1e-5
    )
    assert path.penalty == penalties[np.mean(losses, axis=0).argmin()] <= path.penalty_1se
    assert_allclose(path.predict_proba(X), path.at(path.penalty).predict_proba(X))
    assert "Predictions use" in repr(path)


@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 2},
        {"penalties": [-1]},
        {"penalties": [np.nan]},
        {"penalty_factors": [1]},
        {"penalty_factors": {"z": 1}},
        {"cv": 1},
    ],
)
def test_bad_settings_are_refused_by_name(base, options):
    with pytest.raises(blr.InputError, match=next(iter(options))):
        blr.elastic_net(*base, **options)


def test_prediction_needs_a_penalty_on_the_path(base):
    path = blr.elastic_net(*base)
    with pytest.raises(blr.InputError, match="Choose a penalty"):
        path.predict_proba(base[0])
    with pytest.raises(blr.InputError, match="not on the path"):
        path.at(99)


def test_a_linear_discriminant_implies_its_own_logistic_model(base):
    fitted = blr.discriminant(*base)
    log_proba = fitted.predict_log_proba(base[0])
    assert_allclose(
        log_proba[:, 1] - log_proba[:, 0], fitted.coef.iloc[0] + base[0] @ fitted.coef[1:]
    )
    with pytest.raises(blr.CollinearityError, match="'x3'"):
        blr.discriminant(np.c_[base[0], base[1]], base[1])
