"""Inputs that break logistic regression, with answers from closed forms and high precision."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits
from truth import assert_moments, simulate

import blr

COEF = np.array([-0.388713, 1.124340, -0.798681, 0.402873])
SE = np.array([0.174341, 0.205994, 0.192202, 0.177362])
LOGLIK = -104.380848
QUASI = [0] * 10 + [1] * 5, [1] * 3 + [0] * 7 + [1] * 5
ENTRY_POINTS = [
    blr.mle,
    blr.fit,
    blr.check_separation,
    blr.firth,
    blr.elastic_net,
    blr.discriminant,
]


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-5, atol=0)


def test_base(base):
    est = blr.mle(*base)
    close(est.coef, COEF)
    close(est.se, SE)
    close(est.loglik, LOGLIK)


def test_s1_complete_separation():
    data = [1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 1, 1]
    assert blr.check_separation(*data).kind == "complete"
    with pytest.raises(blr.SeparationError, match=r"is complete separation.*'x0'.*blr\.fit"):
        blr.mle(*data)


def test_s2_quasi_separation():
    found = blr.check_separation(*QUASI)
    assert (found.kind, found.terms) == ("quasi-complete", ["x0"])
    with pytest.raises(blr.SeparationError, match="quasi-complete.*'x0'"):
        blr.mle(*QUASI)


def test_s3_no_single_column_separates(base):
    X, _ = base
    with pytest.raises(blr.SeparationError, match="'x0', 'x1'"):
        blr.mle(X, 1 * (X[:, 0] + X[:, 1] > 0))


def test_s4_barely_overlapping():
    data = [-100, -1, -0.001, 0.001, 1, 100], [0, 0, 1, 0, 1, 1]
    assert not blr.check_separation(*data).separated
    est = blr.mle(*data)
    assert_allclose(est.coef, [0, 7.596609], rtol=1e-6, atol=1e-9)
    close(est.se["x0"], 31.56295)


def test_s5_one_class(base):
    with pytest.raises(blr.SeparationError, match="one class only"):
        blr.mle(base[0], 0 * base[1])
    post = blr.fit("y ~ 1", {"y": np.zeros(20)}, intercept_prior=blr.Normal(0, 5), rng=0)
    assert_moments(post, -6.21784, 2.63212)


def test_s6_one_class_of_three_is_separated():
    data = np.arange(1, 10), [0, 1, 0, 1, 0, 1, 2, 2, 2]
    assert blr.check_separation(*data, classes=[0, 1, 2]).classes == [2]
    with pytest.raises(blr.SeparationError, match="'x0' run.* for class 2 against 0"):
        blr.mle(*data, classes=[0, 1, 2])


def test_firth_on_s1_to_s3_n1_and_n2(base):
    X, y = base
    close(blr.firth([1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 1, 1]).coef, [-3.951194, 1.128912])
    quasi = blr.firth(*QUASI)
    close(quasi.coef, [-0.762140, 3.160035])
    close(quasi.summary().loc["x0", ["lower", "upper", "p"]], [0.605994, 8.144062, 0.0120377])
    assert_allclose(
        blr.firth(X, X[:, 0] + X[:, 1] > 0).coef,
        [-0.103613, 24.44001, 24.32808, 0.033301],
        atol=5e-6,
    )
    expected, scales = (
        np.array([-0.380135, 1.087658, -0.771769, 0.388940]),
        np.array([1, 1e8, 1, 1e-8]),
    )
    close(blr.firth(X, y).coef, expected)
    close(blr.firth(X * scales[1:], y).coef, expected / scales)
    close(blr.firth(X + np.array([1.7e9, 0, 0]), y).coef[1:], expected[1:])


def test_p1_lasso(base):
    penalties = np.array([20, 42.5107, 42.5109]) / 200
    coef = blr.elastic_net(*base, penalties=penalties, standardize=False).coef.to_numpy()
    close(coef[0], [-0.319692, 0.460276, -0.185745, 0])
    assert coef[1, 1] > 0
    close(coef[2], [np.log(86 / 114), 0, 0, 0])


def test_m1_softmax():
    est = blr.mle([0] * 6 + [1] * 9, [0, 0, 0, 1, 1, 2, 0] + [1] * 4 + [2] * 4, classes=[0, 1, 2])
    close(est.coef, np.log([[2 / 3, 6], [1 / 3, 12]]))
    close(est.se["x0"], [1.443376, 1.607275])
    assert_allclose(est.predict_proba([1000]), [[0, 0, 1]], atol=1e-300)


def test_c1_dummy_trap(base):
    X, y = np.c_[base[0], np.eye(3)[np.arange(200) % 3]], base[1]
    with pytest.raises(blr.CollinearityError, match="'Intercept', 'x3', 'x4', 'x5' are"):
        blr.mle(X, y)
    est = blr.mle(X[:, :-1], y)
    close(est.coef[1:4], [1.132008, -0.806623, 0.392990])
    close(est.loglik, -104.245402)


def test_c2_cubic_in_calendar_year(base):
    t = 2000.0 + np.arange(200) % 21
    est = blr.mle(np.c_[base[0][:, 0], t, t**2, t**3], base[1])
    close([est.coef["x0"], est.se["x0"], est.coef["x3"]], [1.001859, 0.186349, -7.81305e-4])
    close(est.loglik, -116.779522)


def test_c3_far_more_columns_than_rows():
    X, y = np.random.RandomState(0).randn(40, 4000), np.arange(40) % 2
    post = blr.fit(X, y, prior=blr.Normal(0, 1), intercept_prior=blr.Flat(), method="laplace")
    assert_allclose(post.coef[:3], [0.045163, -0.008644, -0.008731], atol=5e-7)
    close(np.linalg.norm(post.coef[1:]), 0.652588)


def test_n1_scales(base):
    scales = np.array([1, 1e8, 1, 1e-8])
    est = blr.mle(base[0] * scales[1:], base[1])
    close(est.coef, COEF / scales)
    close(est.se, SE / scales)
    close(est.loglik, LOGLIK)


def test_n2_far_origin(base):
    est = blr.mle(base[0] + [1.7e9, 0, 0], base[1])
    close(est.coef, [-1.911377e9, *COEF[1:]])
    close(est.se[1:], SE[1:])


def test_n3_float32(base):
    X = (base[0] + [1000, 0, 0]).astype("f4")
    close(blr.mle(X, base[1]).coef, [-1124.739, 1.124351, -0.798682, 0.402871])
    assert_allclose(blr.mle(X, base[1]).coef, blr.mle(X.astype(float), base[1]).coef, rtol=1e-12)


def test_n4_large_offset(base):
    close(blr.mle(*base, offset=np.full(200, 30.0)).coef, COEF - [30, 0, 0, 0])


def test_n5_huge_weights():
    est = blr.mle([0, 0, 1, 1], [1, 0, 1, 0], weights=[2, 1e7, 6, 1e7])
    close(est.coef, np.log([2e-7, 3]))
    close(est.se, [0.707107, 0.816497])


def test_n6_tail_predictions():
    est = blr.mle([0] * 4 + [1] * 4, [1, 0, 0, 0, 1, 1, 1, 0])
    close(est.predict_log_proba([30, 400])[:, 0], [-64.818125, -877.791219])
    assert_allclose(est.predict_proba([30])[0, 0], 7.077e-29, rtol=1e-4)


def test_w1_weights_repeat_rows(base):
    (X, y), w = base, np.arange(200) % 4
    est = blr.mle(X, y, weights=w)
    close(est.coef, [-0.281960, 0.886049, -0.849501, 0.342993])
    close(est.se, [0.134756, 0.157553, 0.160168, 0.148191])
    repeated = X.repeat(w, axis=0), y.repeat(w)
    assert_allclose(est.bic, blr.mle(*repeated).bic)
    for method in "laplace", "ep", "auto", "hamiltonian":
        weighted = blr.fit(X, y, weights=w, method=method, rng=0)
        assert_allclose(weighted.coef, blr.fit(*repeated, method=method, rng=0).coef, rtol=1e-6)


@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_w2_bad_weights(base, entry):
    with pytest.raises(blr.InputError, match="weights is -1 in row 0"):
        entry(*base, weights=np.r_[-1, np.ones(199)])
    with pytest.raises(TypeError, match="wieghts"):
        entry(*base, wieghts=np.ones(200))


def test_w3_binomial():
    est = blr.mle([0, 1, 2, 3], [0, 3, 7, 10], trials=10)
    close(est.coef, [-3.684396, 2.456264])
    close(est.se, [1.184973, 0.715862])
    close(est.loglik, -3.426666)


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (1, 2), ("no", "yes"), ("no", "Yes")])
def test_l1_labels(base, labels):
    X, y = base[0], np.array(labels)[base[1]]
    data = pd.DataFrame(X, columns=list("abc")).assign(y=y)
    for est in blr.mle(X, y), blr.mle("y ~ a + b + c", data):
        close(est.coef, COEF)
        assert est.classes == list(labels)
        assert f"log odds of y = {labels[1]}" in repr(est)


@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_l2_not_finite(base, entry, value):
    X, y = base[0].copy(), base[1].astype(float)
    X[5, 1] = value
    with pytest.raises(blr.InputError, match="'x1' of X .* row 5"):
        entry(X, y)
    y[7] = value
    with pytest.raises(blr.InputError, match="'y' .* row 7"):
        entry(base[0], y)


def test_l3_columns_match_by_name(base):
    data = pd.DataFrame(base[0], columns=list("abc"))
    predicted = blr.mle(data, base[1]).predict_proba(data[["c", "b", "a"]])
    close(predicted[:2, 1], [0.841494, 0.561071])


def test_l4_levels():
    est = blr.mle("y ~ g", {"g": list("aaabbbccc"), "y": [0, 0, 1, 0, 1, 1, 0, 1, 1]})
    close(est.predict_proba({"g": ["c", "a"]})[:, 1], [2 / 3, 1 / 3])
    with pytest.raises(blr.InputError, match="'g' has the level 'z'"):
        est.predict_proba({"g": ["a", "z"]})


def test_b1_prior_repairs_separation():
    priors = {"prior": blr.Normal(0, 5), "intercept_prior": blr.Normal(0, 5)}
    laplace = blr.fit(*QUASI, **priors, method="laplace")
    close(laplace.coef, [-0.755838, 4.131820])
    close(laplace.sd, [0.667205, 2.299897])
    assert_moments(blr.fit(*QUASI, **priors, rng=0), [-0.80736, 5.73147], [0.70547, 2.79236])
    close(laplace.log_evidence, -9.456802)
    gibbs = blr.fit(*QUASI, **priors, method="gibbs", rng=0)
    assert_moments(gibbs, [-0.80736, 5.73147], [0.70547, 2.79236])
    assert abs(gibbs.log_evidence + 9.348355) < 4 * gibbs.diagnostics.log_evidence_error < 0.02
    for intercept_prior in None, blr.Flat(), blr.Normal(0, 5):
        with pytest.raises(blr.SeparationError, match="'x0'.*improper"):
            blr.fit(*QUASI, prior=blr.Flat(), intercept_prior=intercept_prior)


@pytest.mark.parametrize("method", ["auto", "metropolis", "gibbs", "hamiltonian"])
def test_b3_rare_events(method):
    y = np.arange(10_000) < 3
    post = blr.fit(
        np.zeros((10_000, 0)), y, intercept_prior=blr.Normal(0, 10), method=method, rng=0
    )
    assert_moments(post, -8.25439, 0.61702)


def test_b2_tuning(base):
    options = {"prior": blr.Tuned(blr.Normal(0, 1)), "intercept_prior": blr.Flat()}
    post = blr.fit(*base, **options, method="laplace")
    close(post.prior_scales["slopes"] ** -2, 1.60357)  # MacKay's fixed point
    curve = post.evidence_curve((1.50587 * np.array([0.999, 1, 1.001])) ** -0.5)
    assert curve["log_evidence"].argmax() == 1
    for prior in options["prior"], "ard":
        null = blr.fit(
            [-1, 1] * 10, [0, 0, 1, 1] * 5, prior=prior, intercept_prior=blr.Flat(), rng=0
        )
        assert list(null.prior_scales.values()) == [0]
        assert_allclose([null.coef["x0"], null.sd["x0"]], 0, atol=1e-7)
        assert "infinite precision" in " ".join(repr(null).split())


def test_b4_predictive_integral():
    close(blr.logistic_normal_mean([-10, 2], [2, 100]), [3.30700e-4, 0.507977])


@pytest.mark.parametrize("method", ["auto", "laplace", "ep", "metropolis", "gibbs", "hamiltonian"])
def test_o1_same_draws_on_any_number_of_threads(method):
    X, y = simulate(9000, 3, seed=0, intercept=-7)
    global_state = pickle.dumps(np.random.get_state())
    runs = []
    for threads in 1, 2, 3:
        with threadpool_limits(threads):
            runs.append(blr.fit(X, y, method=method, draws=1000, rng=1).draws)
    assert_array_equal(runs[0], runs[1])
    assert_array_equal(runs[0], runs[2])
    assert not np.array_equal(runs[0][0], runs[0][1])
    assert pickle.dumps(np.random.get_state()) == global_state


@pytest.mark.parametrize("entry", [blr.mle, blr.fit])
def test_o2_read_only_and_pickled(entry):
    r = np.random.RandomState(0)
    X, y = r.randn(100_000, 3), r.rand(100_000) < 0.5
    X.flags.writeable = y.flags.writeable = False
    result = entry(X, y)
    saved = pickle.dumps(result)
    assert len(saved) < 50_000
    assert_array_equal(pickle.loads(saved).predict_proba(X), result.predict_proba(X))
