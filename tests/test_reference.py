from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_less
from reference import FOLDER, cases, frame, numbers, options, r_names
from truth import assert_moments, assert_quantile, monte_carlo_errors, plain_newton, with_ones

import blr
from blr.assess.loo import psis_loo, total_and_error
from blr.model.model import plain_model
from blr.sampling.diagnostics import check_chains


def is_logit(case):
    return case["family"]["name"] == "binomial" and case["family"]["link"] == "logit"


def has_normal_prior(case):
    normal = case["settings"]["prior"]["dist"] == "normal"
    return is_logit(case) and normal and "|" not in case["formula"]


def fit(case, rng=0, **more):
    loc, scale = case["settings"]["prior"]["loc"], case["settings"]["prior"]["scale"]
    kind = {"normal": blr.Normal, "cauchy": blr.Cauchy}[case["settings"]["prior"]["dist"]]
    priors = {
        "intercept_prior": kind(loc[0], scale[0]),
        "prior": kind(loc[1:], scale[1:]),
    }
    return blr.fit(case["formula"], frame(case), rng=rng, **priors, **options(case), **more)


@cases("glm")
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


def assert_test(test, expected):
    assert_allclose(list(test), [expected["statistic"], expected["df"], expected["p"]], rtol=1e-6)


@cases("glm")
def test_profile_intervals_and_likelihood_ratios(case):
    values, est = case["values"], blr.mle(case["formula"], frame(case), **options(case))
    assert_allclose(est.conf_int(method="profile"), values["profile_ci"], rtol=1e-7)
    assert_test(est.test(), values["lr_null"])
    assert_allclose(est.deviance + est.test().statistic, values["null_deviance"])
    for table, key in (est.drop1(), "lr_drop1"), (est.anova(), "lr_sequential"):
        assert list(table.index) == [row["term"] for row in values[key]]
        for row in values[key]:
            assert_test(table.loc[row["term"]], row)


@cases("glm")
def test_residuals_errors_and_metrics(case):
    values, est = case["values"], blr.mle(case["formula"], frame(case), **options(case))
    rows, scores = est.influence(), est.evaluate().summary()
    ours = {
        "resid_pearson": rows["pearson"],
        "resid_deviance": rows["deviance"],
        "hat": rows["leverage"],
        "cooks_distance": rows["cooks_distance"],
        "pearson_chi2": (rows["pearson"] ** 2).sum(),
        "se_observed": est.with_errors("model", information="observed").se,
        "se_hc0": est.with_errors("HC0", unit="row").se,
        "se_hc3": est.with_errors("HC3", unit="row").se,
        "se_hc0_observed": est.with_errors("HC0", information="observed", unit="row").se,
        "se_hc0_frequency": est.with_errors("HC0").se,
        "auc": scores["auc"],
        "auc_se_delong": scores["auc_se"],
        "brier": scores["brier"],
    }
    if cluster := case["settings"]["cluster"]:
        ours["se_cluster_adjusted"] = est.with_errors("cluster", cluster).se
    for name in ours.keys() & values.keys():
        floor = 1e-6 if name.startswith("resid") else 1e-12  # R rounds probabilities near 1
        assert_allclose(ours[name], values[name], rtol=1e-6, atol=floor, err_msg=name)
    if "hosmer_lemeshow" in values:
        assert_test(est.evaluate().hosmer_lemeshow(), values["hosmer_lemeshow"])


@cases("glm", where=lambda case: "ame" in case["values"])
def test_average_marginal_effects(case):
    est = blr.mle(case["formula"], frame(case), **options(case))
    for row in case["values"]["ame"]:
        effects = est.effects({row["variable"]: "slope" if row["type"] == "derivative" else None})
        if row["variable"] in case["factors"]:
            effects = effects[[label.startswith(row["level"]) for _, label in effects.index]]
        assert_allclose(effects[["estimate", "se"]], [[row["estimate"], row["se"]]], rtol=1e-6)


