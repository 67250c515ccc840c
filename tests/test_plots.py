import io
import pickle

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from saved_results import MAKERS, people
from scipy.stats import cauchy, norm
from sklearn.metrics import roc_auc_score

import blr

ODD = "_cost $x^ and $\\frac <b>"


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def post():
    return blr.fit("y ~ x * g + year", people(), rng=0)


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("name", blr.plot.__all__)
def test_every_figure_uses_its_axes_keeps_labels_as_text_and_leaves_the_style_alone(name, ax):
    frame = people().assign(y=lambda rows: rows["y"].map({"no": "$\\bad{$", "yes": ODD}))
    X = frame[["x", "year"]].set_axis([ODD, "$\\nope$"], axis=1)
    result = (blr.elastic_net if name == "lasso_path" else blr.fit)(
        X, frame["y"].rename("$\\why$"), rng=0
    )
    style, figures = dict(mpl.rcParams), plt.get_fignums()
    assert getattr(blr.plot, name)(result, ax=ax) is ax
    ax.figure.savefig(io.BytesIO())  # a label read as a formula would fail here
    assert (
        ax.has_data()
        and ax.get_xlabel()
        and (dict(mpl.rcParams), plt.get_fignums()) == (style, figures)
    )
    plt.close(getattr(blr.plot, name)(result).figure)


def test_the_forest_shows_odds_ratios_on_a_log_axis(post, ax):
    blr.plot.forest(post, ["g", "x"], steps={"x": 2}, level=0.8, ax=ax)
    table = post.odds_ratios({"x": 2}, level=0.8).loc[["g[T.b]", "g[T.c]", "g[T.d]", "x"]]
    null, points = ax.lines
    assert ax.get_xscale() == "log" and list(null.get_xdata()) == [1, 1]
    assert texts(ax.get_yticklabels()) == [*table.index[:3], "x (per 2)"]
    np.testing.assert_allclose(points.get_xdata(), table["odds_ratio"])
    np.testing.assert_allclose(
        np.array(ax.collections[0].get_segments())[..., 0], table[["lower", "upper"]]
    )


def test_an_effect_curve_is_the_prediction_at_typical_values(post, ax):
    blr.plot.effect(post, "x", by="g", at={"year": 2000.25}, ax=ax)
    assert texts(ax.get_legend().get_texts()) == list("abcd")
    x, chances = ax.lines[2].get_data()
    assert (x.min(), x.max()) == (people()["x"].min(), people()["x"].max())
    np.testing.assert_allclose(
        chances, post.predict_proba({"x": x, "g": ["c"] * 80, "year": [2000.25] * 80})[:, 1]
    )


@pytest.mark.parametrize(
    ("prior", "truth"), [(blr.Normal(1, 0.5), norm(1, 0.5)), (blr.Cauchy(0, 1), cauchy())]
)
def test_the_prior_drawn_is_the_prior_given(prior, truth, ax):
    blr.plot.prior_posterior(
        blr.fit("y ~ year + x", people(), prior={"x": prior}, rng=0), "x", ax=ax
    )
    grid, density = ax.lines[0].get_data()
    np.testing.assert_allclose(density, truth.pdf(grid), atol=0.06 * truth.pdf(truth.median()))


def test_a_flat_prior_is_called_flat(ax):
    blr.plot.prior_posterior(
        blr.fit("y ~ year + x", people(), prior={"x": blr.Flat()}, rng=0), "x", ax=ax
    )
    assert "prior (flat)" in texts(ax.get_legend().get_texts())


def test_the_roc_curve_gives_scikit_learns_area(post, ax):
    blr.plot.roc(post, people()[:60], ax=ax)
    area = roc_auc_score(people()["y"][:60], post.predict_proba(people()[:60])[:, 1])
    assert (
        texts(ax.get_legend().get_texts()) == [f"AUC {area:.3f}"] and "held-out" in ax.get_title()
    )


@pytest.mark.parametrize(
    "name", ["sampled", "softmax", "groups", "wide", "iterative", "estimate", "firth"]
)
def test_every_kind_of_result_can_be_drawn(name):
    result = MAKERS[name]()
    figures = [blr.plot.forest, blr.plot.effect, blr.plot.calibration, blr.plot.residuals]
    figures += [blr.plot.prior_posterior, blr.plot.traces] * isinstance(result, blr.Posterior)
    figures += [blr.plot.predictive_map] * (name in ("softmax", "wide", "estimate"))
    for draw in figures:
        assert draw(result, ax=Figure().subplots()).has_data()
    assert "Probability of" in blr.explore.model(result).caption.value


def test_mistakes_are_named(post, ax):
    stored = pickle.loads(pickle.dumps(post))
    assert blr.plot.effect(stored, "g", data=people(), ax=ax).has_data()
    for call, cause in [
        (lambda: blr.plot.effect(stored, "x", ax=ax), "data="),
        (lambda: blr.plot.effect(post, "z", ax=ax), "not a predictor"),
        (lambda: blr.plot.effect(post, "x", at={"yaer": 1}, ax=ax), "not a predictor"),
        (lambda: blr.plot.forest(post, "z", ax=ax), "no term 'z'"),
        (lambda: blr.plot.traces(post, "g", ax=ax), "several coefficients"),
        (lambda: blr.plot.predictive_map(post, "x", "g", ax=ax), "numeric"),
        (lambda: blr.plot.lasso_path(post, ax=ax), "elastic_net"),
    ]:
        with pytest.raises(blr.InputError, match=cause):
            call()
