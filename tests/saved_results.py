"""One result of every kind. `python tests/saved_results.py FOLDER` writes them as fixtures.

Fixtures are written once for each format version, and never again.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import blr


def people():
    r = np.random.RandomState(0)
    frame = pd.DataFrame(
        {"x": r.randn(120), "year": 2000 + r.rand(120), "g": r.choice(list("abcd"), 120)}
    )
    frame["band"] = pd.cut(r.rand(120), [0, 0.5, 1])
    frame["y"] = np.where(frame["x"] + r.logistic(size=120) > 0, "yes", "no")
    return frame.assign(
        z=np.array(list("pqr"))[np.digitize(frame["x"] + r.randn(120), [-0.5, 0.5])]
    )


def columns():
    return np.random.RandomState(1).randn(12, 110)


def iterative():
    with patch("blr.api.large.MOST_FACTORED", 0):
        return blr.fit("z ~ x + g", people(), prior="evidence", draws=400, rng=0)


FEW = {"draws": 200, "rng": 0}
MAKERS = {
    "gaussian": lambda: blr.fit(
        "y ~ bs(x, df=4) + poly(year, 2) + band + I(g == 'a')", people(), method="ep"
    ),
    "sampled": lambda: blr.fit(
        "y ~ scale(x) * C(g, contr.treatment('b'))", people(), link="probit", **FEW
    ),
    "softmax": lambda: blr.fit("z ~ x + year", people(), prior="evidence", method="variational"),
    "groups": lambda: blr.fit("y ~ x + (1|g)", people(), prior=blr.StudentT(4), **FEW),
    "horseshoe": lambda: blr.fit("y ~ x + year", people(), prior=blr.Horseshoe(), **FEW),
    "wide": lambda: blr.fit(columns(), np.arange(12) % 2, prior=blr.Normal(0, 0.2), **FEW),
    "iterative": iterative,
    "estimate": lambda: blr.mle(
        "y ~ cr(x, df=3) + log(year)", people(), link="cloglog"
    ).with_errors("HC0"),
    "clustered": lambda: blr.mle("y ~ x + g / band", people()[:14:-1]).with_errors(
        "cluster", np.arange(105) % 7
    ),
    "widened": lambda: blr.fit(
        "I(x > 0) ~ I(x + year / 9) + year", people(), prior="evidence", method="variational"
    ),
    "firth": lambda: blr.firth("y ~ x + g", people()),
    "path": lambda: blr.elastic_net("z ~ x + g", people(), penalties=[0.1, 0.01], cv=3, rng=0),
    "discriminant": lambda: blr.discriminant("z ~ x + year", people()),
}


def answers(name, result):
    """What a user would read from a result, as lists."""
    new = columns() + 1 if name == "wide" else people()
    found = {"coef": result.coef, "proba": result.predict_proba(new[:4])}
    if hasattr(result, "predict_interval"):
        found |= {"interval": result.predict_interval(new[:4]), "cov": result.cov.iloc[:3, :3]}
    return {key: np.asarray(value).tolist() for key, value in found.items()}


if __name__ == "__main__":
    folder, results = Path(sys.argv[1]), {name: make() for name, make in MAKERS.items()}
    folder.mkdir(parents=True)
    for name, result in results.items():
        result.save(folder / f"{name}.blr")
    expected = {name: answers(name, result) for name, result in results.items()}
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")
