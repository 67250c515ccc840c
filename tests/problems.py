"""Seeded awkward problems of two or three coefficients."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from truth import quadrature, with_ones

import blr

KINDS = ("tiny", "regular", "separated", "rare", "outlier", "scales", "weights", "offset", "dummy")


class Awkward(NamedTuple):
    kind: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    def fit(self, **options):
        return blr.fit(
            self.X,
            self.y,
            weights=self.weights,
            offset=self.offset,
            prior=blr.Normal(0, self.scale[1:]),
            intercept_prior=blr.Normal(0, self.scale[0]),
            **options,
        )

    def exact(self):
        successes, failures = self.weights * self.y, self.weights * (1 - self.y)
        return quadrature(with_ones(self.X), successes, failures, self.scale, self.offset)


def awkward(seed):
    rng = np.random.default_rng(seed)
    kind, d = KINDS[seed % len(KINDS)], rng.choice([1, 2], p=[0.7, 0.3])
    n = rng.integers(2, 9) if kind == "tiny" else int(10 ** rng.uniform(1.2, 2.8))
    X, weights, offset = rng.standard_normal((n, d)), np.ones(n), np.zeros(n)
    scale = np.r_[10.0, np.full(d, rng.choice([1.0, 2.5, 10.0]))]
    if kind == "dummy":
        X[:, 0] = np.arange(n) < rng.integers(1, 12)
    if kind == "offset":
        offset = rng.normal(rng.normal(0, 3), 2, n)
    if kind == "weights":
        weights = rng.choice([1, 1, 3, 50], n) / (1 if seed % 2 else 11)  # whole, or light
    eta = X @ rng.normal(0, 1.2, d) + offset + (-np.log(n / 3) if kind == "rare" else 0.3)
    y = 1 * (eta > 0 if kind == "separated" else rng.random(n) < expit(eta))
    if kind == "outlier":
        X[0] *= 10 ** rng.uniform(1, 3)
    if kind == "scales":
        units = 10 ** rng.uniform(-6, 6, d)
        X, scale[1:] = (X + rng.normal(0, 3, d)) * units, scale[1:] / units
    return Awkward(kind, X, y, weights, offset, scale)
