import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from truth import plain_newton, with_ones

import blr


@pytest.fixture
def study():
    rng = np.random.default_rng(3)
    n = 60  # few rows, so that the prior matters
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.exponential(size=n),
            "t": 1 * (rng.random(n) < 0.3),
            "a": rng.choice(list("pqrs"), n),
            "b": rng.choice(list("uvw"), n),
        }
    )
    return data.assign(y=1 * (rng.random(n) < expit(data.x * (1 + data.t))))


def predictions(formula, data, **options):
    return blr.fit(formula, data, method="laplace", **options).predict_proba(data)


RECODINGS = {
    "units": lambda d: d.assign(x=d.x * -1e6, z=d.z * 1e-5),
    "origin": lambda d: d.assign(x=d.x + 2000, z=d.z - 37),
    "binary numbers": lambda d: d.assign(t=7 - 3 * d.t),
    "binary words": lambda d: d.assign(t=np.where(d.t, "exposed", "not")),
    "baseline": lambda d: d.assign(
        a=pd.Categorical(d.a, list("rspq")), b=pd.Categorical(d.b, list("wuv"))
    ),
}


@pytest.mark.parametrize("recoding", RECODINGS)
@pytest.mark.parametrize(
    "right",
    [
        "x + z + t + a",
        "x * t + z * a",
        "a * b",
        "x * z * t",
        "a * b * x",
        "a / x",
        "0 + a + x + t",
        "x + I(x ** 2) + I(x ** 3) + z + I(x * z)",
        "bs(z, df=4) * t + poly(x, 2)",
    ],
)
def test_default_predictions_depend_on_no_arbitrary_choice(study, right, recoding):
    expected = predictions(f"y ~ {right}", study)
    assert_allclose(predictions(f"y ~ {right}", RECODINGS[recoding](study)), expected, rtol=2e-5)


@pytest.mark.parametrize(
    ("one", "other"),
    [("a * x", "a / x"), ("a + x", "0 + a + x"), ("a * b", "a:b"), ("t * x", "C(t) * x")],
)
def test_two_spellings_of_a_model_agree(study, one, other):
    assert_allclose(predictions(f"y ~ {one}", study), predictions(f"y ~ {other}", study))


def test_baseline_invariance_without_a_margin(study):
    recoded = RECODINGS["baseline"](study)
    for right in "x + a:x", "a:b:x", "b + a:b:x":
        assert_allclose(predictions(f"y ~ {right}", study), predictions(f"y ~ {right}", recoded))


def test_the_baseline_class_does_not_matter(study):
    swapped = predictions("y ~ x * a", study, classes=[1, 0])
    assert_allclose(swapped[:, ::-1], predictions("y ~ x * a", study))


def test_grouping_rows_changes_nothing(study):
    grouped = study.groupby(["a", "t"]).y.agg(["sum", "size"]).reset_index()
    post = blr.fit("sum ~ a * t", grouped, trials="size", method="laplace")
    assert_allclose(post.summary(), blr.fit("y ~ a * t", study, method="laplace").summary())


def test_a_column_of_ones_acts_as_the_intercept(study):
    X = study[["x", "z"]].to_numpy() + 50
    own = blr.fit(with_ones(X), study.y, intercept=False, method="laplace")
    assert_allclose(own.coef, blr.fit(X, study.y, method="laplace").coef)


def test_the_default_is_the_one_documented(study):
    # With next to no weight on the data, the posterior is the prior.
    cov = blr.fit("y ~ a + x + t", study, weights=1e-12, method="laplace").cov.to_numpy()
    expected = np.zeros((5, 5))
    expected[:3, :3] = 2.5**2 * (np.eye(3) + 1) / 2
    expected[3, 3], expected[4, 4] = (2.5 / (2 * study.x.std(ddof=0))) ** 2, 2.5**2
    assert_allclose(cov[1:, 1:], expected, atol=1e-7)
    means = np.r_[1, pd.get_dummies(study.a).mean()[1:], study.x.mean(), study.t.mean()]
    assert_allclose(means @ cov @ means, 100)


def test_an_interaction_with_calendar_year_is_not_shrunk_away():
    rng = np.random.default_rng(0)
    year, treated = rng.integers(2000, 2021, 4000), rng.integers(0, 2, 4000)
    y = rng.random(4000) < expit(0.22 * (year - 2010) * treated)
    post = blr.fit("y ~ year * treated", {"y": y, "year": year, "treated": treated}, rng=0)
    assert abs(post.coef["year:treated"] - 0.22) < 3 * post.sd["year:treated"] < 0.06


