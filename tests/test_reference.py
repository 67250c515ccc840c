import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_less
from reference import FOLDER, cases, frame, numbers, options, r_names
from truth import assert_moments, assert_quantile, plain_newton, with_ones

import blr
from blr.sampling.diagnostics import check_chains


def is_logit(case):
    return case["family"]["name"] == "binomial" and case["family"]["link"] == "logit"


def has_normal_prior(case):
    normal = case["settings"]["prior"]["dist"] == "normal"
    return is_logit(case) and normal and "|" not in case["formula"]


def fit(case, **more):
    loc, scale = case["settings"]["prior"]["loc"], case["settings"]["prior"]["scale"]
    priors = {
        "intercept_prior": blr.Normal(loc[0], scale[0]),
        "prior": blr.Normal(loc[1:], scale[1:]),
    }
    return blr.fit(case["formula"], frame(case), rng=0, **priors, **options(case), **more)


@cases("glm", where=is_logit)
def test_glm(case):
    values, data = case["values"], frame(case)
    est = blr.mle(case["formula"], data, **options(case))
    assert r_names(est.coef.index) == case["terms"]
    for column in "coef", "se", "z":
        assert_allclose(est.summary()[column], values[column], rtol=1e-7)
    assert_allclose(est.summary()["p"], values["p"], rtol=1e-6, atol=1e-30)
    assert_allclose(est.cov, values["vcov"], rtol=1e-6, atol=1e-12)
    assert_allclose(est.conf_int(), values["wald_ci"], rtol=1e-6)
    rows_to_weights = len(est.coef) * np.log(est.nobs / values["nobs"])  # R's BIC counts rows
    ours = {
        "fitted": est.predict_proba(data)[:, 1],
        "loglik": est.loglik,
        "deviance": est.deviance,
        "aic": est.aic,
        "bic": est.bic - rows_to_weights,
    }
    for name, value in ours.items():
        if values.get(name) is not None:
            assert_allclose(value, values[name], rtol=1e-9)


@cases("aliased")
def test_aliased(case):
    with pytest.raises(blr.CollinearityError) as error:
        blr.mle(case["formula"], frame(case))
    assert error.value.terms == ["Intercept", "smoke", "nonsmoker"]


@cases("separation")
def test_separation(case):
    values = case["values"]
    found = blr.check_separation(case["formula"], frame(case), **options(case))
    infinite = np.logical_or(values["can_be_plus_infinity"], values["can_be_minus_infinity"])
    assert (found.separated, found.kind) == (values["separated"], values["type"])
    assert r_names(found.terms) == list(np.array(case["terms"])[infinite])
    assert found.rows.tolist() == values["perfectly_predicted_rows"]


@cases("posterior", where=has_normal_prior)
def test_laplace(case):
    post = fit(case, method="laplace")
    expected = case["values"]["laplace"]
    # Three of the stored modes stop up to 0.003 sd short: the gradient is not zero at them.
    assert_array_less(np.abs(post.coef - expected["mode"]) / expected["sd"], 0.003)
    assert_allclose(post.sd, expected["sd"], rtol=3e-4)
    data, trials = frame(case), case["family"]["trials"]
    X, y = with_ones(data[case["terms"][1:]]), data[case["family"]["response"]].to_numpy()
    precision = np.diag(numbers(case["settings"]["prior"]["scale"]) ** -2)
    mode, cov = plain_newton(X, y, precision, trials=data[trials].to_numpy() if trials else 1)
    assert_allclose(post.coef, mode, rtol=1e-9)
    assert_allclose(post.cov, cov, rtol=1e-7)


@cases("posterior", where=has_normal_prior)
@pytest.mark.parametrize("method", ["auto", "metropolis", "hamiltonian"])
def test_posterior(case, method):
    values, post = case["values"], fit(case, method=method)
    assert post.diagnostics.passed
    assert_moments(post, values["mean"], values["sd"])
    for key, share in ("q025", 0.025), ("q50", 0.5), ("q975", 0.975):
        assert_quantile(post, values[key], share)
    fitted = post.predict_proba(frame(case))[:, 1]
    spread = np.sqrt(fitted * (1 - fitted))  # no probability varies more than a coin does
    effective = post.diagnostics.ess_bulk or 4000
    assert_array_less(np.abs(fitted - values["fitted_mean"]), 4 * spread / np.sqrt(effective))


@cases("draws")
def test_diagnostics_match_r(case):
    table = pd.read_csv(FOLDER / "data" / case["settings"]["draws"])
    check = check_chains(table.to_numpy()[:, 1:].reshape(4, 500, -1))
    for name in "rhat", "ess_bulk", "ess_tail":
        assert_allclose(getattr(check, name), case["values"][name], rtol=1e-8)
