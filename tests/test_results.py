import pickle
import subprocess
import sys
import tracemalloc
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, stats
from scipy.special import expit, log_expit, logsumexp
from truth import simulate, with_ones

import blr


def log_integral(mean, sd):
    """Adaptive quadrature around the integrand's peak, with the peak divided out."""

    def log_integrand(z):
        return log_expit(mean + sd * z) + stats.norm.logpdf(z)

    peak = optimize.brentq(lambda z: sd * expit(-mean - sd * z) - z, -1, sd + 1)
    corner = -mean / sd + np.array([-40, -5, 0, 5, 40]) / sd
    points = [z for z in (peak, *corner) if abs(z - peak) < 12]
    top = log_integrand(peak)
    area = integrate.quad(
        lambda z: np.exp(log_integrand(z) - top),
        peak - 12,
        peak + 12,
        points=points,
        epsabs=0,
        epsrel=1e-12,
    )
    return top + np.log(area[0])


@pytest.mark.parametrize("sd", [1e-6, 0.05, 0.199, 0.7, 1.0, 1.001, 3, 20, 1e3])
def test_the_predictive_integral_is_exact_into_the_tails(sd):
    means = np.array([-600, -80, -12, -2, -0.3, 0, 1, 9])
    expected = np.exp([log_integral(mean, sd) for mean in means])
    assert_allclose(blr.logistic_normal_mean(means, sd), expected, rtol=1e-11)


def test_the_predictive_integral_broadcasts_and_checks():
    assert blr.logistic_normal_mean(np.zeros((3, 1)), np.ones(5000)).shape == (3, 5000)
    assert_allclose(blr.logistic_normal_mean(-3, 0), expit(-3))
    assert_allclose(blr.logistic_normal_mean(1e9, 1e9), stats.norm.cdf(1))
    kappa = 1 / np.sqrt(1 + np.pi * 4 / 8)
    assert_allclose(blr.logistic_normal_mean(1, 2, "mackay"), expit(kappa))
    assert_allclose(
        blr.logistic_normal_mean(1, 2, "probit"), stats.norm.cdf(kappa * np.sqrt(np.pi / 8))
    )
    for arguments in (np.nan, 1), (0, -1), (0, np.inf), (0, 1, "other"):
        with pytest.raises(blr.InputError):
            blr.logistic_normal_mean(*arguments)


def test_a_gaussians_predictions_integrate_over_it(base):
    post, new = blr.fit(*base, method="laplace"), np.array([[0.5, 1, 0], [-40, 0, 0], [900, 0, 0]])
    mean = with_ones(new) @ post.coef
    sd = np.sqrt(np.diag(with_ones(new) @ post.cov.to_numpy() @ with_ones(new).T))
    expected = [[log_integral(-m, s), log_integral(m, s)] for m, s in zip(mean, sd, strict=True)]
    assert_allclose(post.predict_log_proba(new), expected, rtol=1e-9, atol=1e-12)
    limits = np.transpose(stats.norm.interval(0.9, mean, sd))
    assert_allclose(post.predict_interval(new, level=0.9), expit(limits))


def test_a_samplers_summaries_are_those_of_its_draws(base):
    post = blr.fit(base[0] + [500, 0, 0], base[1], method="metropolis", rng=0)
    draws, new = post.draws.reshape(-1, 4), np.array([[500.5, 1, 0], [460, 0, 0], [9000, 0, 0]])
    assert_allclose(post.coef, draws.mean(axis=0))
    assert_allclose(post.cov, np.cov(draws.T))
    assert_allclose(post.sd, draws.std(axis=0, ddof=1))
    assert_allclose(post.median, np.median(draws, axis=0))
    assert_allclose(post.interval(level=0.8), np.quantile(draws, [0.1, 0.9], axis=0).T)
    assert_allclose(
        post.odds_ratios()[1:], np.exp(np.quantile(draws, [0.5, 0.025, 0.975], axis=0).T[1:])
    )
    eta = with_ones(new) @ draws.T + 2
    expected = logsumexp(log_expit(np.stack([-eta, eta])), axis=2, b=1 / 4000).T
    assert_allclose(post.predict_log_proba(new, offset=2), expected, atol=1e-12)
    limits = expit(np.quantile(eta, [0.025, 0.975], axis=1).T)
    assert_allclose(post.predict_interval(new, offset=2), limits)


def test_a_gaussians_draws_follow_it_and_never_change(base):
    post = blr.fit(*base, method="laplace")
    restored = pickle.loads(pickle.dumps(post))
    first = post.draws
    post.draws[:] = 0
    assert_array_equal(post.draws, first)
    assert_array_equal(restored.draws, first)
    draws = blr.fit(*base, method="laplace", rng=0).draws.reshape(-1, 4) - post.coef.to_numpy()
    distances = (draws @ np.linalg.inv(post.cov) * draws).sum(axis=1)
    assert stats.kstest(distances, "chi2", args=(4,)).pvalue > 0.001


def test_prediction_never_holds_rows_by_draws(base):
    post, (X, _) = blr.fit(*base, method="metropolis", rng=0), simulate(10_000, 3, seed=0)
    tracemalloc.start()
    post.predict_proba(X)
    post.predict_interval(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 4000 * 8 / 4


def test_level_is_a_checked_keyword(base):
    post = blr.fit(*base, rng=0)
    with pytest.raises(TypeError):
        post.interval(0.9)
    with pytest.raises(blr.InputError, match="such as 0.95"):
        post.interval(level=95)


@pytest.mark.parametrize(
    "options", [{"method": "nuts"}, {"draws": 0}, {"draws": 1e3}, {"draws": 10**9}, {"rng": -1}]
)
def test_bad_settings_are_refused_by_name(base, options):
    with pytest.raises(blr.InputError, match=next(iter(options))):
        blr.fit(*base, **options)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("entry", [blr.fit, blr.mle])
def test_users_text_stays_text(base, entry):
    name, label = "<script>$a$ & b</script>", "<img src=x>\x1b[2J"
    result = entry(pd.DataFrame({name: base[0][:, 0]}), np.array(["!", label])[base[1]])
    page = Page(result._repr_html_())
    assert page.tags.isdisjoint({"script", "img"})
    assert name in page.text
    assert name in repr(result)
    assert "\x1b" not in repr(result)


def test_the_display_says_what_was_done(base):
    post = blr.fit(*base, prior={"x1": blr.Normal(0, 3)}, method="metropolis", rng=0)
    for text in " ".join(repr(post).split()), Page(post._repr_html_()).text:
        for phrase in (
            "y: 114 with 0, 86 with 1",
            "x1: Normal(0, 3)",
            "other slopes",
            "Metropolis",
            "R-hat",
        ):
            assert phrase in text
    X, y = simulate(2000, 60, seed=0)
    assert "21 more in summary()" in repr(blr.mle(X, y))


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_the_demo_prints_a_table_and_a_prediction():
    output = run_python("-W", "error", "-m", "blr").stdout
    assert "odds ratio" in output
    assert "31 F" in output


def test_a_fit_from_arrays_loads_nothing_heavy():
    script = "import sys, blr, numpy; x = numpy.arange(9); blr.fit(x, x % 2); print(*sys.modules)"
    loaded = set(run_python("-c", script).stdout.split())
    assert loaded.isdisjoint(
        {"pandas", "formulaic", "numba", "matplotlib", "scipy.stats", "sklearn"}
    )


def test_bundled_data():
    assert blr.datasets.orings().fail.sum() == 7
    assert blr.datasets.anes96().shape == (944, 8)
    assert blr.datasets.iris().species.value_counts().tolist() == [50, 50, 50]
