"""Independent answers, computed with no blr code, and ways to compare with them."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp, softmax


def simulate(n, d, seed, intercept=-0.3, signal=1.5):
    """Correlated columns, and outcomes whose linear predictor has sd `signal`."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    X[:, 1:] += 0.5 * X[:, :-1]
    eta = X @ rng.standard_normal(d)
    return X, 1 * (rng.random(n) < expit(intercept + signal * eta / eta.std()))


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def plain_newton(X, y, precision=0.0, mean=0.0, trials=1):
    """The textbook iteration, for tame data: the mode and the inverse curvature."""
    beta = np.zeros(X.shape[1])
    precision = precision * np.eye(len(beta)) if np.ndim(precision) == 0 else precision
    for _ in range(30):
        p = expit(X @ beta)
        hessian = (X.T * trials * p * (1 - p)) @ X + precision
        gradient = X.T @ (y - trials * p) - precision @ (beta - mean)
        beta = beta + np.linalg.solve(hessian, gradient)
    return beta, np.linalg.inv(hessian)


class Exact(NamedTuple):
    points: np.ndarray
    mass: np.ndarray
    log_evidence: float

    @property
    def mean(self):
        return self.mass @ self.points

    @property
    def sd(self):
        return np.sqrt(self.mass @ (self.points - self.mean) ** 2)


def quadrature(X, successes, failures, scale, offset=0.0, log_link=log_expit, nodes=None):
    """The posterior of up to three coefficients under independent N(0, scale²), on a grid."""
    d = X.shape[1]
    scale = np.broadcast_to(np.asarray(scale, float), d)

    def log_joint(beta):
        eta = beta @ X.T + offset
        prior = -0.5 * (beta / scale) ** 2 - np.log(scale * np.sqrt(2 * np.pi))
        return log_link(eta) @ successes + log_link(-eta) @ failures + prior.sum(axis=-1)

    size = 1 / np.hypot(np.linalg.norm(X, axis=0), 1 / scale)
    centre = size * minimize(lambda u: -log_joint(u * size), np.zeros(d), method="Powell").x
    p = expit(X @ centre + offset)
    hessian = (X.T * (successes + failures) * p * (1 - p)) @ X + np.diag(scale**-2)
    root = np.linalg.cholesky(np.linalg.inv(hessian * np.outer(size, size))).T * size
    # Nodes spread out as sinh, and the grid is refitted to its own moments.
    u = np.linspace(-3.2, 3.2, nodes or {1: 801, 2: 161, 3: 45}[d])
    axes = np.stack(np.meshgrid(*[u] * d), axis=-1).reshape(-1, d)
    for _ in range(3):
        points = centre + 1.5 * np.sinh(axes) @ root
        log_volume = np.log(1.5 * np.cosh(axes) * (u[1] - u[0])).sum(axis=1)
        pieces = np.array_split(points, 1 + len(points) * len(X) // 2**20)
        log_mass = np.concatenate([log_joint(piece) for piece in pieces]) + log_volume
        log_evidence = logsumexp(log_mass) + np.linalg.slogdet(root)[1]
        mass = np.exp(log_mass - logsumexp(log_mass))
        centre = mass @ points
        spread = (points - centre) / size
        root = np.linalg.cholesky((spread.T * mass) @ spread).T * size
    return Exact(points, mass, log_evidence)


def monte_carlo_errors(post, method):
    """The standard error of the draws' `"mean"` or `"sd"`, by term.

    ArviZ's own error for an sd uses the effective size of the mean. Hamiltonian draws swing
    from side to side, which helps the mean alone, so that error is too small for them.
    """
    if method == "mean":
        return array_stats.mcse(post.draws, 0, 1)
    squares = np.square(post.draws - post.draws.mean(axis=(0, 1)))
    return array_stats.mcse(squares, 0, 1) / (2 * post.draws.std(axis=(0, 1)))


def assert_moments(post, mean, sd):
    """Means and sds are within four Monte Carlo standard errors."""
    mean_error = monte_carlo_errors(post, method="mean")
    sd_error = monte_carlo_errors(post, method="sd")
    np.testing.assert_array_less(np.abs(np.ravel(post.coef) - np.ravel(mean)), 4 * mean_error)
    np.testing.assert_array_less(np.abs(np.ravel(post.sd) - np.ravel(sd)), 4 * sd_error)


def assert_quantile(post, quantile, share):
    """The share of draws below a true quantile is within four Monte Carlo standard errors."""
    effective = array_stats.ess(post.draws, 0, 1, method="quantile", prob=share)
    below = (post.draws < np.ravel(quantile)).mean(axis=(0, 1))
    np.testing.assert_array_less(
        np.abs(below - share), 4 * np.sqrt(share * (1 - share) / effective)
    )


def assert_same_posterior(post, other):
    """Two samplers' means and sds are within four standard errors of each other."""
    for moment, ours, theirs in ("mean", post.coef, other.coef), ("sd", post.sd, other.sd):
        errors = [monte_carlo_errors(each, method=moment) for each in (post, other)]
        np.testing.assert_array_less(np.abs(np.ravel(ours - theirs)), 4 * np.hypot(*errors))


def assert_matches_weighted(draws, points, log_weights):
    """Compare quantiles with those of a very large weighted sample from the prior."""
    weights, order = softmax(log_weights), np.argsort(points, axis=0)
    assert 1 / (weights @ weights) > 30_000
    for share in 0.05, 0.5, 0.95:
        cut = (weights[order].cumsum(axis=0) < share).sum(axis=0)
        quantiles = np.take_along_axis(points, order, axis=0)[cut, range(points.shape[1])]
        assert_quantile(SimpleNamespace(draws=draws), quantiles, share)
