"""The methods make no use of the logit having a single linear predictor."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax

from blr.approx.laplace import laplace
from blr.model.design import Design
from blr.model.model import Model
from blr.model.prior import GaussianPrior
from blr.optimize.irls import find_mode
from blr.sampling.chains import run_chains


def with_baseline(eta):
    return np.concatenate([np.zeros_like(eta[..., :1, :]), eta], axis=-2)


class ThreeClasses:
    n_predictors = 2

    def loglik(self, eta, counts):
        return (counts * log_softmax(with_baseline(eta), axis=-2)).sum(axis=(-2, -1))

    def score(self, eta, counts):
        return (counts - counts.sum(axis=0) * softmax(with_baseline(eta), axis=-2))[..., 1:, :]

    def weight(self, eta, counts):
        p = softmax(with_baseline(eta), axis=0)[1:]
        return counts.sum(axis=0) * p * (np.eye(2)[..., None] - p[:, None])

    def link(self, shares):
        return np.log(shares[1:] / shares[0])


def test_newton_laplace_and_the_samplers_take_a_vector_predictor():
    counts = np.array([[3.0, 1], [2, 4], [1, 4]])
    model = Model(Design.of(np.array([[0], [1]])), counts, ThreeClasses(), GaussianPrior.flat(4))
    gaussian = laplace(find_mode(model))
    assert_allclose(np.exp(gaussian.mean), [2 / 3, 6, 1 / 3, 12])
    assert_allclose(
        np.linalg.norm(gaussian.curvature.root, axis=0)[1::2], [1.443376, 1.607275], 1e-6
    )
    for method in "metropolis", "hamiltonian":
        run = run_chains(model, gaussian, method, 4000, 2, np.random.default_rng(0))
        # Under a flat prior each row's shares are Dirichlet, and digamma(2) - digamma(3) = -1/2.
        first = run.draws[..., 0]
        assert abs(first.mean() + 0.5) < 4 * first.std() / np.sqrt(run.check.ess_bulk[0])
