"""Widgets for Jupyter. Each function returns an `Explorer` that answers one question."""

from blr.explore.foundations import bayes, likelihood, newton, prior_predictions, separation
from blr.explore.frame import Explorer
from blr.explore.gaussians import (
    approximations,
    boundaries,
    cavity,
    gaussian_check,
    mackay,
    predictive_map,
)
from blr.explore.judging import (
    evidence,
    firth_penalty,
    influence,
    leave_one_out,
    metrics,
    odds_and_risks,
    profile,
)
from blr.explore.other_models import lasso, lda, links, soft_threshold, softmax
from blr.explore.own_model import model
from blr.explore.samplers import (
    chain_checks,
    gibbs,
    hamiltonian,
    importance,
    metropolis,
    polyagamma,
    routes,
)
from blr.explore.scaling import conjugate_steps, online, wide_data
from blr.explore.shrinkage import heavy_tails, horseshoe, pooling

__all__ = [
    "Explorer",
    "approximations",
    "bayes",
    "boundaries",
    "cavity",
    "chain_checks",
    "conjugate_steps",
    "evidence",
    "firth_penalty",
    "gaussian_check",
    "gibbs",
    "hamiltonian",
    "heavy_tails",
    "horseshoe",
    "importance",
    "influence",
    "lasso",
    "lda",
    "leave_one_out",
    "likelihood",
    "links",
    "mackay",
    "metrics",
    "metropolis",
    "model",
    "newton",
    "odds_and_risks",
    "online",
    "polyagamma",
    "pooling",
    "predictive_map",
    "prior_predictions",
    "profile",
    "routes",
    "separation",
    "soft_threshold",
    "softmax",
    "wide_data",
]
