import pickle

import numpy as np
import pytest
from saved_results import people
from scipy import sparse
from truth import assert_same_posterior, simulate

import blr

FIXED = {"prior": blr.Normal(0, 1), "intercept_prior": blr.Normal(0, 3)}


@pytest.mark.parametrize("columns", [3, 130])
def test_updating_is_fitting_all_the_rows(columns):
    X, y = simulate(90, columns, seed=0)
    weights, offset = 1 + np.arange(90) % 3, np.linspace(-1, 1, 90)
    post = blr.fit(X[:30], y[:30], weights=weights[:30], offset=offset[:30], method="ep", **FIXED)
    before = post.coef
    updated = post.update(X[30:60], y[30:60], weights=weights[30:60], offset=offset[30:60])
    updated = updated.update(
        (sparse.csr_array(X[60:]), y[60:]), weights=weights[60:], offset=offset[60:]
    )
    whole = blr.fit(X, y, weights=weights, offset=offset, method="ep", **FIXED)
    np.testing.assert_allclose(updated.summary(), whole.summary(), rtol=1e-4, atol=1e-6)
    assert updated.log_evidence == pytest.approx(whole.log_evidence)
    assert updated.nobs == whole.nobs and post.coef.equals(before)
    with pytest.raises(blr.InputError, match="pass offset="):
        post.update(X, y)


def test_the_first_fits_prior_and_transforms_are_kept():
    frame = people()
    first, later = frame[:60], frame[60:].assign(x=lambda rows: 5 * rows["x"])
    updated = blr.fit("y ~ center(x) - 1", first, method="laplace").update(later)
    x = np.r_[first["x"], later["x"]] - first["x"].mean()
    prior = blr.Normal(0, 2.5 / (2 * first["x"].std(ddof=0)))
    whole = blr.fit(x, frame["y"], intercept=False, prior=prior, method="laplace")
    np.testing.assert_allclose(updated.summary(), whole.summary())


@pytest.mark.parametrize("method", ["laplace", "variational"])
@pytest.mark.parametrize("columns", [4, 130])
def test_updating_tunes_again(method, columns):
    X, y = simulate(110, columns, seed=1)
    options = {"prior": blr.Tuned(blr.Normal(0, 1)), "intercept_prior": blr.Normal(0, 3)}
    first = blr.fit(X[:12], y[:12], method=method, **options)
    updated, whole = first.update(X[12:], y[12:]), blr.fit(X, y, method=method, **options)
    assert updated.prior_scales == pytest.approx(whole.prior_scales, rel=1e-4)
    assert np.abs((updated.coef - whole.coef) / whole.sd).max() < 1e-3


def test_a_stored_result_updates_from_its_rows():
    frame = people()
    post = blr.fit("y ~ poly(x, 2) + g", frame[:80], rng=0)
    updated = post.update(frame[80:])
    assert (
        pickle.loads(pickle.dumps(post))
        .update(frame[80:], data=frame[:80])
        .coef.equals(updated.coef)
    )
    stored = pickle.loads(pickle.dumps(updated))
    np.testing.assert_allclose(stored.effects(data=frame), updated.effects())
    assert stored.loo(data=frame).elpd == pytest.approx(updated.loo().elpd)


def test_new_levels_are_refused_but_new_groups_are_fitted():
    frame = people().sort_values("g")
    old, new = frame[frame["g"] < "d"], frame[frame["g"] == "d"]
    with pytest.raises(blr.InputError, match="level 'd'"):
        blr.fit("y ~ g", old, method="laplace").update(new)
    with pytest.raises(blr.InputError, match="not in classes"):
        blr.fit("y ~ x", old, method="laplace").update(new.assign(y="maybe"))
    updated = blr.fit("y ~ x + (1|g)", old, rng=0, **FIXED).update(new)
    assert len(updated.group_effects) == 4
    assert_same_posterior(updated, blr.fit("y ~ x + (1|g)", frame, rng=1, **FIXED))
