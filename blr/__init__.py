"""Bayesian logistic regression: the true posterior in the time of a point estimate."""

lazy from importlib.metadata import version

from blr import datasets
from blr.api.checking import compare
from blr.api.estimate import Estimate
from blr.api.estimation import FirthEstimate, firth, lr_test, mle
from blr.api.evaluation import Evaluation, evaluate
from blr.api.existence import Separation, check_separation
from blr.api.fitting import fit
from blr.api.generative import Discriminant, discriminant
from blr.api.hierarchical import HierarchicalPosterior
from blr.api.penalised import PenaltyPath, elastic_net
from blr.api.posterior import Posterior
from blr.api.storage import load
from blr.api.variates import random_polyagamma
from blr.approx.mackay import logistic_normal_mean
from blr.assess.loo import Loo
from blr.errors import (
    CollinearityError,
    ConvergenceError,
    ConvergenceWarning,
    FileFormatError,
    FormulaError,
    HeavyTailWarning,
    InputError,
    SeparationError,
    UnsupportedError,
)
from blr.inputs.priors import Cauchy, Flat, HalfNormal, HalfStudentT, Horseshoe, Normal, StudentT, Tuned
lazy from blr import explore, plot
lazy from blr.api.estimator import BayesianLogisticRegression

__all__ = [
    "BayesianLogisticRegression",
    "Cauchy",
    "CollinearityError",
    "ConvergenceError",
    "ConvergenceWarning",
    "Discriminant",
    "Estimate",
    "Evaluation",
    "FileFormatError",
    "FirthEstimate",
    "Flat",
    "FormulaError",
    "HalfNormal",
    "HalfStudentT",
    "HeavyTailWarning",
    "HierarchicalPosterior",
    "Horseshoe",
    "InputError",
    "Loo",
    "Normal",
    "PenaltyPath",
    "Posterior",
    "Separation",
    "SeparationError",
    "StudentT",
    "Tuned",
    "UnsupportedError",
    "check_separation",
    "compare",
    "datasets",
    "discriminant",
    "elastic_net",
    "evaluate",
    "explore",
    "firth",
    "fit",
    "load",
    "logistic_normal_mean",
    "lr_test",
    "mle",
    "plot",
    "random_polyagamma",
]


def __getattr__(name: str) -> str:
    """Look up the installed version only when it is asked for."""
    if name == "__version__":
        return version("blr")
    raise AttributeError(f"module 'blr' has no attribute {name!r}")
