"""Cases computed with R and by quadrature, from the folder that BLR_REFERENCE names."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(os.environ["BLR_REFERENCE"]) if os.environ.get("BLR_REFERENCE") else None


def cases(*kinds, where=lambda case: True):
    """Parametrise a test over the cases of these kinds."""
    if FOLDER is None:
        return pytest.mark.skip(reason="BLR_REFERENCE is not set")
    every = [json.loads(path.read_text()) for path in sorted(FOLDER.glob("values/*.json"))]
    chosen = [case for case in every if case["kind"] in kinds and where(case)]
    assert chosen, f"{FOLDER} has no case of kind {kinds}"
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


def frame(case):
    data = pd.read_csv(FOLDER / "data" / case["data"])
    for name, levels in case["factors"].items():
        data[name] = pd.Categorical(data[name].astype(str), levels)
    if case["family"]["classes"]:
        data = data.astype({case["family"]["response"]: str})
    return data


def options(case):
    return {key: case["family"][key] for key in ("link", "trials", "weights", "offset", "classes")}


def r_names(names):
    """Spell blr's term names as R does."""
    return [re.sub(r"\[T\.(.*?)\]", r"\1", n).replace("Intercept", "(Intercept)") for n in names]


def numbers(values):
    return np.array(values, float)  # null becomes NaN
