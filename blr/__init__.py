"""Bayesian logistic regression: the true posterior in the time of a point estimate."""

from blr import datasets
from blr.api.checking import compare
from blr.api.estimate import Estimate, mle
from blr.api.existence import Separation, check_separation
from blr.api.fitting import fit
from blr.api.posterior import Posterior
from blr.api.variates import random_polyagamma
from blr.approx.mackay import logistic_normal_mean
from blr.assess.loo import Loo
from blr.errors import (
    CollinearityError,
    ConvergenceError,
    ConvergenceWarning,
    FormulaError,
    InputError,
    SeparationError,
    UnsupportedError,
)
from blr.inputs.priors import Flat, Normal, Tuned

__all__ = [
    "CollinearityError",
    "ConvergenceError",
    "ConvergenceWarning",
    "Estimate",
    "Flat",
    "FormulaError",
    "InputError",
    "Loo",
    "Normal",
    "Posterior",
    "Separation",
    "SeparationError",
    "Tuned",
    "UnsupportedError",
    "check_separation",
    "compare",
    "datasets",
    "fit",
    "logistic_normal_mean",
    "mle",
    "random_polyagamma",
]


def __getattr__(name: str) -> str:
    """Look up `__version__` only when it is asked for, since that is slow."""
    if name != "__version__":
        raise AttributeError(f"module 'blr' has no attribute {name!r}")
    from importlib.metadata import version

    return version("blr")
