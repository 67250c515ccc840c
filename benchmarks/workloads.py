"""The data that every contender is timed on. It needs only NumPy and scikit-learn."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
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


def with_outcome(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Simulate an outcome whose log odds have sd 1.5."""
    rng = np.random.default_rng(0)
    eta = X @ rng.standard_normal(X.shape[1])
    return X, 1 * (rng.logistic(size=len(X)) < 1.5 * (eta - eta.mean()) / eta.std())


def many_dummies() -> tuple[np.ndarray, np.ndarray]:
    """Five numeric columns, and the indicators of four factors with up to 100 levels."""
    X, rng = simulate(100_000, 5)[0], np.random.default_rng(0)
    factors = [np.eye(size)[rng.integers(size, size=len(X)), 1:] for size in (5, 12, 50, 100)]
    return with_outcome(np.hstack([X, *factors]))


def strong_correlation() -> tuple[np.ndarray, np.ndarray]:
    """Forty columns whose correlations are all 0.99."""
    X = simulate(200_000, 41)[0]
    return with_outcome(X[:, :1] + 0.1 * X[:, 1:])


def anes() -> tuple[np.ndarray, np.ndarray]:
    """The election study that blr bundles, on its raw columns."""
    path = Path(__file__).parent.parent / "blr" / "data" / "anes96.csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1].astype(int)


def converted(convert: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Ordinary data in another layout or type."""
    X, y = simulate(500_000, 30)
    return convert(X), y


AWKWARD: dict[str, Callable[[], tuple[np.ndarray, np.ndarray]]] = {
    "Fortran order": lambda: converted(np.asfortranarray),
    "float32": lambda: converted(np.float32),
    "whole numbers far from zero": lambda: converted(lambda X: (5 * X + 2000).astype(int)),
    "many dummies": many_dummies,
    "strong correlation": strong_correlation,
    "one event in 1,000": lambda: simulate(300_000, 10, intercept=-8),
    "five rows a column": lambda: simulate(2000, 400),
    "twelve classes": lambda: load_classes(30_000, 20, 12),
    "the 1996 election study": anes,
}


@lru_cache(maxsize=1)
def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return named data, or `"<n>x<d>"`, which `"unscaled"` or `"<k> classes"` may follow."""
    if name in AWKWARD:
        return AWKWARD[name]()
    if name == "breast cancer":
        from sklearn.datasets import load_breast_cancer

        X, y = load_breast_cancer(return_X_y=True)
        return (X - X.mean(axis=0)) / X.std(axis=0), y
    if name == "rare events":
        return simulate(10_000, 5, intercept=-7.4)
    shape, *words = name.split()
    n, d = (int(float(size)) for size in shape.split("x"))
    if "classes" in words:
        return load_classes(n, d, int(words[0]))
    X, y = simulate(n, d)
    if "unscaled" in words:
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
