"""The data that every contender is timed on. It needs only NumPy and scikit-learn."""

from functools import lru_cache
from typing import Any

import numpy as np

PRIOR_SD = 2.5
DRAWS = 4000


def simulate(n: int, d: int, intercept: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Unit-variance columns, correlated 0.5 with their neighbours; log odds with sd 1.5."""
    rng = np.random.default_rng([n, d])
    X = rng.standard_normal((n, d))
    for column in range(1, d):
        X[:, column] = 0.5 * X[:, column - 1] + np.sqrt(0.75) * X[:, column]
    eta = X @ rng.standard_normal(d)
    return X, 1 * (rng.logistic(size=n) < intercept + 1.5 * eta / eta.std())


@lru_cache(maxsize=1)
def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return `"rare events"`, `"breast cancer"`, `"<n>x<d>"` or `"<n>x<d> unscaled"`."""
    if name == "breast cancer":
        from sklearn.datasets import load_breast_cancer

        X, y = load_breast_cancer(return_X_y=True)
        return (X - X.mean(axis=0)) / X.std(axis=0), y
    if name == "rare events":
        return simulate(10_000, 5, intercept=-7.4)
    shape, _, unscaled = name.partition(" ")
    n, d = (int(float(size)) for size in shape.split("x"))
    X, y = simulate(n, d)
    if unscaled:
        X *= np.geomspace(0.1, 10, d)
    return X, y


def load_split(shape: str) -> tuple[np.ndarray, ...]:
    """Return `"<n>x<d>"` training rows, and 50,000 more that are held out."""
    n, d = (int(float(size)) for size in shape.split("x"))
    X, y = simulate(n + 50_000, d)
    return X[:n], y[:n], X[n:], y[n:]


def load_classes(n: int, d: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return unscaled columns and labels, each class's predictor having an sd near 1."""
    X, rng = simulate(n, d)[0], np.random.default_rng(0)
    utility = X @ rng.normal(0, d**-0.5, (d, n_classes)) + rng.gumbel(size=(n, n_classes))
    return X * np.geomspace(0.1, 10, d), utility.argmax(axis=1)


def load_few_effects(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Return standardised columns, of which twenty have an effect."""
    X, rng = simulate(n, d)[0], np.random.default_rng(0)
    eta = X[:, rng.choice(d, 20, replace=False)] @ rng.standard_normal(20)
    return (X - X.mean(axis=0)) / X.std(axis=0), 1 * (rng.logistic(size=n) < 1.5 * eta / eta.std())


def lasso_objective(
    X: np.ndarray, y: np.ndarray, penalties: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """Return the objective for each penalty's row of `coef`, intercept first."""
    eta = coef[:, :1] + coef[:, 1:] @ X.T
    return np.logaddexp(0, (1 - 2 * y) * eta).mean(axis=1) + penalties * np.abs(coef[:, 1:]).sum(
        axis=1
    )


def load_groups(n: int, n_groups: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return five columns, outcomes, and each row's group. The intercepts have sd 0.7."""
    X, rng = simulate(n, 5)[0], np.random.default_rng(0)
    groups = rng.permutation(n) % n_groups
    eta = X @ rng.normal(0, 0.5, 5) + rng.normal(0, 0.7, n_groups)[groups]
    return X, 1 * (rng.logistic(size=n) < eta), groups


def load_horseshoe() -> tuple[np.ndarray, np.ndarray, float]:
    """Return 200 x 1000 columns of sd 1/2, five with an effect, and the overall scale for five."""
    X, rng = simulate(200, 1000)[0], np.random.default_rng(0)
    X = (X - X.mean(axis=0)) / (2 * X.std(axis=0))
    eta = X[:, ::200] @ np.array([3, -3, 2.5, -2, 2])
    return X, 1 * (rng.logistic(size=200) < eta), 5 / 995 * 4 / np.sqrt(200)


def load_sparse(n: int, d: int) -> tuple[Any, np.ndarray]:
    """Return a matrix with normal values in 0.1% of its places; log odds with sd 1.5."""
    from scipy import sparse

    rng = np.random.default_rng([n, d])
    X = sparse.random_array(
        (n, d), density=1e-3, format="csr", rng=rng, data_sampler=rng.standard_normal
    )
    eta = X @ rng.standard_normal(d)
    return X, 1 * (rng.logistic(size=n) < 1.5 * eta / eta.std())


def splits(X: np.ndarray, y: np.ndarray) -> list[list[np.ndarray]]:
    """Hold out 30% of the rows, in three ways."""
    from sklearn.model_selection import train_test_split

    return [
        train_test_split(X, y, test_size=0.3, random_state=seed, stratify=y) for seed in range(3)
    ]
