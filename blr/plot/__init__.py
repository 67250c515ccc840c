"""Figures of fitted models. Each takes `ax=`, returns its axes, and leaves global style alone."""

from blr.plot.checks import calibration, evidence_curve, lasso_path, residuals, roc
from blr.plot.coefficients import forest, prior_posterior, traces
from blr.plot.predictions import effect, predictive_map

__all__ = [
    "calibration",
    "effect",
    "evidence_curve",
    "forest",
    "lasso_path",
    "predictive_map",
    "prior_posterior",
    "residuals",
    "roc",
    "traces",
]
