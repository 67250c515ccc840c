import _thread
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal, assert_array_less
from problems import awkward
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, log_expit
from sklearn.datasets import load_breast_cancer
from threadpoolctl import threadpool_info
from truth import assert_moments, assert_same_posterior, simulate, with_ones

import blr
from blr.sampling import chains
from blr.sampling.diagnostics import check_chains

METHODS = ["auto", "metropolis", "gibbs", "hamiltonian"]


@pytest.mark.parametrize(("method", "n"), [*((method, 12) for method in METHODS), ("auto", 1500)])
def test_simulation_based_calibration(method, n):
    """Coefficients drawn from the prior rank uniformly among the draws from their posterior."""
    rng, scale = np.random.default_rng(n), 2.5 if n < 100 else 0.7
    prior, ranks, routes = blr.Normal(0, scale), [], []
    for _ in range(300):
        X, beta = with_ones(rng.normal(size=(n, 2))), rng.normal(0, scale, 3)
        y = 1 * (rng.random(n) < expit(X @ beta))
        post = blr.fit(X, y, intercept=False, prior=prior, method=method, draws=1000, rng=rng)
        points = np.vstack([beta, post.draws.reshape(-1, 3)[::10][:99]])
        loglik = log_expit(points @ X.T * (2 * y - 1)).sum(axis=1)  # sensitive to the data too
        quantities = np.column_stack([points, loglik])
        ranks.append((quantities[1:] < quantities[0]).sum(axis=0))
        routes.append(post.method)
    counts = [np.bincount(column // 10, minlength=10) for column in np.transpose(ranks)]
    assert stats.chisquare(counts, axis=1).pvalue.min() > 0.001
    assert (routes.count("laplace") > 270) == (n > 100)


@pytest.mark.parametrize("seed", [*range(36), 382])
def test_auto_matches_quadrature_on_awkward_problems(seed):
    # In 382, an outlier puts a wall right at the outer quadrature point of the Gaussian's check.
    problem = awkward(seed)
    exact, post = problem.exact(), problem.fit(rng=seed)
    assert post.diagnostics.passed
    if post.method == "laplace":
        assert_array_less(np.abs(post.coef - exact.mean) / exact.sd, 0.05)
        assert_allclose(post.sd, exact.sd, rtol=0.05 / np.sqrt(2))
    else:
        assert_moments(post, exact.mean, exact.sd)


def test_a_kept_gaussian_matches_an_exact_sampler_where_laplace_does_not():
    X, y = simulate(1000, 25, seed=0)
    kept, exact = blr.fit(X, y, rng=0), blr.fit(X, y, method="metropolis", draws=40_000, rng=0)
    assert kept.diagnostics.tried == ("laplace",)
    assert_array_less(np.abs(kept.coef - exact.coef) / exact.sd, 0.05)
    assert_allclose(kept.sd, exact.sd, rtol=0.05 / np.sqrt(2))
    assert (np.abs(blr.fit(X, y, method="laplace").coef - exact.coef) / exact.sd).max() > 0.1
    assert blr.fit(X, y, draws=100_000, rng=0).method != "laplace"  # more draws, finer tolerance


def test_one_rare_category_in_plenty_of_data_forces_sampling():
    X, y = simulate(5000, 6, seed=1)
    X[:, 0] = (np.arange(5000) < 12) & (y == 1)
    post = blr.fit(X, y, rng=0)
    assert post.method != "laplace"
    assert not post.diagnostics.gaussian.passed


def test_the_samplers_agree_on_nearly_separable_data():
    X, y = load_breast_cancer(return_X_y=True)
    post = blr.fit(X, y, rng=0)
    assert_same_posterior(post, blr.fit(X, y, method="metropolis", draws=16_000, rng=1))
    assert array_stats.ess(post.draws, 0, 1, method="bulk").min() >= 400
    assert array_stats.ess(post.draws, 0, 1, method="tail", prob=0.05).min() >= 400
    assert array_stats.rhat(post.draws, 0, 1).max() < 1.01


def test_a_sampler_that_cannot_pass_says_so_and_auto_switches():
    X, _ = simulate(60, 80, seed=0)
    options = {"prior": blr.Normal(0, 10), "draws": 1000, "rng": 0}
    with pytest.warns(blr.ConvergenceWarning, match="metropolis chains mixed too slowly"):
        post = blr.fit(X, X[:, 0] > 0, method="metropolis", **options)
    assert post.diagnostics.passed is False
    assert "FAILED" in repr(post)
    rescued = blr.fit(X, X[:, 0] > 0, **options)
    assert (rescued.method, rescued.diagnostics.passed) == ("hamiltonian", True)


@pytest.mark.parametrize("method", ["laplace", "metropolis", "hamiltonian"])
@pytest.mark.parametrize("draws", [4, 100, 1000, 2500, 4000])
def test_draws_counts_all_chains_together(base, method, draws):
    n_chains, length, terms = blr.fit(*base, method=method, draws=draws, rng=0).draws.shape
    assert (n_chains * length, terms) == (draws, 4)


@pytest.mark.parametrize("memory", [-0.5, 0.0, 0.6, 0.95])
@pytest.mark.parametrize("shape", [(4, 1000, 3), (16, 251, 20)])
def test_diagnostics_match_arviz(memory, shape):
    noise = np.random.default_rng(0).standard_t(3, shape)
    draws = np.round(lfilter([1], [1, -memory], noise, axis=1), 1)  # rounding makes ties
    check = check_chains(draws)
    assert_allclose(check.rhat, array_stats.rhat(draws, 0, 1), rtol=1e-9)
    assert_allclose(check.ess_bulk, array_stats.ess(draws, 0, 1, method="bulk"), rtol=1e-9)
    assert_allclose(
        check.ess_tail, array_stats.ess(draws, 0, 1, method="tail", prob=0.05), rtol=1e-9
    )


def test_chains_that_never_move_fail_the_check():
    assert not check_chains(np.ones((4, 250, 1))).passed
    assert not check_chains(np.arange(4.0).repeat(250).reshape(4, 250, 1)).passed


def blas_threads():
    return [library["num_threads"] for library in threadpool_info()]


def test_fits_in_threads_give_their_serial_answers_and_restore_blas():
    X, y = simulate(3000, 4, seed=0, intercept=-6)
    before = blas_threads()

    def draws(seed):
        return blr.fit(X, y, draws=1000, rng=seed).draws

    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(draws, range(6))), list(map(draws, range(6))))
    assert blas_threads() == before


def test_only_long_runs_show_progress(base, capsys, monkeypatch):
    monkeypatch.setattr(chains, "QUIET_SECONDS", np.inf)
    blr.fit(*base, method="hamiltonian", rng=0)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(chains, "QUIET_SECONDS", 0.0)
    blr.fit(*base, method="hamiltonian", rng=0)
    assert "hamiltonian:" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["metropolis", "hamiltonian"])
def test_ctrl_c_stops_a_long_run_and_leaves_things_as_they_were(base, method):
    X, y = simulate(100_000, 5, seed=0)
    before, expected = blas_threads(), blr.fit(*base, rng=0).draws
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt) as interrupt:  # its traceback keeps the frames alive
        blr.fit(X, y, method=method, draws=1_000_000)
    assert blas_threads() == before
    assert_array_equal(blr.fit(*base, rng=0).draws, expected)
    assert interrupt.traceback
