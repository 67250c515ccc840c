"""Group and horseshoe models, on two chains at once, compiled beforehand.

A job is `(rows, groups)`, or `"horseshoe"`. Draws are (chain, draw, parameter). Groups are
either centred on the intercept or non-centred. The horseshoe is always non-centred.
"""

import os
from typing import Any

import numpy as np
from timing import Timed, once
from workloads import PRIOR_SD, load_groups, load_horseshoe

WARMUP = 400
KEPT = "intercept", "slopes", "effects", "scale"


def stacked(draws: Any) -> np.ndarray:
    """Join the parameters that blr reports, in its order."""
    parts = [np.asarray(draws[name]) for name in KEPT if name in draws]
    return np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=-1)


def numpyro_run(job: Any, draws: int, centred: bool) -> Timed:
    """Time NumPyro's NUTS in single precision, warm-up counted."""
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    import jax
    from numpyro import deterministic, sample
    from numpyro import distributions as dist
    from numpyro.infer import MCMC, NUTS

    X, y, extra = map(
        jax.numpy.asarray, load_horseshoe() if job == "horseshoe" else load_groups(*job)
    )

    def model() -> None:
        eta = sample("intercept", dist.Normal(0, PRIOR_SD))
        if job == "horseshoe":
            local = sample("scale", dist.HalfCauchy(extra)) * sample(
                "local", dist.HalfCauchy().expand([1000])
            )
            sd = local / jax.numpy.sqrt(1 + (local / PRIOR_SD) ** 2)
            eta += X @ deterministic("slopes", sd * sample("z", dist.Normal().expand([1000])))
        elif centred:
            spread = dist.Normal(eta, sample("scale", dist.HalfNormal()))
            levels = sample("levels", spread.expand([job[1]]))
            deterministic("effects", levels - eta)
            eta = levels[extra] + X @ sample("slopes", dist.Normal(0, PRIOR_SD).expand([5]))
        else:
            effects = sample("scale", dist.HalfNormal()) * sample(
                "z", dist.Normal().expand([job[1]])
            )
            eta += X @ sample("slopes", dist.Normal(0, PRIOR_SD).expand([5]))
            eta += deterministic("effects", effects)[extra]
        sample("y", dist.BernoulliLogits(eta), obs=y)

    def chain(key: Any) -> Any:
        mcmc = MCMC(NUTS(model), num_warmup=WARMUP, num_samples=draws // 2, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    keys = jax.random.split(jax.random.key(0), 2)
    compiled = jax.pmap(chain).lower(keys).compile()
    return once(lambda: stacked(compiled(keys)))


def nutpie_run(job: Any, draws: int, centred: bool) -> Timed:
    """Time nutpie on the same model written in PyMC, warm-up counted."""
    import nutpie
    import pymc as pm
    from threadpoolctl import threadpool_limits

    X, y, extra = load_horseshoe() if job == "horseshoe" else load_groups(*job)
    with pm.Model() as model:
        eta = pm.Normal("intercept", 0, PRIOR_SD)
        if job == "horseshoe":
            local = pm.HalfCauchy("scale", extra) * pm.HalfCauchy("local", 1, shape=1000)
            sd = local / pm.math.sqrt(1 + (local / PRIOR_SD) ** 2)
            eta += X @ pm.Deterministic("slopes", sd * pm.Normal("z", shape=1000))
        elif centred:
            levels = pm.Normal("levels", eta, pm.HalfNormal("scale"), shape=job[1])
            pm.Deterministic("effects", levels - eta)
            eta = levels[extra] + X @ pm.Normal("slopes", 0, PRIOR_SD, shape=5)
        else:
            effects = pm.HalfNormal("scale") * pm.Normal("z", shape=job[1])
            eta += X @ pm.Normal("slopes", 0, PRIOR_SD, shape=5)
            eta += pm.Deterministic("effects", effects)[extra]
        pm.Bernoulli("y", logit_p=eta, observed=y)
    compiled = nutpie.compile_pymc_model(model)
    settings = {"chains": 2, "tune": WARMUP, "seed": 0, "progress_bar": False, "save_warmup": False}
    with threadpool_limits(1):
        return once(
            lambda: stacked(nutpie.sample(compiled, draws=draws // 2, **settings).posterior)
        )
