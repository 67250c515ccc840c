import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_array_less
from scipy import stats
from scipy.special import gammaln, log_ndtr, logsumexp

import blr
from blr.sampling import polyagamma

N = 10**6


def cdf(omega, b, z):
    """The density is an alternating sum of inverse Gaussians, whose CDFs are closed forms."""
    x, c, n = 4 * np.asarray(omega), abs(z) / 2, np.arange(60)[:, None]
    a = 2 * n + b
    log_weight = b * np.logaddexp(c, -c) + gammaln(n + b) - gammaln(b) - gammaln(n + 1)
    sides = [sign * a * c + log_ndtr((-sign * c * x - a) / np.sqrt(x)) for sign in (-1, 1)]
    return ((-1.0) ** n * np.exp(log_weight + np.logaddexp(*sides))).sum(axis=0)


def cumulant(order, b, z):
    """From the definition as a sum of gamma variables."""
    shares = 1 / (2 * np.pi**2 * (np.arange(10**6) + 0.5) ** 2 + z**2 / 2)
    tail = 1 / (2 * np.pi**2 * 10**6) if order == 1 else 0
    return b * np.exp(gammaln(order)) * ((shares**order).sum() + tail)


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * values.std() / np.sqrt(len(values))


@pytest.mark.parametrize(
    ("b", "z"),
    [(1, z) for z in (0, 1e-9, 0.124, 0.125, 2, -5.3, 16, 31.99, 32, 50, 180, -200, 1000)]
    + [(0.01, 0), (0.1, 0), (0.5, 3), (0.999, 0.1), (2.5, 0), (3, 1.5), (7.3, 40), (300, 7)],
)
def test_the_whole_distribution(b, z):
    draws = np.sort(blr.random_polyagamma(b, z, N, rng=0))
    ranks = np.unique(
        np.r_[10, 100, 1000, np.arange(1, 200) * N // 200, N - np.array([10, 100, 1000])]
    )
    levels = cdf(draws[ranks], b, z)
    # The gaps between these quantiles, far tails included, hold the right shares of the draws.
    expected = np.diff(np.r_[0, levels, 1])
    assert stats.chisquare(np.diff(np.r_[0, ranks, N]), N * expected).pvalue > 1e-4


@pytest.mark.parametrize(
    ("b", "z"),
    [
        (1, 0),
        (1, 2),
        (1, 1e6),
        (0.1, 0),
        (2.5, 0),
        (3, 1.5),
        (60, 0),
        (257, 0),
        (1e4, 5),
        (1e9, 1),
        (1e9, 30),
    ],
)
def test_cumulants_and_the_laplace_transform(b, z):
    draws = blr.random_polyagamma(b, z, N, rng=1)
    mean, variance, third = (cumulant(order, b, z) for order in (1, 2, 3))
    if z > 1e3:
        mean, variance, third = 1 / (2 * z), 1 / (2 * z**3), 3 / (2 * z**5)
    standard = (draws - mean) / np.sqrt(variance)
    for power, expected in (1, 0), (2, 1), (3, third / variance**1.5):
        assert_mean(standard**power, expected)
    t = 0.5 / np.sqrt(variance)
    log_cosh = [logsumexp([a, -a]) for a in (z / 2, np.sqrt(z**2 / 4 + t / 2))]
    assert_mean(np.exp(-t * (draws - mean)), np.exp(b * (log_cosh[0] - log_cosh[1]) + t * mean))


def test_every_strip_lies_between_its_squeeze_and_its_envelope():
    strips, sizes = polyagamma.envelopes()
    density = np.vectorize(polyagamma.density)
    for table in range(0, polyagamma.TABLES, 3):
        c, next_c = np.array([table, table + 1]) / polyagamma.TABLES_PER_UNIT
        start, width, squeeze = strips[table, 1 : int(sizes[table, 0])].T
        x, area = start + np.linspace(0, 1, 7)[:, None] * width, sizes[table, 1]
        assert (density(x, c) <= area / np.abs(width)).all()
        assert (density(x, next_c) >= squeeze * area / np.abs(width) * (1 - 1e-12)).all()
        edge, reach, _ = strips[table, 0]
        along = np.linspace(0, 30, 31)
        assert (density(edge + reach * along, c) <= area / reach * np.exp(-along)).all()
        assert (x.min() <= 0) and np.isclose(x.max(), edge)


@pytest.mark.parametrize("b", [257, 1e4, 1e8, 1e15])
def test_the_stated_error_bound_for_large_shapes(b):
    """Edgeworth's series turns errors in variance, skewness and kurtosis into one in the CDF."""
    for c in 0, np.log(b) / 4, np.log(b) / 2:  # beyond this, draws are exact
        shares = 2 / (np.pi**2 * (np.arange(10**6) + 0.5) ** 2 + c**2)
        second = (shares[6:64] ** 2).sum() + 4 / (3 * np.pi**4 * 64**3)
        third, variance = (shares[6:64] ** 3).sum(), (shares**2).sum()
        errors = [
            0.121 * abs(second - (shares[6:] ** 2).sum()) / variance,
            0.067 * 2 * (shares[64:] ** 3).sum() / variance**1.5 / np.sqrt(b),
            0.023 * 6 * abs(third**2 / second - (shares[6:] ** 4).sum()) / variance**2 / b,
        ]
        assert sum(errors) < 1e-6


def test_extreme_arguments_end_quickly_and_sensibly():
    b = np.array([5e-324, 1e-300, 1e-9, 1, 256, 256.5, 1e15])[:, None, None]
    z = np.array([0, 5e-324, 31.999, 34.6, 1e10, 1e300, -1.7e308])[:, None]
    draws = blr.random_polyagamma(b, z, (7, 7, 200), rng=0)
    assert (np.isfinite(draws) & (draws >= 0)).all()
    assert_allclose(draws[3:, 4:6], np.broadcast_to(b[3:] / 2 / z[4:6], (4, 2, 200)), rtol=1e-3)


@pytest.mark.parametrize(
    ("b", "z"), [(1, np.nan), (1, np.inf), (np.nan, 0), (0, 0), (-1, 0), (np.inf, 0)]
)
def test_g4_bad_arguments(b, z):
    with pytest.raises(blr.InputError, match="b must|z must"):
        blr.random_polyagamma(b, z)


def test_broadcasting_follows_numpy():
    rng = np.random.default_rng(0)
    for b, z, size in (
        (1, 0, None),
        (1, 0, ()),
        (1, 0, 0),
        ([1, 2], 0, None),
        ([[1], [2]], [0, 1, 2], (4, 2, 3)),
        ([1], [], None),
    ):
        ours, numpys = blr.random_polyagamma(b, z, size), rng.normal(z, b, size)
        assert (type(ours), np.shape(ours)) == (type(numpys), np.shape(numpys))
    with pytest.raises(blr.InputError, match="broadcast"):
        blr.random_polyagamma([1, 2], 0, size=3)
    means = blr.random_polyagamma([[1], [40]], [0, 100], (2000, 2, 2), rng).mean(axis=0)
    assert_array_less(np.abs(means / [[0.25, 0.005], [10, 0.2]] - 1), 4 * 0.82 / np.sqrt(2000))


def test_a_generator_is_advanced_and_a_seed_repeats():
    rng = np.random.default_rng(5)
    first, second = (blr.random_polyagamma(1, 2, 5, rng) for _ in range(2))
    assert_array_equal(first, blr.random_polyagamma(1, 2, 5, rng=5))
    assert not np.isin(first, second).any()