def test_constant_and_repeated_columns_are_left_to_the_prior(study):
    X = np.c_[study.x, np.zeros(60), np.full(60, 3.0)]
    expected = blr.fit(X[:, :1], study.y, method="laplace").predict_proba(X[:, :1])
    assert_allclose(blr.fit(X, study.y, method="laplace").predict_proba(X), expected)
    twice = blr.fit(1e8 * X[:, [0, 0]], study.y, prior=blr.Normal(0, 1), method="laplace")
    assert_allclose(twice.sd[1:], np.sqrt(0.5), rtol=1e-5)


def test_an_intercept_alone():
    post = blr.fit("y ~ 1", {"y": [0, 1, 1]}, weights=1e-12, method="laplace")
    assert_allclose(post.sd, 10)
    assert_allclose(post.predict_proba({"other": [1, 2]}), 0.5)


def test_any_gaussian_prior(base):
    X, y = base[0] + [100, 0, 0], base[1]
    rng = np.random.default_rng(0)
    root, mean = rng.normal(size=(4, 4)), rng.normal(size=4)
    cov = 0.1 * root @ root.T
    mode, spread = plain_newton(with_ones(X) * [1, 0.01, 1, 1], y, np.linalg.inv(cov), mean)
    prior = blr.Normal(mean, cov=cov)
    post = blr.fit(
        with_ones(X) * [1, 0.01, 1, 1], y, intercept=False, prior=prior, method="laplace"
    )
    assert_allclose(post.coef, mode)
    assert_allclose(post.cov, spread, rtol=1e-6)


def test_a_users_prior_is_on_the_raw_columns(base):
    X, y = base[0] + [100, 0, 0], base[1]
    mode, _ = plain_newton(with_ones(X), y, np.diag([1 / 4, 1, 4, 0]), np.array([-1, 0, 0.5, 0]))
    prior = {"x0": blr.Normal(0, 1), "x1": blr.Normal(0.5, 0.5), "x2": blr.Flat()}
    post = blr.fit(X, y, prior=prior, intercept_prior=blr.Normal(-1, 2), method="laplace")
    assert_allclose(post.coef, mode)


def test_a_dict_names_terms_and_leaves_the_rest_at_the_default(study):
    post = blr.fit(
        "y ~ a + t", study, prior={"a": blr.Normal(1, 0.1)}, weights=1e-12, method="laplace"
    )
    assert_allclose(post.coef[1:], [1, 1, 1, 0], atol=1e-8)
    assert_allclose(post.sd[1:], [0.1, 0.1, 0.1, 2.5])


def test_labelled_parameters_are_matched_by_name(study):
    prior = blr.Normal(pd.Series({"z": 2.0, "x": -1.0}), 1e-6)
    assert_allclose(blr.fit("y ~ x + z", study, prior=prior, method="laplace").coef[1:], [-1, 2])


def test_flat_priors_give_the_maximum_likelihood(base):
    post = blr.fit(*base, prior=blr.Flat(), intercept_prior=blr.Flat(), method="laplace")
    assert_allclose(post.coef, blr.mle(*base).coef)
    assert_allclose(post.sd, blr.mle(*base).se, rtol=1e-7)


def test_only_flat_terms_can_make_a_posterior_improper(study):
    data = study.assign(sure=study.y * study.t, copy=study.x)
    assert blr.fit("y ~ x + sure", data, prior={"x": blr.Flat()}, rng=0).diagnostics.passed
    with pytest.raises(blr.SeparationError, match="'sure'.*improper"):
        blr.fit("y ~ x + sure", data, prior={"sure": blr.Flat()})
    with pytest.raises(blr.CollinearityError, match="'x', 'copy'"):
        blr.fit("y ~ x + copy", data, prior=blr.Flat())
    with pytest.raises(blr.SeparationError, match="one class only"):
        blr.fit("y ~ x", data.assign(y=0), intercept_prior=blr.Flat())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"prior": blr.Normal(0, 0)}, "must be positive"),
        (lambda: {"prior": blr.Normal(0, np.inf)}, "Flat"),
        (lambda: {"prior": blr.Normal(0, [1, 1, 1, 1])}, "for 3 term"),
        (lambda: {"prior": blr.Normal(0, 1, np.eye(3))}, "not both"),
        (lambda: {"prior": blr.Normal(0, cov=np.ones((3, 3)))}, "positive definite"),
        (lambda: {"prior": blr.Normal(0, cov=np.tri(3))}, "symmetric"),
        (lambda: {"prior": blr.Normal(0, cov=np.eye(4))}, r"not \(3, 3\)"),
        (lambda: {"prior": {"x9": blr.Flat()}}, "'x9'"),
        (lambda: {"prior": 2.5}, "must be blr.Normal"),
        (lambda: {"prior": {"Intercept": blr.Flat()}, "intercept_prior": blr.Flat()}, "two priors"),
        (lambda: {"intercept_prior": blr.Flat(), "intercept": False}, "no intercept"),
    ],
)
def test_bad_priors_are_refused_by_name(base, options, message):
    with pytest.raises(blr.InputError, match=message):
        blr.fit(*base, **options())