@cases("firth")
def test_firth(case):
    values, est = case["values"], blr.firth(case["formula"], frame(case), **options(case))
    assert_allclose(est.coef, values["coef"], rtol=1e-7)
    assert_allclose(est.se, values["se"], rtol=1e-7)
    if "profile_ci" in values:
        assert_allclose(est.conf_int(), values["profile_ci"], rtol=1e-6)
        assert_allclose(est.summary()["p"], values["p"], rtol=1e-6, atol=1e-15)
        assert_allclose(est.penalised_loglik, values["penalised_loglik"])
        assert_allclose(
            est.penalised_loglik - est.test().statistic / 2, values["penalised_loglik_null"]
        )


@cases("multinom")
def test_softmax(case):
    values, est = case["values"], blr.mle(case["formula"], frame(case), **options(case))
    assert list(est.coef.index) == case["family"]["classes"][1:]
    assert_allclose(est.coef, values["coef"], rtol=1e-7)
    assert_allclose(est.se, values["se"], rtol=1e-7)
    assert_allclose([est.loglik, est.aic], [values["loglik"], values["aic"]])
    assert_allclose(est.loglik - est.test().statistic / 2, values["loglik_null"])
    assert_allclose(est.predict_proba(frame(case)[:20]), values["fitted_head"])


@cases("multinom_separation")
def test_softmax_separation(case):
    found = blr.check_separation(case["formula"], frame(case), **options(case))
    assert (found.kind, found.rows.tolist()) == ("quasi-complete", list(range(50)))
    assert r_names(found.terms) == case["terms"]


@cases("glmnet")
def test_elastic_net(case):
    arguments, values = (case["formula"], frame(case)), case["values"]
    for standardize, key in (True, "standardized"), (False, "raw"):
        path = blr.elastic_net(*arguments, standardize=standardize, **options(case))
        assert_allclose(path.penalties[0], values[f"lasso_lambda_max_{key}"], rtol=1e-6)
    for each in values["fits"]:
        settings = {
            "l1_ratio": each["alpha"],
            "penalties": each["lambda"],
            "standardize": each["standardize"],
        }
        coef = blr.elastic_net(*arguments, **settings, **options(case)).coef.iloc[0]
        assert_allclose(coef, np.ravel(each["coef"]), rtol=1e-5, atol=1e-6)
        assert ((coef == 0) == (np.ravel(each["coef"]) == 0)).all()


@cases("discriminant")
@pytest.mark.parametrize(("kind", "prefix"), [("linear", "lda"), ("quadratic", "qda")])
def test_discriminants(case, kind, prefix):
    data = frame(case)
    for unbiased, suffix in (True, "moment"), (False, "mle"):
        fitted = blr.discriminant(case["formula"], data, kind=kind, unbiased=unbiased)
        expected = case["values"][f"{prefix}_{suffix}"]
        assert_allclose(
            fitted.predict_proba(data.iloc[case["values"]["rows"]]), expected, rtol=1e-9
        )


@cases("posterior", where=lambda case: case["settings"]["prior"]["dist"] == "cauchy")
@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_cauchy_posteriors(case, method):
    values = case["values"]
    mean, sd = numbers(values["mean"]), numbers(values["sd"])
    with pytest.warns(blr.HeavyTailWarning) if np.isnan(sd).any() else nullcontext():
        post = fit(case, method=method)
    assert post.diagnostics.passed
    assert (np.isnan([post.coef, post.sd]) == np.isnan([mean, sd])).all()
    for key, share in ("q025", 0.025), ("q50", 0.5), ("q975", 0.975):
        assert_quantile(post, values[key], share)
    tame = ~np.isnan(sd)
    for ours, theirs, moment in (post.coef, mean, "mean"), (post.sd, sd, "sd"):
        assert_array_less(
            np.abs(ours - theirs)[tame], 4 * monte_carlo_errors(post, method=moment)[tame]
        )
    error = 4 * 0.5 / np.sqrt(post.diagnostics.ess_bulk)
    assert_allclose(post.predict_proba(frame(case))[:, 1], values["fitted_mean"], atol=error)


