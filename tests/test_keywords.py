"""No public call ignores an argument."""

import inspect
from functools import cache, partial

import numpy as np
import pytest
from saved_results import people

import blr


@cache
def owners():
    frame = people()
    X, y = frame[["x"]], frame["y"]
    post = blr.fit("y ~ x + year", frame, rng=0)
    return {
        "blr": blr,
        "plot": blr.plot,
        "explore": blr.explore,
        "posterior": post,
        "groups": blr.fit("y ~ x + (1|g)", frame, draws=100, rng=0),
        "estimate": blr.mle("y ~ x + g", frame),
        "firth": blr.firth("y ~ x", frame),
        "path": blr.elastic_net("y ~ x", frame, penalties=0.01),
        "discriminant": blr.discriminant("y ~ x", frame),
        "evaluation": post.evaluate(),
        "estimator": blr.BayesianLogisticRegression().fit(X, y),
    }


def public_calls(owner):
    names = getattr(owner, "__all__", None) or [
        name for name in dir(type(owner)) if inspect.isfunction(getattr(type(owner), name))
    ]
    calls = {name: getattr(owner, name) for name in names if not name.startswith("_")}
    return {
        name: call
        for name, call in calls.items()
        if inspect.isroutine(call) and call.__module__.startswith("blr") and name != "compare"
    }


def stand_ins(call):
    parameters = inspect.signature(call).parameters.values()
    return [None for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]


OWNERS = "blr plot explore posterior groups estimate firth path discriminant evaluation estimator"


@pytest.mark.parametrize("owner", OWNERS.split())
def test_unknown_keywords_are_refused_everywhere(owner):
    calls = public_calls(owners()[owner])
    assert calls
    for call in calls.values():
        for keyword in "nonsense", "like", "grouped", "full_rank":
            with pytest.raises(TypeError, match=keyword):
                call(*stand_ins(call), **{keyword: 1})


@pytest.mark.parametrize("owner", ["plot", "explore", "posterior", "groups", "estimate", "firth"])
def test_data_and_their_keywords_are_never_passed_over(owner):
    other, found = people().assign(x=lambda rows: -rows["x"]), 0
    for name, call in public_calls(owners()[owner]).items():
        if "data" not in inspect.signature(call).parameters or name == "update":
            continue
        first = {"plot": [owners()["posterior"]], "explore": [owners()["posterior"]]}.get(owner, [])
        call, found = partial(call, *first, *["HC0"] * (name == "with_errors")), found + 1
        for keyword, value in {"weights": 2, "groups": "g", "link": "probit"}.items():
            with pytest.raises(blr.InputError, match=f"{keyword}= would have no effect"):
                call(**{keyword: value})
        if name not in ("evaluate", "calibration", "roc", "residuals"):  # these score any rows
            with pytest.raises(blr.InputError, match="not the rows|needs a Gaussian prior"):
                call(data=other)
    assert found


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda o: o["estimate"].conf_int(alpha=0.1), "level=, which is 1 - alpha"),
        (lambda o: o["posterior"].interval(hdi_prob=0.9), "Use level="),
        (lambda o: o["estimate"].effects(at={"x": 1}), "predict_proba"),
        (lambda o: o["estimate"].effects(scal="ratio"), "Use scale="),
        (lambda o: o["estimate"].evaluate(cv=5), "held-out"),
        (lambda o: blr.fit("y ~ x", people(), random_state=0), "Use rng="),
        (lambda o: blr.fit("y ~ x", data=people()), "second argument"),
        (lambda o: blr.mle("y ~ x", people(), cov_type="HC0"), "with_errors"),
        (lambda o: blr.elastic_net("y ~ x", people(), alpha=1), "Use penalties="),
    ],
)
def test_another_librarys_keyword_is_translated(call, advice):
    with pytest.raises(TypeError, match=advice):
        call(owners())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda o: o["estimate"].evaluate(people(), link="probit"), "cannot be changed"),
        (lambda o: o["estimate"].evaluate(people(), classes=["yes", "no"]), "cannot be changed"),
        (lambda o: o["estimate"].evaluate(people(), groups="g"), "groupings: none"),
        (lambda o: o["estimate"].with_errors("cluster", "g", unit="row"), "no effect"),
        (lambda o: o["posterior"].update(people(), intercept=False), "cannot be changed"),
        (lambda o: o["posterior"].update(people(), data_options={"weights": 2}), "no effect"),
        (lambda o: blr.fit("y ~ 1", people(), prior=blr.Normal()), "intercept_prior="),
        (lambda o: blr.fit("z ~ x", people()).prior_predictive(people(), trials=3), "two classes"),
        (lambda o: blr.plot.effect(o["posterior"], "x", at={"x": 1}), "cannot also fix"),
        (lambda o: blr.plot.roc(o["evaluation"], people()), "no effect"),
        (lambda o: blr.plot.lasso_path(o["path"], label="no"), "one path"),
    ],
)
def test_an_argument_that_cannot_be_used_is_refused(call, cause):
    with pytest.raises(blr.InputError, match=cause):
        call(owners())


@pytest.mark.parametrize("owner", ["estimate", "groups", "path", "discriminant"])
def test_held_out_rows_are_dropped_only_when_asked(owner):
    result, rows = owners()[owner], people()
    holed = rows.assign(x=rows["x"].mask(rows.index == 3), y=rows["y"].mask(rows.index == 9))
    np.testing.assert_allclose(
        result.evaluate(holed, missing="drop").summary(), result.evaluate(holed.dropna()).summary()
    )
    with pytest.raises(blr.InputError, match="missing value"):
        result.evaluate(holed)
