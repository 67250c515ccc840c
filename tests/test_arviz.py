"""ArviZ's own tools on our export."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from saved_results import MAKERS, people
from scipy.stats import binom

import blr


@pytest.mark.parametrize("method", ["laplace", "hamiltonian"])
def test_summary_plots_and_loo(method):
    post = blr.fit("y ~ x + g", people(), method=method, rng=0)
    idata = post.to_arviz()
    table = az.summary(idata, round_to="none")
    assert list(table.index) == [f"coef[{term}]" for term in post.coef.index]
    np.testing.assert_allclose(table["mean"].astype(float), post.draws.mean(axis=(0, 1)))
    ours = post.loo()
    assert az.loo(idata).elpd == pytest.approx(ours.elpd, abs=4 * ours.mcse * np.sqrt(120))
    az.plot_trace(idata)
    az.plot_dist(idata)
    assert len(plt.get_fignums()) == 2
    plt.close("all")


def test_weights_are_repeats_and_trials_have_their_constant():
    flights = blr.datasets.orings().assign(w=1 + np.arange(23) % 2)
    post = blr.fit(
        "n_fail ~ temp", flights, trials="n_rings", weights="w", method="metropolis", rng=0
    )
    idata = post.to_arviz()
    repeated = flights.loc[flights.index.repeat(flights["w"])]
    chance = 1 / (1 + np.exp(-post.draws[0, 0] @ [np.ones(34), repeated["temp"]]))
    np.testing.assert_allclose(
        idata.log_likelihood["y"][0, 0], binom.logpmf(repeated["n_fail"], 6, chance)
    )
    assert idata.observed_data["y"].values.tolist() == repeated["n_fail"].tolist()
    assert idata.constant_data["row"].values.tolist() == repeated.index.tolist()
    fractional = blr.fit("fail ~ temp", flights, weights=0.5, method="laplace")
    assert not hasattr(fractional.to_arviz(), "log_likelihood")
    with pytest.raises(blr.UnsupportedError, match="whole numbers"):
        fractional.to_arviz(log_likelihood=True)


@pytest.mark.parametrize("name", ["softmax", "groups", "wide", "iterative"])
def test_every_kind_of_posterior_exports(name):
    post = MAKERS[name]()
    idata = post.to_arviz()
    assert idata.posterior["coef"].shape[2:] == post.coef.shape
    assert idata.log_likelihood["y"].shape[2] == post.nobs
    assert (name == "groups") == ("g_sd" in idata.posterior)
    assert len(az.summary(idata)) >= post.coef.size


def test_a_loaded_result_takes_its_rows_as_data(tmp_path):
    post = MAKERS["gaussian"]()
    post.save(tmp_path / "model.blr")
    twin = blr.load(tmp_path / "model.blr")
    assert not hasattr(twin.to_arviz(), "log_likelihood")
    assert twin.to_arviz(people()).log_likelihood["y"].equals(post.to_arviz().log_likelihood["y"])