@cases("posterior", where=lambda case: "|" in case["formula"])
@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_random_intercepts(case, method):
    values, post = case["values"], fit(case, method=method, group_prior=blr.HalfNormal(1))
    draws = np.dstack([post.draws, post.scale_draws["herd"]])
    whole = SimpleNamespace(
        draws=draws, coef=[*post.coef, *post.group_sd], sd=draws.std(axis=(0, 1))
    )
    assert_moments(whole, values["mean"], values["sd"])
    for key, share in ("q025", 0.025), ("q50", 0.5), ("q975", 0.975):
        assert_quantile(whole, values[key], share)
    effects, expected = post.group_effects, values["nuts"]["group_effects"]
    errors = effects["sd"] * np.sqrt(1 / effects["ess_bulk"] + 1 / values["nuts"]["min_ess"])
    assert_array_less(np.abs(effects["mean"] - expected["mean"]), 4 * errors)


def has_another_family(case):
    return not is_logit(case)


@cases("posterior", where=has_another_family)
@pytest.mark.parametrize("method", ["auto", "metropolis", "hamiltonian"])
def test_probit_and_softmax_posteriors(case, method):
    values, post = case["values"], fit(case, method=method)
    assert_moments(post, values["mean"], values["sd"])
    for key, share in ("q025", 0.025), ("q50", 0.5), ("q975", 0.975):
        assert_quantile(post, values[key], share)
    assert (
        abs(post.log_evidence - values["log_evidence"])
        < 4 * post.diagnostics.log_evidence_error
        < 0.02
    )
    rough = fit(case, method="laplace")
    assert_allclose(np.ravel(rough.coef), values["laplace"]["mode"], rtol=1e-6)
    assert_allclose(rough.log_evidence, values["laplace"]["log_evidence"], atol=1e-5)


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
@pytest.mark.parametrize("method", ["auto", "metropolis", "gibbs", "hamiltonian"])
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


@cases("posterior", where=has_normal_prior)
def test_ep(case):
    values, post = case["values"], fit(case, method="ep")
    assert_array_less(np.abs(post.coef - values["mean"]) / values["sd"], 0.05)
    assert_allclose(post.sd, values["sd"], rtol=0.1)
    assert_allclose(post.log_evidence, values["log_evidence"], atol=0.1)  # an approximation


@cases("posterior", where=has_normal_prior)
def test_evidence(case):
    values, post = case["values"], fit(case)
    assert_allclose(post.log_evidence, values["log_evidence"], atol=0.02)
    error = np.hypot(post.diagnostics.log_evidence_error, values["error"]["log_evidence"])
    assert_allclose(post.log_evidence, values["log_evidence"], atol=4 * error)
    stops_short = (
        case["id"].split("_")[1] in ("endometrial", "spector") or "pima_normal" in case["id"]
    )
    own = fit(case, method="laplace").log_evidence
    assert_allclose(own, values["laplace"]["log_evidence"], atol=1e-3 if stops_short else 1e-5)


@cases("posterior", where=has_normal_prior)
def test_loo(case):
    values, scores = case["values"], [fit(case, rng=seed).loo() for seed in range(8)]
    totals = [score.elpd for score in scores]
    assert abs(totals[0] - values["elpd_loo"]) < 4 * np.std(totals, ddof=1)
    assert_allclose(scores[0].mcse, np.std(totals, ddof=1), rtol=2)
    assert np.std(totals, ddof=1) < 3 * scores[0].mcse
    assert_allclose(scores[0].pointwise, values["elpd_loo_pointwise"], atol=0.02, rtol=0.1)


@cases("draws")
def test_psis_matches_r(case):
    draws = pd.read_csv(FOLDER / "data" / case["settings"]["draws"]).to_numpy()[:, 1:]
    data, values = frame(case), case["values"]
    result = psis_loo(plain_model(data["temp_c"], data["fail"]), draws, np.ones(23))
    assert_allclose(result.left_out, values["elpd_loo_pointwise"], rtol=1e-9)
    assert_allclose(result.pareto_k, values["pareto_k"], rtol=1e-7)
    assert_allclose(total_and_error(result.left_out, np.ones(23))[1], values["elpd_loo_se"])
    assert_allclose((result.left_in - result.left_out).sum(), values["p_loo"])


@cases("draws")
def test_diagnostics_match_r(case):
    table = pd.read_csv(FOLDER / "data" / case["settings"]["draws"])
    check = check_chains(table.to_numpy()[:, 1:].reshape(4, 500, -1))
    for name in "rhat", "ess_bulk", "ess_tail":
        assert_allclose(getattr(check, name), case["values"][name], rtol=1e-8)
