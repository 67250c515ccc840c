"""Rescaling, shifting, repeating rows and relabelling leave every method's predictions alone."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import blr

FORMULA = "y ~ x + z + g"
ALL_CLASSES = {
    "mle": blr.mle,
    "laplace": partial(blr.fit, method="laplace"),
    "tuned": partial(blr.fit, method="laplace", prior="evidence"),
    "lasso": partial(blr.elastic_net, penalties=0.02),
    "elastic net": partial(blr.elastic_net, penalties=0.05, l1_ratio=0.3),
    "lda": blr.discriminant,
    "qda": partial(blr.discriminant, kind="quadratic"),
}
TWO_CLASSES = {
    "firth": blr.firth,
    "ep": partial(blr.fit, method="ep"),
    "probit": partial(blr.mle, link="probit"),
    "probit firth": partial(blr.firth, link="probit"),
    "probit ep": partial(blr.fit, link="probit", method="ep"),
    "cloglog": partial(blr.mle, link="cloglog"),
    "cloglog laplace": partial(blr.fit, link="cloglog", method="laplace"),
}
METHODS = ALL_CLASSES | TWO_CLASSES
CASES = [(name, 2) for name in METHODS] + [(name, 3) for name in ALL_CLASSES]


def study(seed, n_classes):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"x": rng.normal(size=150), "z": rng.gamma(2, size=150), "g": rng.choice(["u", "v"], 150)}
    )
    utility = data[["x", "z"]].to_numpy() @ rng.normal(0, 0.6, (2, n_classes)) + rng.gumbel(
        size=(150, n_classes)
    )
    return data.assign(y=np.array(list("abc"))[utility.argmax(axis=1)]), rng


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "n_classes"), CASES)
def test_predictions_are_invariant(name, n_classes, seed):
    method, (data, rng) = METHODS[name], study(seed, n_classes)
    close = partial(assert_allclose, atol=1e-5)
    expected = method(FORMULA, data).predict_proba(data)

    units, origins = rng.choice([-1, 1], 2) * 10 ** rng.uniform(-8, 8, 2), rng.normal(0, 1e5, 2)
    moved = data.assign(x=(data.x + origins[0]) * units[0], z=(data.z + origins[1]) * units[1])
    close(method(FORMULA, moved).predict_proba(moved), expected)

    weights = rng.integers(0, 4, len(data))
    repeated = data.loc[rng.permutation(data.index.repeat(weights))]
    close(
        method(FORMULA, data, weights=weights).predict_proba(data),
        method(FORMULA, repeated).predict_proba(data),
    )

    if "cloglog" not in name:  # the one link that treats its two classes differently
        relabelled = data.assign(
            y=data.y.map({"a": "3", "b": "2", "c": "1"}).astype("category"), g=data.g == "u"
        )
        close(method(FORMULA, relabelled).predict_proba(relabelled)[:, ::-1], expected)


@pytest.mark.parametrize("seed", range(3))
def test_inference_is_invariant(seed):
    data, rng = study(seed, 2)
    weights = rng.integers(1, 4, len(data))
    repeated = data.loc[data.index.repeat(weights)].assign(x=lambda d: 2000 + d.x / 50)
    one, other = blr.mle(FORMULA, data, weights=weights), blr.mle(FORMULA, repeated)
    assert_allclose(
        other.conf_int(method="profile").loc["x"], 50 * one.conf_int(method="profile").loc["x"]
    )
    assert_allclose(other.drop1(), one.drop1(), rtol=1e-6)
    assert_allclose(other.effects({"x": 0.02}), one.effects({"x": 1}), rtol=1e-5)
    assert_allclose(other.effects("x"), 50 * one.effects("x"), rtol=1e-5)
    assert_allclose(other.evaluate().summary(), one.evaluate().summary(), atol=1e-8)
    assert_allclose(other.evaluate().hosmer_lemeshow(), one.evaluate().hosmer_lemeshow())
    for kind in "HC0", "HC3":
        assert_allclose(other.with_errors(kind).se["z"], one.with_errors(kind).se["z"])
